"""The napari widget, driven through its buttons in a real viewer."""

import os
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from scenes import blobs, gaussian_psf, observe, rms

import retrodict as rd

if sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys():
    pytest.skip("there is no display: run under xvfb-run", allow_module_level=True)
napari = pytest.importorskip("napari", reason="the napari extra is not installed")

PSF, SCENE = gaussian_psf(), blobs((30, 36))
DATA = observe(SCENE, PSF)


@pytest.fixture(scope="module")
def opened():
    """As the Plugins menu opens it."""
    from npe2 import PluginManager, PluginManifest

    plugins = PluginManager.instance()
    if "retrodict" not in plugins:  # it is not installed, but run from its source
        manifest = Path(rd.__file__).with_name("widget") / "napari.yaml"
        plugins.register(PluginManifest.from_file(manifest))
    viewer = napari.Viewer(show=False)
    yield viewer, viewer.window.add_plugin_dock_widget("retrodict", "Deconvolve")[1]
    viewer.close()


@pytest.fixture
def viewer(opened):
    opened[0].layers.clear()
    return opened[0]


@pytest.fixture
def panel(opened, viewer):
    panel = opened[1]
    panel.kind.setCurrentText("Gaussian")
    panel.method.setCurrentText("wiener")
    panel.with_error.setChecked(False)
    panel.fwhm.setValue(4)
    return panel


def finish(panel):
    from qtpy.QtWidgets import QApplication

    deadline = time.monotonic() + 100
    while panel.is_busy:
        assert time.monotonic() < deadline
        QApplication.processEvents()
        time.sleep(0.005)


def test_the_selected_layer_gets_an_estimate_and_an_error_in_its_place(viewer, panel, monkeypatch):
    threads, stages, fit = [], [], rd.deconvolve

    def watched(*arguments, **options):
        threads.append(threading.current_thread())
        return fit(*arguments, **options)

    monkeypatch.setattr(rd.api, "deconvolve", watched)
    place = {"scale": (0.2, 0.3), "translate": (5, -2), "rotate": 30, "units": "um"}
    layer = viewer.add_image(DATA, name="<b>cells", colormap="green", **place)
    viewer.add_image(DATA[::-1], name="other", units="um")
    viewer.layers.selection.active = layer
    panel.with_error.setChecked(True)
    panel._staged.connect(stages.append)
    panel.button.click()
    assert (panel.button.text(), panel.bar.isHidden()) == ("Cancel", False)
    finish(panel)

    assert threads != [threading.main_thread()]
    assert {"Measuring the noise", "Finding the errors"} <= set(stages)
    estimate, error = viewer.layers["<b>cells deconvolved"], viewer.layers["<b>cells error"]
    direct = fit(DATA, 4.0, method="wiener")
    np.testing.assert_array_equal([estimate.data, error.data], [direct.estimate, direct.std()])
    assert rms(estimate.data - SCENE) < 0.7 * rms(DATA - SCENE)
    for one in estimate, error:
        np.testing.assert_allclose(one.data_to_world((7, 11)), layer.data_to_world((7, 11)))
        assert one.units == layer.units
    assert estimate.colormap.name == "green"
    assert (panel.status.text(), panel.bar.isHidden()) == ("The fit converged.", True)
    assert "psf fwhm" in panel.summary.toPlainText()


@pytest.mark.parametrize("is_rgb", [False, True])
def test_frames_and_colours_are_not_blurred_into_each_other(viewer, panel, is_rgb):
    axis, flat = -1 if is_rgb else 0, observe(np.full(DATA.shape, 10.0), PSF, seed=1)
    viewer.add_image(PSF, name="psf")
    viewer.add_image(np.stack([DATA, flat, DATA], axis), name="data", rgb=is_rgb)
    panel.kind.setCurrentText("Another layer")
    panel.button.click()
    finish(panel)
    assert [layer.name for layer in viewer.layers] == ["psf", "data", "data deconvolved"]
    first, second, _ = np.moveaxis(viewer.layers[-1].data, axis, 0)
    assert rms(first - SCENE) < 0.7 * rms(DATA - SCENE)
    assert rms(second - 10) < 0.3
    assert viewer.layers[-1].rgb == is_rgb


def test_a_microscopes_psf_is_drawn_on_the_layers_own_voxels(viewer, panel):
    stack = observe(blobs((5, 12, 14)), gaussian_psf(2, 5, 3))
    viewer.add_image(stack, scale=(300, 100, 100), units="nm")
    panel.kind.setCurrentText("Widefield")
    panel.button.click()
    finish(panel)
    psf = rd.WidefieldPSF(1.4, 520, 1.515)
    direct = rd.deconvolve(stack, psf, voxel=(0.3, 0.1, 0.1), method="wiener")
    np.testing.assert_allclose(viewer.layers[-1].data, direct.estimate, atol=1e-3)


def test_bad_input_is_a_message_and_adds_nothing(viewer, panel):
    from napari.utils.notifications import notification_manager

    assert not panel.button.isEnabled()
    viewer.add_image(DATA)
    for kind, words in ("Another layer", "Open the PSF"), ("Widefield", "the layer's scale"):
        panel.kind.setCurrentText(kind)
        panel.button.click()
        finish(panel)
        assert words in panel.status.text()
        assert words in notification_manager.records[-1].message
    assert (len(viewer.layers), panel.button.text()) == (1, "Deconvolve")


def test_a_cancelled_fit_adds_nothing(viewer, panel):
    viewer.add_image(DATA)
    panel.button.click()
    panel.button.click()
    finish(panel)
    assert (len(viewer.layers), panel.status.text()) == (1, "Cancelled.")
