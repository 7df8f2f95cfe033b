"""The audit, which finds the rows whose labels are probably wrong."""
