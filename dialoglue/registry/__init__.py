"""Task cards, suites and recipes: find, parse, validate."""
