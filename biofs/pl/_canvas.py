"""Making, styling and saving a figure, and the pieces that several share."""

import os
import threading
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, TypeAlias

import matplotlib as mpl
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from biofs.base.errors import InputError
from biofs.base.files import PathLike, atomic
from biofs.get._record import identities, says_all
from biofs.pl._layout import fitted
from biofs.study.blocks import own_id

Style: TypeAlias = dict[str, Any]  # options of an artist

# Okabe and Ito's palette, without its faint yellow.
BLUE, RED, SKY, BLACK = "#0072B2", "#D55E00", "#56B4E9", "#000000"
COLOURS = BLUE, RED, "#009E73", "#CC79A7", "#E69F00", SKY, BLACK
GREY, PALE = "#666666", "#BBBBBB"
SHAPES, DASHES = "os^Dv", ("-", "--", "-.", ":")
REFERENCE: Style = {"color": GREY, "linestyle": ":", "linewidth": 1, "zorder": 1}
SIZE = WIDTH, HEIGHT = 4.4, 3.5
TEXT = 8
LONGEST_NAME = 26
FORMATS: dict[str, dict[str, None]] = {".svg": {"Date": None}, ".pdf": {"CreationDate": None}, ".png": {}}
STYLE: Any = {
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans", "Arial"],
    "font.size": TEXT,
    "text.usetex": False,
    "text.parse_math": True,  # `plain` escapes for it
    "axes.titlesize": TEXT + 1,
    "axes.titleweight": "bold",
    "axes.titley": 1.0,  # spares the costly search for a free place
    "axes.labelsize": TEXT + 1,
    "axes.grid": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "xtick.labelsize": TEXT,
    "ytick.labelsize": TEXT,
    "lines.linewidth": 1.5,
    "lines.markersize": 4,
    "figure.constrained_layout.h_pad": 0.07,
    "figure.constrained_layout.w_pad": 0.07,
    "savefig.bbox": "standard",
    "svg.fonttype": "none",  # text stays text, in both vector formats
    "pdf.fonttype": 42,
    "svg.hashsalt": "biofs",  # the same figure gives the same file
}

_styling = threading.RLock()  # rcParams are global, so overlapping threads would restore each other's


@contextmanager
def sheet(size: tuple[float, float], save: PathLike | None, show: bool, given: Any = None) -> Iterator[Figure]:
    """A figure to draw on in biofs's style, saved and shown once the block has ended well."""
    suffix = Path(save).suffix.lower() if isinstance(save, str | os.PathLike) else ""
    if save is not None and suffix not in FORMATS:
        raise InputError(f"Cannot save a figure as {str(save)!r}. Give a file name that ends in .svg, .pdf or .png.")
    if save is None or show:
        from matplotlib import pyplot
    with _styling, mpl.rc_context(STYLE):
        figure = given or (pyplot.figure if save is None or show else Figure)(figsize=size, layout="constrained")
        yield figure
        if save is not None:
            is_single = given is None and not show and len({ax.get_subplotspec() for ax in figure.axes}) == 1
            with fitted(figure) if is_single and not figure.subfigs else nullcontext(), atomic(save) as draft:
                figure.savefig(draft, dpi=300, metadata=FORMATS[suffix])
    if show:
        pyplot.show()


@contextmanager
def canvas(ax: Axes | None, save: PathLike | None, show: bool, size: tuple[float, float] = SIZE) -> Iterator[Axes]:
    """The given Axes, or new ones on a figure of their own."""
    with sheet(size, save, show, None if ax is None else ax.figure.figure) as figure:
        yield figure.add_subplot() if ax is None else ax


def fitting(names: Sequence[str], rows: float) -> tuple[float, float]:
    """The size of a figure with these names beside it, and as tall as `rows` lines of text."""
    return WIDTH + 0.07 * max(0, max(map(len, names), default=0) - 22), max(HEIGHT, 1.4 + 0.17 * rows)


def shortened(text: object, longest: int = LONGEST_NAME) -> str:
    """One printable line. The middle of a long name goes, since ids tend to differ at their ends."""
    line = "".join(letter if letter.isprintable() else " " for letter in str(text))
    return line if len(line) <= longest else f"{line[: longest // 2]}…{line[1 - (longest + 1) // 2 :]}"


def plain(text: object, longest: int = LONGEST_NAME) -> str:
    """A user's text as a label that matplotlib takes literally."""
    return shortened(text, longest).replace("$", r"\$")


def feature_labels(adata: AnnData, features: Sequence[str]) -> list[str]:
    """Each feature's id, after its block and its gene symbol where it has those."""
    labels, named = [], identities(adata, features)
    counts = Counter(each["symbol"] for each in named)
    for each in named:
        name, symbol = own_id(each["feature"], block := each["block"]), each["symbol"]
        is_double = symbol and not (says_all(symbol, name) and counts[symbol] == 1)
        text = f"{plain(symbol, 16)} ({plain(name, 18)})" if is_double else plain(symbol or name)
        labels.append(f"{plain(block, 12)}: {text}" if block else text)
    return labels


def colour(position: int) -> str:
    return COLOURS[position % len(COLOURS)]


def shape(position: int) -> str:
    return SHAPES[position % len(SHAPES)]


def label(ax: Axes, title: str, x: str = "", y: str = "") -> None:
    ax.set_title(title)
    ax.set_xlabel(x)
    ax.set_ylabel(y)
    ax.tick_params(labelsize=TEXT)  # ticks are made on display, when the style is no longer in force


def name_rows(ax: Axes, names: Sequence[str], fewest: int = 1) -> None:
    """Names down the side, the first on top, with room for at least `fewest`."""
    ax.set_yticks(range(len(names)), names)
    spare = max(0, fewest - len(names)) / 2
    ax.set_ylim(len(names) - 0.5 + spare, -0.5 - spare)
    ax.tick_params(axis="y", length=0)


def name_points(ax: Axes, names: Sequence[str], x: Iterable[float], y: Iterable[float]) -> None:
    """Names for points, the highest first. They stand in a column of their own, since markers crowd together."""
    leader = {"arrowstyle": "-", "color": PALE, "linewidth": 0.5, "relpos": (0, 0.5), "patchA": None}
    step = min(0.1, 0.94 / max(len(names) - 1, 1))
    for row, (text, *point) in enumerate(zip(names, x, y, strict=True)):
        place = (1.1, 0.97 - step * row)
        ax.annotate(text, (point[0], point[1]), place, textcoords="axes fraction", va="center", arrowprops=leader)


def legend(ax: Axes, columns: int = 2, drop: float = 33, title: str | None = None) -> None:
    """A legend `drop` points below the Axes, where it hides no data."""
    below = mpl.transforms.offset_copy(ax.transAxes, ax.figure.figure, y=-drop, units="points")
    ax.legend(
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        bbox_transform=below,
        ncols=columns,
        title=title,
        frameon=False,
        fontsize=TEXT,
        borderaxespad=0,
        borderpad=0.2,
        columnspacing=1.2,
        handlelength=1.8,
        handletextpad=0.5,
    )


def blank(ax: Axes, title: str, message: str = "The panel is empty.") -> Axes:
    """Say why there is nothing to draw."""
    ax.set_title(title)
    ax.text(0.5, 0.5, message, ha="center", va="center", color=GREY, transform=ax.transAxes)
    ax.set_axis_off()
    return ax


def first_of(shown: int, total: int) -> str:
    return f" (first {shown} of {total:,})" if shown < total else ""


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]
