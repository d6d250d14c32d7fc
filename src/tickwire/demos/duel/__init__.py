"""A fighting game, with rollback."""
