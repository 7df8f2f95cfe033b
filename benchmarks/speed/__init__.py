"""Time and memory, beside those of our peers."""
