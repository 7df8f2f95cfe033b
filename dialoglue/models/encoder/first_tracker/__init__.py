"""The head `tracker`, which the models and recipes of release 0.1.0 have."""
