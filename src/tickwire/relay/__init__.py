"""Play between machines that cannot reach each other: the relay, and the socket that goes through it."""
