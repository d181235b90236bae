"""The out-of-fold predictions against the outcome."""

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from biofs import get
from biofs.base.errors import InputError
from biofs.base.files import PathLike
from biofs.base.options import whole
from biofs.get import interval, mean_predictions
from biofs.pl._canvas import (
    BLUE,
    DASHES,
    HEIGHT,
    RED,
    REFERENCE,
    TEXT,
    WIDTH,
    Style,
    canvas,
    capital,
    colour,
    label,
    legend,
    name_rows,
    plain,
)

MOST_VECTOR_POINTS = 2000


def roc(
    adata: AnnData, key: str | None = None, *, ax: Axes | None = None, save: PathLike | None = None, show: bool = False
) -> Axes:
    """The held-out ROC curve; with several classes, one for each against the rest.

    Returns
    -------
    The Axes that were drawn on: `ax`, or new ones. See `help(bf.pl)` for `ax`, `save` and `show`.
    """
    table = get.roc(adata, key)
    with canvas(ax, save, show, (WIDTH, HEIGHT + 0.17 * (table["target"].nunique() // 2))) as ax:
        draw_roc(ax, table, _scored(adata, key))
        return ax


def calibration(
    adata: AnnData,
    key: str | None = None,
    *,
    bins: int = 5,
    ax: Axes | None = None,
    save: PathLike | None = None,
    show: bool = False,
) -> Axes:
    """The share of cases against the held-out probability, in `bins` equal groups of samples.

    Returns
    -------
    The Axes that were drawn on: `ax`, or new ones. See `help(bf.pl)` for `ax`, `save` and `show`.
    """
    table, case = get.calibration(adata, key, bins=whole("bins", bins)), get.run(adata, key).targets[0]
    with canvas(ax, save, show) as ax:
        draw_calibration(ax, table, "Held-out calibration", f"Predicted probability of {plain(case, 20)}")
        return ax


def confusion(
    adata: AnnData, key: str | None = None, *, ax: Axes | None = None, save: PathLike | None = None, show: bool = False
) -> Axes:
    """Held-out counts of observed against predicted classes, averaged over the repeats and shaded by share of row.

    Returns
    -------
    The Axes that were drawn on: `ax`, or new ones. See `help(bf.pl)` for `ax`, `save` and `show`.
    """
    table = get.confusion(adata, key)
    extra = 0.25 * max(0, len(table) - 5)
    with canvas(ax, save, show, (WIDTH + extra, HEIGHT + extra)) as ax:
        draw_confusion(ax, table, "Held-out confusion matrix")
        return ax


def predicted(
    adata: AnnData, key: str | None = None, *, ax: Axes | None = None, save: PathLike | None = None, show: bool = False
) -> Axes:
    """Held-out predictions of a continuous outcome against its observed values, averaged over the repeats.

    Returns
    -------
    The Axes that were drawn on: `ax`, or new ones. See `help(bf.pl)` for `ax`, `save` and `show`.
    """
    run = get.run(adata, key)
    if "predicted" not in run.kind.curves:
        raise InputError(f"A {run.kind.kind} outcome has no predicted values to plot. See pl.summary for its figures.")
    table, name = mean_predictions(adata, key)[["observed", "score"]], plain(run.targets[0], 22)
    with canvas(ax, save, show) as ax:
        draw_predicted(ax, table, _scored(adata, key), name)
        return ax


def kaplan_meier(
    adata: AnnData, key: str | None = None, *, ax: Axes | None = None, save: PathLike | None = None, show: bool = False
) -> Axes:
    """Survival of the halves with high and low out-of-fold risk, with censoring marks and the numbers at risk.

    Returns
    -------
    The Axes that were drawn on: `ax`, or new ones. See `help(bf.pl)` for `ax`, `save` and `show`.
    """
    table, run = get.kaplan_meier(adata, key), get.run(adata, key)
    with canvas(ax, save, show, (WIDTH, HEIGHT + 0.4)) as ax:
        draw_kaplan_meier(ax, table, _scored(adata, key), run.settings.outcome[0])
        return ax


def draw_roc(ax: Axes, table: pd.DataFrame, title: str) -> None:
    for position, (target, curve) in enumerate(table.groupby("target", sort=False)):
        style: Style = {"color": colour(position), "linestyle": DASHES[position % len(DASHES)]}
        ax.plot(curve["false_positive_rate"], curve["true_positive_rate"], **style, label=f" {plain(target, 20)}")
    _unit_square(ax, "Chance")
    label(ax, title, "1 − specificity", "Sensitivity")
    legend(ax)


def draw_calibration(ax: Axes, table: pd.DataFrame, title: str, predicted: str) -> None:
    ax.vlines(table["predicted"], table["observed_low"], table["observed_high"], color=BLUE, linewidth=1)
    ax.plot(table["predicted"], table["observed"], "o-", color=BLUE, label="Observed, 95% interval")
    _unit_square(ax, "Perfect")
    label(ax, title, predicted, "Observed share")
    legend(ax)


def draw_confusion(ax: Axes, table: pd.DataFrame, title: str) -> None:
    counts, names = table.to_numpy(), [plain(name, 18) for name in table.index]
    shares = counts / counts.sum(axis=1, keepdims=True)
    places = np.arange(len(names))
    ax.pcolormesh(places, places, shares, cmap="Blues", vmin=0, vmax=1, edgecolor="white", linewidth=1)
    for (row, column), count in np.ndenumerate(counts):
        if count or len(names) < 8:
            text, shade = f"{count:,.1f}".removesuffix(".0"), "white" if shares[row, column] > 0.6 else "black"
            ax.text(column, row, text, ha="center", va="center", color=shade, in_layout=False)
    name_rows(ax, names)
    is_crowded = max(map(len, names)) * len(names) > 30
    slant: Style = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
    ax.set_xticks(places, names, **slant)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    label(ax, title, "Predicted", "Observed")


def draw_predicted(ax: Axes, table: pd.DataFrame, title: str, name: str) -> None:
    dots: Style = {"color": BLUE, "alpha": 0.6, "markeredgewidth": 0, "rasterized": len(table) > MOST_VECTOR_POINTS}
    ax.plot(table["observed"], table["score"], "o", **dots, label="Sample")
    ends = [table.min(axis=None), table.max(axis=None)]
    ax.plot(ends, ends, **REFERENCE, label="Perfect")
    ax.locator_params(nbins=5)
    label(ax, title, f"Observed {name}", f"Predicted {name}")
    legend(ax)


def draw_kaplan_meier(ax: Axes, table: pd.DataFrame, title: str, time_name: str) -> None:
    last = table["time"].max()
    times = [time for time in MaxNLocator(5).tick_values(0, last) if 0 <= time <= last]

    def below(text: str, time: float, line: int, shade: str, align: str = "center") -> None:
        offset = (-18 if align == "right" else 0, -32 - line * (TEXT + 3))
        where: Style = {"xycoords": ("data", "axes fraction"), "textcoords": "offset points"}
        ax.annotate(text, (time, 0), offset, **where, ha=align, va="top", color=shade)

    below("At risk", 0, 0, "black", "right")
    for line, (group, curve) in enumerate(table.groupby("group"), 1):
        shade, dashes = (RED, "-") if group == "high risk" else (BLUE, "--")
        ax.step(curve["time"], curve["survival"], dashes, where="post", color=shade, label=capital(group))
        lost = curve[curve["censored"] > 0]
        ax.plot(lost["time"], lost["survival"], "|", color=shade, markersize=5)
        below(capital(group), 0, line, shade, "right")
        remaining = np.r_[curve["at_risk"], 0][curve["time"].searchsorted(times)]
        for time, count in zip(times, remaining, strict=True):
            below(f"{count:,}", time, line, shade)
    ax.set_xticks(times)
    ax.set_xlim(0, 1.02 * last)
    ax.set_ylim(0, 1.02)
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    label(ax, title, plain(time_name), "Event-free")
    legend(ax, drop=66)


def _unit_square(ax: Axes, diagonal: str) -> None:
    ax.plot([0, 1], [0, 1], **REFERENCE, label=diagonal)
    ticks = [0, 0.25, 0.5, 0.75, 1]
    ax.set(xticks=ticks, yticks=ticks, xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))


def _scored(adata: AnnData, key: str | None) -> str:
    figures = get.performance(adata, key)
    score, _, ends = interval(figures, "score").partition(" ")
    included = ", with covariates" if "gain" in figures else ""
    return f"Held-out {get.run(adata, key).kind.metric_label} {score}{included}\n{ends}"
