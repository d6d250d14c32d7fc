"""Server-authoritative play: FRAMEs carry the world down, USERFRAMEs carry input up. Sans-IO.

Nothing is imported here, so that `tw.field` does not load NumPy.
"""
