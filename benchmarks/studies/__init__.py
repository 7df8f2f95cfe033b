"""Experiments that each answer one question about scores."""
