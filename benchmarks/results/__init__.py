"""The stored scores and figures, and what records them and makes the manual's tables of them."""
