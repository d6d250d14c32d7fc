"""A game as a service: a dedicated server, a worker that holds many rooms, and bots to load them."""
