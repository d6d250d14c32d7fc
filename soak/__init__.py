"""Seeded matches under chaos, on the virtual network. See docs/internals/soak.md."""
