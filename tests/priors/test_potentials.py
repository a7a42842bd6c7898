import numpy as np
import oracle
import pytest
from scipy import optimize

import retrodict as rd

PRIORS = {"gaussian": rd.GaussianPrior, "entropy": rd.Entropy, "signed": rd.SignedEntropy}


@pytest.mark.parametrize("kind", PRIORS)
@pytest.mark.parametrize("slope", [-2.0, 0.0, 0.3, 3.0])
def test_each_potential_against_brute_force(kind, slope):
    prior, p = PRIORS[kind](1.7), np.array([slope])
    best = optimize.minimize_scalar(
        lambda h: -slope * h - oracle.potential(kind, np.array([h]), 1.7)[0],
        bounds=(1e-9 if kind == "entropy" else -100, 100),
        options={"xatol": 1e-10},
    )
    h = prior.hidden(p)
    entropy, _, metric = oracle.potential(kind, h, 1.7)
    assert h == pytest.approx(best.x, abs=1e-5)
    assert prior.conjugate(p) == pytest.approx(-best.fun, abs=1e-9)
    assert prior.entropy(p, h) == pytest.approx(entropy, abs=1e-9)
    assert prior.metric(h) == pytest.approx(metric)
    assert prior.slope(h) == pytest.approx(p)


def test_signed_entropy_is_even_where_the_printed_form_overflows():
    prior, h = rd.SignedEntropy(1.0), np.array([1e12])
    assert prior.entropy(prior.slope(-h), -h) == pytest.approx(
        oracle.potential("signed", h, 1.0)[0]
    )


@pytest.mark.parametrize("prior", [rd.Entropy(0), rd.SignedEntropy(-1), rd.GaussianPrior(-1)])
def test_a_model_must_be_positive(prior):
    with pytest.raises(ValueError, match="must be positive"):
        rd.infer(np.eye(3), rd.GaussianNoise(np.ones(3), 1), prior, alpha=1)
