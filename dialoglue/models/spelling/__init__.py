"""Reading through typing errors, by a noisy-channel model of the training texts."""
