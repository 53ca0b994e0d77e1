"""Builds generated libraries into firmware, runs and measures it, and reads device packs. Knows nothing of the IR."""
