"""The dialogue state tracker. docs/dialogue-state.md describes its design."""
