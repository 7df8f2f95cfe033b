"""The formats in which anyone may have rows, and what their columns, tags and marks mean."""
