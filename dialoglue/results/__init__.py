"""What is made of finished runs: leaderboards, comparisons and submissions."""
