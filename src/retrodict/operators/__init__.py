"""Linear maps between shaped arrays. They serve as the response R and as the basis L."""

from .adapters import Matrix, Rows, as_operator, covariance_root
from .bank import Bank
from .base import Operator
from .check import check_adjoint
from .convolution import Blurring, Convolution
from .differences import Differences
from .fourier import FourierBasis
from .lattices import Lattices
from .nonlinear import NonlinearResponse, check_response
from .pointwise import Crop, Diagonal, Identity, Mask, Parts, Reshape
from .stacking import stack
from .visibility import Modulation, VisibilityTransform

__all__ = [
    "Bank",
    "Blurring",
    "Convolution",
    "Crop",
    "Diagonal",
    "Differences",
    "FourierBasis",
    "Identity",
    "Lattices",
    "Mask",
    "Matrix",
    "Modulation",
    "NonlinearResponse",
    "Operator",
    "Parts",
    "Reshape",
    "Rows",
    "VisibilityTransform",
    "as_operator",
    "check_adjoint",
    "check_response",
    "covariance_root",
    "stack",
]
