"""The napari plugin. napari finds it by `napari.yaml`, and nothing else imports it."""

from ..extras import need_extra

need_extra("napari", "The widget")
