"""Massive Inference: a sampler for an unknown number of atoms, and what its samples say."""
