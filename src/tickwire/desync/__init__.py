"""Explains a desync: what differs, which line wrote it, and the likely cause."""
