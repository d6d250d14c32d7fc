"""One log of sealed ticks, the same on every peer. Commands are opaque bytes here."""
