"""Benchmarks. Each module with a `measure()` is a topic; `python -m bench` prints them all."""
