"""`tickwire dev`: several windows of one game, already joined, which restart when a file is saved."""
