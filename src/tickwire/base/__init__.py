"""What every layer uses. Nothing here knows of games or of networks."""
