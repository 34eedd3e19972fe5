"""Commands that run on after their turn, where the owner can see and end them."""
