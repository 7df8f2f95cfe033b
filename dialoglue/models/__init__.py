"""Model families, the recipes that set their options, and trained models."""
