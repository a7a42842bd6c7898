"""Tiles and batches: work that is larger than memory, or than one machine."""
