"""Methods for sources on an empty sky, seen through a response that is no convolution."""

from .recipes import SIGNED, image_by
from .span import Span
from .view import View

__all__ = ["SIGNED", "Span", "View", "image_by"]
