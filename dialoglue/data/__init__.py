"""From published files to examples: download, read, split."""
