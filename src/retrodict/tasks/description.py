"""A task, described for the atom sampler."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..arrays import Array
from ..atoms.axis import Axis
from ..atoms.model import Model
from ..atoms.samples import Samples
from ..io.metadata import Metadata

Columns = dict[str, Array]


@dataclass(frozen=True)
class Description:
    kind: str
    model: Model
    axes: tuple[Axis, ...]
    #: What an atom's amplitude is called.
    strength: str
    data: Array
    #: From the model's flat prediction to the fit and the residuals, in the data's shape.
    compare: Callable[[Array], tuple[Array, Array]]
    missing: Array
    outliers: Array
    #: A curve's abscissa.
    x: Array | None = None
    x_label: str = ""
    #: The errors' factor, or the typical error if none was given, before the sampler's own factor.
    noise_scale: float = 1.0
    #: The atoms are sampled as positive, and shown with this sign.
    sign: int = 1
    #: More columns for the components, from samples of those that they have.
    derive: Callable[[Columns], Columns] = lambda _: {}
    #: Named numbers, from samples of the nuisance terms' coefficients.
    parameters: Callable[[Array], Columns] = lambda _: {}
    #: Named numbers, from samples of the atoms as they are shown.
    averages: Callable[[Samples], Columns] = lambda _: {}
    choices: Mapping[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    metadata: Metadata = field(default_factory=Metadata)
    psf: Array | None = None


def compared_directly(model: Model, data: Array) -> Callable[[Array], tuple[Array, Array]]:
    """For a likelihood of the data as they are, but for a known background."""

    def compare(prediction: Array) -> tuple[Array, Array]:
        likelihood = model.likelihood
        prediction = prediction.reshape(likelihood.data.shape)
        misfit = (likelihood.observed() - prediction) * getattr(likelihood, "exposure", 1)
        residuals = np.where(likelihood.valid, likelihood.residuals(prediction), np.nan)
        return np.where(likelihood.valid, data - misfit, np.nan), residuals

    return compare
