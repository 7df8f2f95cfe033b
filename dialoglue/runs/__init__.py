"""Task x setting x seed: run, store, resume."""
