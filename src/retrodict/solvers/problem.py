"""A response, a likelihood and a prior, checked against each other and made real."""

from copy import copy
from functools import cached_property
from math import prod
from typing import Any, Literal, get_args

import numpy as np

from ..arrays import Array, Shape, dot, is_uniform, mapped, namespace, to_device
from ..likelihoods import GaussianNoise, Likelihood
from ..operators import (
    Blurring,
    Convolution,
    FourierBasis,
    Identity,
    Operator,
    Parts,
    Reshape,
    as_operator,
    covariance_root,
)
from ..operators.fourier import is_circulant
from ..operators.normal import Normal
from ..priors import Prior
from .dense import Compression, DenseSystem
from .filling import MOST_HOLES, FilledSystem
from .holes import HoleFiller
from .implicit import ImplicitForward, ImplicitNoise
from .iterative import IterativeSystem
from .modes import ModeSystem
from .normal import NormalSystem
from .system import System

Solver = Literal["auto", "modes", "dense", "iterative"]

#: Conjugate-gradient iterations after which a fit is given up as not converged.
MAX_ITERATIONS = 20_000

# Operations in one dense factorisation that are worth paying for exact answers. A stored matrix
# earns more, since each of its iterations is dear and has no preconditioner.
_DENSE_BUDGET = 3e9
_STORED_BUDGET = 1e11
_LONGEST_RUN = 2000
# Fewer data than this are fitted more closely than single precision allows.
_LARGE = 50_000


class Problem:
    """Minimise misfit(base + forward h) - alpha S(h), where the signal is offset + basis h.

    Complex data and signals gain a first axis of (real, imaginary).
    """

    def __init__(
        self,
        response: Any,
        likelihood: Likelihood,
        prior: Prior,
        solver: Solver = "auto",
        max_iterations: int = MAX_ITERATIONS,
    ) -> None:
        if max_iterations < 1:
            raise ValueError(f"max_iterations must be at least 1, not {max_iterations}.")
        self.max_iterations = max_iterations
        if solver not in get_args(Solver):
            raise ValueError(f"The solver must be one of {get_args(Solver)}, not {solver!r}.")
        self.data_shape = likelihood.data.shape
        response = _fitted_to(as_operator(response), self.data_shape, prior)
        self.frame, likelihood = response.frame, likelihood.on(response.device)
        prior = prior.with_model(to_device(prior.model, response.device))
        model, basis = _model_and_basis(prior, response)
        offset = _on_grid(to_device(prior.offset, response.device), response, "offset")
        self.is_complex = _has_complex_signal(response, likelihood, prior)
        is_positive = prior.is_positive and response.keeps_sign and basis.keeps_sign
        response, likelihood = likelihood.standardise(response)

        #: From the solver's hidden field to the user's, where an equivalent one separates.
        self.rotation: Operator = Identity(basis.input_shape)
        forward = response @ basis
        if solver in ("auto", "modes") and _separates_if_rotated(forward, likelihood, prior):
            assert isinstance(forward, Convolution)
            self.rotation = FourierBasis(forward.input_shape, forward.ndim, device=forward.device)
            forward, basis = forward @ self.rotation, basis @ self.rotation

        base = _response_to(offset, response)
        self.has_complex_data = np.iscomplexobj(likelihood.data)
        if isinstance(likelihood, GaussianNoise) and self.has_complex_data:
            likelihood = likelihood.parts()
            base = Parts.split(np.broadcast_to(base, response.output_shape))
        if self.is_complex or self.has_complex_data or forward.is_complex:
            sides = {"complex_input": self.is_complex, "complex_output": self.has_complex_data}
            forward = Parts(forward, **sides)
        if self.is_complex:
            both = model if np.iscomplexobj(model) else model * (1 + 1j)
            model = Parts.split(np.broadcast_to(both, basis.input_shape))
            offset = Parts.split(np.broadcast_to(offset, basis.output_shape))
            basis = Parts(basis, complex_input=True, complex_output=True)
        if (least := model.min()) < 0 or (least == 0 and not (prior.is_quadratic and model.any())):
            what = "variance" if prior.is_quadratic else "model"
            raise ValueError(f"The {what} of the {prior.name} prior must be positive.")

        self.forward, self.basis, self.offset, self.base = forward, basis, offset, base.real
        self.likelihood = likelihood if is_positive and offset.min() >= 0 else likelihood.confined()
        self.prior = prior
        self._normal: tuple[Array, Normal | None] | None = None
        self.solver = self._structure() if solver == "auto" else solver
        if solver == "modes" and self._structure() != "modes":
            raise ValueError("This problem does not separate into modes: use another solver.")
        self._adopt(model)

    def with_model(self, model: Array) -> Problem:
        other = copy(self)
        other._holes = self._holes
        other._adopt(model)
        return other

    def _adopt(self, model: Array) -> None:
        noise = self.likelihood
        #: Whether the fit is large, and its numbers all lie well within single precision's range.
        self.is_coarse = (
            self.is_blur
            and not self.prior.is_quadratic
            and noise.data.size >= _LARGE
            and noise.is_coarse
            and float(model.min()) > 1e-19 * max(noise.peak, 1)
            and float(model.max()) < 1e7
        )
        kind = np.float32 if self.is_coarse else np.float64
        self.prior = self.prior.with_model(model.astype(kind, copy=False))

    @property
    def is_blur(self) -> bool:
        return self.solver == "iterative" and isinstance(self.forward, Blurring)

    def with_likelihood(self, likelihood: Likelihood) -> Problem:
        """The same problem for other real, independent data with the same mask."""
        other = copy(self)
        other.likelihood = likelihood
        other._adopt(self.prior.model)
        return other

    def predict(self, h: Array) -> Array:
        image = self.forward.apply(h)
        return _shifted(image, self.base, None, dtype=np.result_type(image.dtype, h.dtype))

    def signal(self, h: Array) -> Array:
        # An FFT's rounding can leave a blank sky just under zero.
        is_positive = self.prior.is_positive and self.basis.keeps_sign
        return _shifted(self.basis.apply(h), self.offset, 0.0 if is_positive else None, dtype=float)

    def system(self, root_weight: Array, variance: Array, limit: int = _LONGEST_RUN) -> System:
        """An iterative solve takes at most `limit` iterations."""
        if self.solver == "dense":
            return DenseSystem(self.forward, root_weight, variance, self._compression)
        if self.solver == "modes":
            normal = self.forward.normal_diagonal(root_weight**2)
            assert normal is not None
            return ModeSystem(self.forward, root_weight, variance, normal)
        limit = min(limit, _LONGEST_RUN)
        if not self.is_blur and (quick := self._normal_at(root_weight)):
            return NormalSystem(self.forward, root_weight, variance, quick, limit)
        terms = root_weight, variance, self._holes, limit
        if self.is_fillable and is_uniform(variance):
            assert isinstance(self.forward, Convolution)
            return FilledSystem(self.forward, *terms)
        return IterativeSystem(self.forward, *terms)

    @property
    def is_fillable(self) -> bool:
        """Whether it is a large Wiener filter that only its edges and a few holes keep from
        separating into modes."""
        blur, noise = self.forward, self.likelihood
        return (
            self.is_blur
            and isinstance(blur, Convolution)
            and blur.output_shape == blur.field
            and self.prior.is_quadratic
            and self.prior.model.size == 1
            and isinstance(noise, GaussianNoise)
            and noise.data.size >= _LARGE
            and 0 < prod(blur.grid) - noise.count <= prod(blur.grid) - noise.data.size + MOST_HOLES
            and noise.is_even
        )

    def implicit(self) -> Problem | None:
        """The same problem, held in fewer numbers than its data, if it can be."""
        noise, size = self.likelihood, prod(self.forward.input_shape)
        if self.solver != "iterative" or self.is_blur or not isinstance(noise, GaussianNoise):
            return None
        root_weight = noise.root_weight(self.base)
        if noise.data.size < 2 * size or not (normal := self._normal_at(root_weight)):
            return None
        white = noise.residuals(self.base)
        pulled = self.forward.adjoint(root_weight * white)
        other = self.with_likelihood(ImplicitNoise(dot(white, white), pulled, noise.count))
        other.forward, other.base = ImplicitForward(normal, pulled), np.zeros(())
        return other

    def _normal_at(self, root_weight: Array) -> Normal | None:
        # Gaussian noise passes the same weights every time.
        if self._normal is None or self._normal[0] is not root_weight:
            self._normal = root_weight, self.forward.normal(root_weight**2)
        return self._normal[1]

    @cached_property
    def _holes(self) -> HoleFiller | None:
        known = self.likelihood.valid
        if known.all() or not isinstance(self.forward, Blurring):
            return None
        return HoleFiller(known, self.forward.blur.ndim)

    @cached_property
    def _compression(self) -> Compression:
        return Compression(self.forward)

    def _structure(self) -> Solver:
        likelihood = self.likelihood
        if isinstance(likelihood, GaussianNoise):
            weight = likelihood.root_weight(self.base) ** 2
        else:  # weights that will vary, whatever they are now
            weight = namespace(likelihood.data).arange(likelihood.data.size)
            weight = weight.reshape(likelihood.data.shape)
        if self.forward.normal_diagonal(weight) is not None:
            return "modes"
        # For counts the compression is redone at every step.
        repeats = 1 if isinstance(likelihood, GaussianNoise) else 10
        return "dense" if is_small(self.forward, repeats) else "iterative"


@mapped
def _shifted(xp: Any, x: Array, shift: Array, least: float | None) -> Array:
    return (x if least is None else xp.maximum(x, least)) + shift


def is_small(operator: Operator, repeats: int = 1) -> bool:
    """Whether it is worth factorising so many times."""
    if operator.device != "cpu":
        return False
    short, long = sorted(map(prod, (operator.input_shape, operator.output_shape)))
    budget = _STORED_BUDGET if operator.is_stored else _DENSE_BUDGET
    return repeats * short**2 * long <= budget and short * long <= 5e7


def _response_to(offset: Array, response: Operator) -> Array:
    """A single number wherever that will do."""
    if not offset.any():
        return to_device(0.0, response.device)
    if not offset.ndim and isinstance(response, Convolution) and not response.has_exposures:
        return offset * response.transfer.flat[0].real
    return response.apply(np.broadcast_to(offset, response.input_shape).copy())


def _fitted_to(response: Operator, data_shape: Shape, prior: Prior) -> Operator:
    """The response, with a side that is a plain vector given the shape that its partner has."""
    if response.output_shape != data_shape:
        shapes = response.output_shape, data_shape
        if prod(shapes[0]) != prod(shapes[1]) or 1 not in map(len, shapes):
            raise ValueError(
                f"The response gives data of shape {response.output_shape}, "
                f"but the data have shape {data_shape}."
            )
        response = Reshape(response.output_shape, data_shape) @ response
    signal_shape = prior.model.shape if prior.basis is None else prior.basis.output_shape
    if signal_shape and response.input_shape == (prod(signal_shape),):
        response = response @ Reshape(signal_shape, response.input_shape)
    return response


def _model_and_basis(prior: Prior, response: Operator) -> tuple[Array, Operator]:
    shape, basis = response.input_shape, prior.basis
    if basis is None:
        if prior.is_quadratic and prior.model.shape == (prod(shape),) * 2 != shape:
            root = covariance_root(prior.model)
            return np.ones(()), Reshape(root.output_shape, shape) @ root
        return _on_grid(prior.model, response, "model"), Identity(shape)
    if basis.output_shape == (prod(shape),):
        basis = Reshape(basis.output_shape, shape) @ basis
    if basis.output_shape != shape:
        raise ValueError(
            f"The basis gives signals of shape {basis.output_shape}, "
            f"but the response takes {shape}, its input_shape."
        )
    return _on_grid(prior.model, response if basis.input_shape == shape else basis, "model"), basis


def _on_grid(values: Array, operator: Operator, name: str) -> Array:
    """A number, or a map of the operator's input. A map of its frame extends into the margin."""
    shape = operator.input_shape
    if values.size == 1:
        return values.reshape(())
    if values.shape == shape:
        return values
    spans = [part.indices(n)[:2] for part, n in zip(operator.frame, shape, strict=False)]
    if values.shape != tuple(stop - start for start, stop in spans):
        raise ValueError(f"The {name} has shape {values.shape}, but {shape} is needed.")
    return np.pad(values, [(a, n - b) for (a, b), n in zip(spans, shape, strict=True)], "edge")


def _has_complex_signal(response: Operator, likelihood: Likelihood, prior: Prior) -> bool:
    asked = np.iscomplexobj(prior.model) or np.iscomplexobj(prior.offset)
    # Only a complex signal can give complex data through a real response.
    implied = np.iscomplexobj(likelihood.data) and not response.is_complex
    if asked and prior.is_positive:
        raise ValueError("A complex signal cannot be positive: use SignedEntropy.")
    return asked or (implied and not prior.is_positive)


def _separates_if_rotated(forward: Operator, likelihood: Likelihood, prior: Prior) -> bool:
    """White Gaussian fields are white in any orthonormal basis, Fourier's included."""
    return (
        is_circulant(forward)
        and prior.is_quadratic
        and prior.model.size == 1
        and isinstance(likelihood, GaussianNoise)
        and not np.iscomplexobj(likelihood.data)
        and not np.ptp(likelihood.sigma)
    )
