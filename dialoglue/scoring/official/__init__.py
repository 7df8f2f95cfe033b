"""The formats and metrics of the official leaderboards."""
