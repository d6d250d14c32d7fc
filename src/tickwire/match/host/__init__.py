"""What only the host does: count the checksum vote, diagnose desyncs and send state."""
