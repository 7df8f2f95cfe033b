"""Users' own classes as models."""
