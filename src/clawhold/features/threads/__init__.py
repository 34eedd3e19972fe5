"""Side questions and forks: opening them, listing them and finishing them."""
