"""One peer's whole match, sans-IO: joins the log to the game, the sync check and the recording."""
