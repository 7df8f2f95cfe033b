"""The Model protocol and the baselines that implement it."""
