"""Fine-tuning a transformer encoder: the only training code in torch."""
