"""What the owner's turns and the guests' share: a prompt, a host to follow, and one outcome."""
