"""Tasks: their cards and suites, finding one by its name, loading its rows, and checking them."""
