"""From a fine-tuned encoder to a folder that runs without torch: export, quantise, check, describe."""
