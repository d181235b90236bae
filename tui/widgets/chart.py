"""A titled plot that follows the theme, and spends few cells on its margins."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from rich.markup import escape
from textual.app import ComposeResult
from textual.color import Color
from textual.containers import Vertical
from textual.widgets import Static
from textual_plot import HiResMode, NumericAxisFormatter, PlotWidget

from biofs.tui.text import MAIN, MUTED, Piece, line, printable

Limits = tuple[float, float]
LINES = {"line": ("⠒⠒", HiResMode.BRAILLE), "thick": ("▄▄", HiResMode.QUADRANT)}
MOST_POINTS, LONGEST_NAME = 1500, 12


@dataclass(frozen=True)
class Series:
    """`mark` is `"line"`, `"thick"`, `"dots"`, or the character to put at each point."""

    x: Any
    y: Any
    mark: str = "line"
    style: str = MAIN
    label: str = ""


def level(x: Limits, y: float, label: str = "") -> Series:
    """A dashed horizontal line, to read a curve against."""
    return Series(np.linspace(*x, 40), np.full(40, y), "╌", MUTED, label)


class _Named(NumericAxisFormatter):
    def __init__(self, ticks: dict[float, str]) -> None:
        self._ticks = ticks

    def get_ticks_and_labels(self, min_: float, max_: float, max_ticks: int = 8) -> tuple[list[float], list[str]]:
        return list(self._ticks), list(self._ticks.values())


class _Plot(PlotWidget, can_focus=False, inherit_bindings=False):
    def on_canvas_resize(self) -> None:
        self.refresh(layout=True)  # the plot misses a change of margin by itself


class Chart(Vertical):
    def __init__(self, id: str, classes: str = "") -> None:
        super().__init__(id=id, classes=classes)
        self.series: Sequence[Series] = []
        self._axes: dict[str, tuple[Limits, dict[float, str] | None, bool]] = {}
        self._title = self._legend = self._heading = line()

    def compose(self) -> ComposeResult:
        yield Static(classes="chart-title")
        plot = _Plot(allow_pan_and_zoom=False)
        plot.set_reactive(PlotWidget.margin_top, 0)
        plot.set_reactive(PlotWidget.margin_bottom, 1)
        plot.visible = False  # until it has been laid out
        yield plot

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _: self._draw())

    def on_resize(self) -> None:
        self._draw()

    def show(
        self,
        title: Piece,
        series: Sequence[Series],
        *,
        x: Limits | None = None,
        y: Limits | None = None,
        whole: str = "",
        x_names: dict[float, str] | None = None,
        y_names: dict[float, str] | None = None,
    ) -> None:
        """Replace the contents. `whole` names the axes, of "xy", that count; `x_names` and `y_names` replace ticks."""
        signs = {name: sign for name, (sign, _) in LINES.items()} | {"dots": "⠪"}
        legend = [
            line("  ", (signs.get(each.mark, each.mark), each.style), " ", (each.label, MUTED))
            for each in series
            if each.label
        ]
        self._title, self._legend = line(title).stylize_before("bold"), line(*legend)
        self.series = series
        self._axes = {
            "x": (x or _extent([each.x for each in series]), x_names, "x" in whole),
            "y": (y or _extent([each.y for each in series]), y_names, "y" in whole),
        }
        self._draw()

    def _draw(self) -> None:
        if not self._axes or not self.size:
            return
        fits = self._title.cell_length + self._legend.cell_length < self.size.width
        heading = line(self._title, self._legend if fits or not self._legend else line("\n", self._legend[2:]))
        if not heading.is_same(self._heading):
            self._heading = heading
            self.query_one(Static).update(heading)
        plot = self.query_one(PlotWidget)
        plot.clear()
        plot.visible = True
        x_ticks = _ticks(*self._axes["x"], max(self.size.width // 9, 2))
        y_ticks = _ticks(*self._axes["y"], min(max((self.size.height - 3) // 3, 2), 5))
        plot.margin_left = max([4, *map(len, y_ticks.values())]) + 1
        plot.set_x_formatter(_Named(x_ticks))
        plot.set_y_formatter(_Named(y_ticks))
        plot.set_xlimits(*self._axes["x"][0])
        plot.set_ylimits(*self._axes["y"][0])
        for each in self.series:
            colour = Color.parse(self.app.theme_variables[each.style[1:]].replace("auto", "gray").split()[0]).hex6
            x, y = np.asarray(each.x, dtype=float), np.asarray(each.y, dtype=float)
            if len(x) > MOST_POINTS:
                thinned = np.linspace(0, len(x) - 1, MOST_POINTS).astype(int)
                x, y = x[thinned], y[thinned]
            if each.mark in LINES:
                plot.plot(x, y, colour, LINES[each.mark][1])
            else:
                plot.scatter(x, y, each.mark, colour, HiResMode.BRAILLE if each.mark == "dots" else None)


def _extent(arrays: Sequence[Any]) -> Limits:
    values = np.concatenate([[], *(np.asarray(each, dtype=float) for each in arrays)])
    values = values[np.isfinite(values)]
    low, high = (values.min(), values.max()) if len(values) else (0, 1)
    margin = (high - low) / 20 or abs(high) / 20 or 1
    return float(low - margin), float(high + margin)


def _ticks(limits: Limits, names: dict[float, str] | None, whole: bool, most: int) -> dict[float, str]:
    if names is not None:  # the plot reads its labels as markup
        short = {
            at: name if len(name) <= LONGEST_NAME else name[: LONGEST_NAME - 1] + "…" for at, name in names.items()
        }
        return {at: escape(printable(name)) for at, name in short.items()}
    low, high = limits
    power = 10.0 ** math.floor(math.log10((high - low) / most))
    for step in (max(power * factor, whole) for factor in (1, 2, 5, 10, 20)):
        multiples = range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)
        if len(multiples) <= most + 1:
            break
    decimals = max(0, -math.floor(math.log10(step) + 1e-9))
    return {min(max(each * step, low), high): f"{each * step:.{decimals}f}" for each in multiples}
