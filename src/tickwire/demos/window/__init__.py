"""The pygame window that the three games share."""
