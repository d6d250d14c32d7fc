"""Runs tickwire on other systems, processors and versions than this one. See docs/platforms.md."""
