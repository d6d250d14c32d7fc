"""One module for each subcommand. Each has `register(app)`."""
