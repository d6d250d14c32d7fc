"""Three small games, one for each way of staying in sync. They use only the public API."""
