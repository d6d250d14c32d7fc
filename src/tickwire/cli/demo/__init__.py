"""Runs the demos: bots in separate processes, the terminal view, and the window's set-up."""
