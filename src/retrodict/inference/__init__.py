"""The choice of alpha, the evidence and the uncertainty."""

from .derivatives import DerivativeFit
from .fit import Fit
from .infer import infer
from .mixture import uncertainty_of
from .outcome import AlphaPath, Outcome

__all__ = ["AlphaPath", "DerivativeFit", "Fit", "Outcome", "infer", "uncertainty_of"]
