"""The dock widget that deconvolves the selected layer."""

from html import escape
from threading import Event
from typing import Any

from napari.layers import Image as ImageLayer
from napari.qt.threading import FunctionWorker
from napari.utils.notifications import show_error, show_warning
from qtpy import QtWidgets
from qtpy.QtCore import Qt, Signal
from qtpy.QtGui import QFontDatabase

from .. import api
from ..methods import METHODS
from .layers import Finished, Snapshot, deconvolved

_OPTICS = ("na", "wavelength", "index")
# For each kind of PSF, the inputs that describe it.
_KINDS = {
    "Gaussian": ("fwhm", "depth"),
    "Another layer": ("psf_layer",),
    "Stars in the image": (),
    "Widefield": (*_OPTICS, "is_volume"),
    "Confocal": (*_OPTICS, "is_volume"),
}
_FOR_STACKS = ("depth", "is_volume")


class CancelledError(Exception):
    """The user has stopped the fit."""


class DeconvolvePanel(QtWidgets.QWidget):  # type: ignore[misc]
    _staged = Signal(str)

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__()
        self._viewer, self._stop, self._worker = napari_viewer, Event(), None
        self.chosen, self.status = _label(), _label()
        self.kind, self.psf_layer, self.method = _choice(_KINDS), _choice(()), _choice(METHODS)
        self.method.setCurrentText("auto")
        self.fwhm, self.depth = _number(3, 1000, " pixels"), _number(0, 1000, " planes")
        self.depth.setSpecialValueText("each plane alone")
        self.na, self.index = _number(1.4, 2), _number(1.515, 2, decimals=3)
        self.wavelength = _number(520, 5000, " nm", decimals=0)
        self.is_volume = QtWidgets.QCheckBox("The planes are a z-stack", checked=True)
        self.with_error = QtWidgets.QCheckBox("Add the error too")
        self.button = QtWidgets.QPushButton("Deconvolve")
        self.bar = QtWidgets.QProgressBar(maximum=0, textVisible=False)
        self.summary = QtWidgets.QPlainTextEdit(readOnly=True)
        self.summary.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
        self._lay_out()

        self.button.clicked.connect(self._start_or_stop)
        self.kind.currentTextChanged.connect(self._refresh)
        self._staged.connect(self.status.setText)
        layers = napari_viewer.layers
        for event in layers.events.inserted, layers.events.removed, layers.selection.events.active:
            event.connect(self._refresh)
        # Closing the viewer must not leave a fit running.
        self.destroyed.connect(self._stop.set)
        self._refresh()

    @property
    def is_busy(self) -> bool:
        return self._worker is not None

    def _lay_out(self) -> None:
        self._form = form = QtWidgets.QFormLayout(self)
        for label, widget in (
            ("Layer", self.chosen),
            ("PSF", self.kind),
            ("FWHM", self.fwhm),
            ("FWHM in depth", self.depth),
            ("PSF layer", self.psf_layer),
            ("Aperture (NA)", self.na),
            ("Emission", self.wavelength),
            ("Immersion index", self.index),
            ("", self.is_volume),
            ("Method", self.method),
            ("", self.with_error),
        ):
            form.addRow(label, widget)
        for widget in self.button, self.bar, self.status, self.summary:
            form.addRow(widget)
        self.bar.hide()

    def _selected(self) -> Any:
        layer = self._viewer.layers.selection.active
        return layer if isinstance(layer, ImageLayer) else None

    def _refresh(self, *_: Any) -> None:
        layer, picked = self._selected(), self.psf_layer.currentData()
        self.chosen.setText("Select one image layer" if layer is None else layer.name)
        self.button.setEnabled(self.is_busy or layer is not None)
        self.psf_layer.clear()
        # A plugin gets proxies of layers, so only their ids can be compared.
        for one in self._viewer.layers:
            if isinstance(one, ImageLayer) and one.unique_id != getattr(layer, "unique_id", None):
                self.psf_layer.addItem(one.name, str(one.unique_id))
        self.psf_layer.setCurrentIndex(max(self.psf_layer.findData(picked), 0))
        wanted, is_stack = _KINDS[self.kind.currentText()], layer is not None and layer.ndim > 2
        for name in {name for names in _KINDS.values() for name in names}:
            is_shown = name in wanted and (is_stack or name not in _FOR_STACKS)
            self._form.setRowVisible(getattr(self, name), is_shown)

    def _psf(self, ndim: int) -> tuple[Any, int]:
        """Also the number of axes that it blurs."""
        match self.kind.currentText():
            case "Gaussian" if ndim > 2 and self.depth.value():
                return api.GaussianPSF((self.depth.value(), *[self.fwhm.value()] * 2)), 3
            case "Gaussian":
                return api.GaussianPSF(self.fwhm.value()), 2
            case "Stars in the image":
                return "stars", 2
            case "Another layer":
                for one in self._viewer.layers:
                    if str(one.unique_id) == self.psf_layer.currentData():
                        return Snapshot.of(one), min(one.ndim, ndim, 3)
                raise ValueError("Open the PSF as another image layer.")
        model = api.WidefieldPSF if self.kind.currentText() == "Widefield" else api.ConfocalPSF
        optics = {name: getattr(self, name).value() for name in _OPTICS}
        return model(**optics), 3 if ndim > 2 and self.is_volume.isChecked() else 2

    def _start_or_stop(self) -> None:
        if self.is_busy:
            self._stop.set()
            self.status.setText("Stopping after this stage")
            return
        layer = self._selected()
        try:
            task = Snapshot.of(layer), *self._psf(layer.ndim)
        except ValueError as error:
            self._failed(error)
            return
        self._stop.clear()
        options = self.method.currentText(), self.with_error.isChecked(), self._progress
        # Under PySide, the slot that `create_worker` adds for errors raises one of its own.
        self._worker = worker = FunctionWorker(deconvolved, *task, *options)
        worker.returned.connect(self._done)
        worker.errored.connect(self._failed)
        worker.finished.connect(self._rest)
        worker.start()
        self.button.setText("Cancel")
        self.summary.clear()
        self.bar.show()

    def _progress(self, stage: str) -> None:
        """It is called in the worker."""
        if self._stop.is_set():
            raise CancelledError
        self._staged.emit(stage)

    def _done(self, finished: Finished) -> None:
        if self._stop.is_set():
            self._failed(CancelledError())
            return
        selected = self._selected()
        for values, options in finished.layers:
            self._viewer.add_image(values, **options)
        if selected is not None:  # so that another try starts from the data again
            self._viewer.layers.selection.active = selected
        headline, _, details = finished.summary.partition("\n")
        self.status.setText(headline)
        self.summary.setPlainText(details)
        if not finished.converged:
            show_warning(headline)

    def _failed(self, error: Exception) -> None:
        if isinstance(error, CancelledError):
            self.status.setText("Cancelled.")
            return
        is_input = isinstance(error, ValueError | MemoryError) and str(error)
        self.status.setText(str(error) if is_input else f"The fit failed: {error!r}")
        show_error(escape(self.status.text(), quote=False))  # napari reads it as rich text

    def _rest(self) -> None:
        self._worker = None
        self.button.setText("Deconvolve")
        self.bar.hide()
        self._refresh()


def _label() -> Any:
    return QtWidgets.QLabel(wordWrap=True, textFormat=Qt.TextFormat.PlainText)


def _choice(names: Any) -> Any:
    box = QtWidgets.QComboBox()
    box.addItems(list(names))
    return box


def _number(value: float, most: float, suffix: str = "", decimals: int = 2) -> Any:
    box = QtWidgets.QDoubleSpinBox(decimals=decimals, maximum=most, suffix=suffix)
    box.setSingleStep(value / 20 or 1)
    box.setValue(value)
    return box
