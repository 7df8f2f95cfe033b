"""Measurements behind docs/results.md. Run them from the checkout: python -m benchmarks.NAME"""
