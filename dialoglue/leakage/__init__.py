"""What a model has seen, finding those rows, and leaving them out of training or of the score.

The rule for which rows are the same is in `types`. Which rows a split loses is decided in `screening`, and which
scored rows count as seen by a stored model in `seen_rows`.
"""
