"""Margins for a figure of one plot. They are those of matplotlib's constrained layout, with less measuring."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from io import StringIO

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import RendererSVG
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

POINTS = 72  # in an inch, and the resolution at which an SVG renderer measures


@contextmanager
def fitted(figure: Figure) -> Iterator[None]:
    """Lay out a figure for the length of the block, in which saving it needs no trial drawing."""
    engine, dpi = figure.get_layout_engine(), figure.dpi
    with mpl.rc_context({"figure.autolayout": False, "figure.constrained_layout.use": False}):
        figure.set_layout_engine(None)
    figure.set_dpi(POINTS)
    if not _fit(figure):
        figure.set_layout_engine(engine)
    try:
        yield
    finally:
        figure.set_dpi(dpi)
        figure.set_layout_engine(engine)


@cache
def _ruler() -> RendererSVG:
    """One for all figures, since matplotlib remembers the size of a text by renderer."""
    return RendererSVG(1, 1, StringIO())  # type: ignore[no-untyped-call]


def _fit(figure: Figure) -> bool:
    """Give the plot all the room that its labels leave, if they leave any."""
    ax, page = figure.axes[0], figure.bbox
    room = page.padded(-POINTS * mpl.rcParams["figure.constrained_layout.w_pad"])
    for _ in range(2):
        ticks, inner = _ticks(figure), ax.bbox.frozen()
        boxes = (each.get_tightbbox(_ruler(), for_layout_only=True) for each in figure.axes)
        outer = Bbox.union([inner, *filter(None, boxes)])
        left, bottom, right, top = (np.add(room.extents, inner.extents) - outer.extents) / np.tile(page.size, 2)
        if left >= right or bottom >= top:
            return False
        figure.subplots_adjust(left, bottom, right, top)
        if _ticks(figure) == ticks and not _overhangs(ax, min(inner.width, ax.bbox.width)):
            break
    return True


def _ticks(figure: Figure) -> list[list[float]]:
    return [[*axis.get_majorticklocs()] for ax in figure.axes for axis in (ax.xaxis, ax.yaxis)]


def _overhangs(ax: Axes, width: float) -> bool:
    """Whether the margins may depend on the plot's own size."""
    legend = ax.get_legend()
    is_wide = legend is not None and legend.get_window_extent(_ruler()).width > width
    return is_wide or any(text.get_in_layout() for text in ax.texts)
