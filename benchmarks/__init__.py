"""`make bench` and `make soak`. docs/guarantees.md holds their current figures."""
