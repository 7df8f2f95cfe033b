"""What a model has seen, finding those rows, and leaving them out of training or of the score."""
