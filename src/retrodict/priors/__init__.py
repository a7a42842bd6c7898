"""Priors exp(alpha S(h)) on a hidden field h, with the signal s = offset + L h."""

from .base import Prior
from .entropy import Entropy, SignedEntropy
from .gaussian import GaussianPrior

__all__ = ["Entropy", "GaussianPrior", "Prior", "SignedEntropy"]
