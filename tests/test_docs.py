import re
from pathlib import Path

import pytest
from scenes import blobs, disc, gaussian_psf, observe

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("page", ["README.md", "docs/deconvolve.md", "docs/inference.md"])
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    psf, scene = gaussian_psf(), blobs((24, 28))
    names = {
        "psf": psf,
        "first_psf": psf,
        "second_psf": psf,
        "aperture": disc(scene.shape, (7, 20), 4),
    }
    names |= {
        "data": observe(scene, psf),
        "first": observe(scene, psf),
        "second": observe(scene, psf, 2.5, 1),
    }
    for block in re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL):
        exec(block, names)
    assert names["post"].converged
    assert names["error"] > 0
