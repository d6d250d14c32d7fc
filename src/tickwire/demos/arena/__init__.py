"""A top-down shooter, on a snapshot server."""
