"""What the data say about a prediction r = R s."""

from .base import Likelihood
from .gaussian import GaussianNoise
from .poisson import PoissonNoise

__all__ = ["GaussianNoise", "Likelihood", "PoissonNoise"]
