"""What a game declares and what its `step` sees."""
