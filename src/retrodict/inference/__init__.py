"""The choice of alpha, the evidence and the uncertainty."""

from .fit import Fit
from .infer import infer
from .outcome import AlphaPath, Outcome
from .uncertainty import Uncertainty

__all__ = ["AlphaPath", "Fit", "Outcome", "Uncertainty", "infer"]
