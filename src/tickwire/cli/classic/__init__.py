"""What the `generals` and `outpost2` commands need: reading captures and hex, and explaining them."""
