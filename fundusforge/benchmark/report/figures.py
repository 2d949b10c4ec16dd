"""Plots and photographs, encoded for embedding in a page."""

import base64
import io
import warnings
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import cv2
import numpy as np

from fundusforge.benchmark.report.page import Picture

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's colours, which people with any common colour blindness tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
PANEL_INCHES = (3.9, 3.1)
PHOTO_SIDE_PX = 1100
_JPEG_QUALITY = 85
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "fundusforge",  # the same plot gives the same file
    "text.parse_math": False,  # names stay text
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e4e7ec",
    "legend.frameon": False,
}


def colour(index: int) -> str:
    """The colour of a plot's series."""
    return COLOURS[index % len(COLOURS)]


def plot(panels: Sequence[Callable[["Axes"], object]], caption: str = "", columns: int = 3) -> Picture:
    """A vector figure with one panel for each function, which draws on the axes that it is given."""
    import matplotlib
    from matplotlib.figure import Figure

    columns = min(columns, len(panels))
    rows = -(-len(panels) // columns)
    style = {**_STYLE, "axes.prop_cycle": f"cycler(color={list(COLOURS)})"}
    with matplotlib.rc_context(style), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser draws the text, in its own fonts
        figure = Figure((PANEL_INCHES[0] * columns, PANEL_INCHES[1] * rows), layout="constrained")
        for index, draw in enumerate(panels, start=1):
            draw(figure.add_subplot(rows, columns, index))
        svg = io.BytesIO()
        figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    return Picture(_uri("svg+xml", svg.getvalue()), caption)


def photo(image: np.ndarray, caption: str = "", code: str = "", side_px: int = PHOTO_SIDE_PX) -> Picture:
    """An RGB uint8 picture as a JPEG, shrunk to at most ``side_px`` on its longer side."""
    options = [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY]
    options += [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444]  # keeps thin overlays
    encoded = cv2.imencode(".jpg", cv2.cvtColor(shrink(image, side_px), cv2.COLOR_RGB2BGR), options)[1]
    return Picture(_uri("jpeg", encoded.tobytes()), caption, code)


def shrink(image: np.ndarray, side_px: int = PHOTO_SIDE_PX) -> np.ndarray:
    """A copy of a uint8 picture, at most ``side_px`` on its longer side."""
    scale = min(side_px / max(image.shape[:2]), 1)
    size = [max(round(length * scale), 1) for length in image.shape[1::-1]]
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA)


def _uri(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
