"""Records a match as it goes, and plays it again."""
