"""Plots and photographs, encoded for embedding in a page."""

import base64
import io
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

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
_PRINT_DPI = 300
_LETTER_INCHES, _LINE_INCHES = 0.075, 0.2  # of a legend's text
_FILE_OPTIONS: dict[str, dict[str, Any]] = {
    ".pdf": {"metadata": {"CreationDate": None}},
    ".png": {"pil_kwargs": {"compress_level": 1}},
}
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "fundusforge",  # the same plot gives the same file
    "text.parse_math": False,  # names stay text
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
    "font.size": 8,
    "axes.titlesize": "medium",
    "axes.prop_cycle": f"cycler(color={list(COLOURS)})",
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


def plot(
    panels: Sequence[Callable[["Axes"], object]],
    caption: str = "",
    columns: int = 3,
    *,
    name: str = "",
    panel_inches: tuple[float, float] = PANEL_INCHES,
    legend: Mapping[str, str] | None = None,
) -> Picture:
    """A vector figure with one panel for each function, which draws on the axes that it is given.

    With a ``name``, `save_figures` writes it to files. ``legend`` gives the colour of each series by its
    label, for one legend beneath all panels.
    """
    from matplotlib.figure import Figure
    from matplotlib.layout_engine import ConstrainedLayoutEngine
    from matplotlib.lines import Line2D

    columns = min(columns, len(panels))
    rows, width = -(-len(panels) // columns), panel_inches[0] * columns
    labels = list(legend or ())
    across = max(int(width / (0.5 + _LETTER_INCHES * max(map(len, labels), default=0))), 1)
    with _styled():
        layout = ConstrainedLayoutEngine()
        figure = Figure(
            (width, panel_inches[1] * rows + _LINE_INCHES * -(-len(labels) // across)), layout=layout
        )
        for index, draw in enumerate(panels, start=1):
            draw(figure.add_subplot(rows, columns, index))
        if legend:
            keys = [Line2D([], [], color=shade, linewidth=2.5) for shade in legend.values()]
            figure.legend(keys, labels, loc="outside lower center", ncols=across)
        layout.execute(figure)
        figure.set_layout_engine(None)  # That one layout serves every format.
        svg = io.BytesIO()
        figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})

    def save(path: Path) -> None:
        with _styled():
            figure.savefig(path, dpi=_PRINT_DPI, **_FILE_OPTIONS[path.suffix])

    return Picture(_uri("svg+xml", svg.getvalue()), caption, name=name, save=save if name else None)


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


@contextmanager
def _styled() -> Iterator[None]:
    import matplotlib

    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser draws the text, in its own fonts
        yield


def _uri(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
