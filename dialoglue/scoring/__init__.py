"""Scores by id, with their intervals and signatures. Nothing here imports torch."""
