"""Coverage-guided fuzzing of every parser in tickwire. See docs/internals/fuzzing.md."""
