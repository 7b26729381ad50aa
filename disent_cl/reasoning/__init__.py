"""Abstract reasoning: puzzles, WReN, the Transformer and their training."""
