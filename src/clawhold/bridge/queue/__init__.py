"""A queue of jobs that run one after another, and stopping them."""
