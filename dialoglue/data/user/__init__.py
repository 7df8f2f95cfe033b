"""Users' data as they have it: recognise its format and kind, and split it."""
