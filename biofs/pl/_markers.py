"""The markers: their values, how stable they are, and why StackFeat kept them."""

from collections.abc import Sequence

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from biofs import get
from biofs.base.errors import InputError
from biofs.base.files import PathLike
from biofs.base.options import as_list, whole
from biofs.get import cutoffs, distributions, marker_stability
from biofs.pl._canvas import (
    BLUE,
    GREY,
    PALE,
    RED,
    SKY,
    Style,
    blank,
    canvas,
    colour,
    feature_labels,
    first_of,
    fitting,
    label,
    legend,
    name_points,
    name_rows,
    plain,
    shape,
)

MOST_BOXES, MOST_POINTS = 24, 150
GOLDEN = 0.618034  # its multiples spread points evenly without a random generator


def markers(
    adata: AnnData,
    key: str | None = None,
    *,
    features: str | Sequence[str] | None = None,
    ax: Axes | None = None,
    save: PathLike | None = None,
    show: bool = False,
) -> Axes:
    """The best markers, or `features`, by class: samples, median, quartiles and the 5 to 95% range.

    A continuous outcome is cut into thirds, and survival into an event by the median event time or none. A large group
    shows 150 of its samples; its box uses them all.

    Returns
    -------
    The Axes that were drawn on: `ax`, or new ones. See `help(bf.pl)` for `ax`, `save` and `show`.
    """
    run = get.run(adata, key)
    names = run.markers[: max(2, min(10, MOST_BOXES // len(run.classes)))] if features is None else as_list(features)
    if not names:
        with canvas(ax, save, show) as ax:
            return blank(ax, "Markers")
    table, boxes = distributions(adata, names, key)
    groups, rows = list(table.groupby(level=0, observed=True)), np.arange(table.shape[1])
    labels = feature_labels(adata, list(table.columns))
    with canvas(ax, save, show, fitting(labels, 0.7 * len(rows) * len(groups) + len(groups) / 2)) as ax:
        height = 0.8 / len(groups)
        for position, (group, samples) in enumerate(groups):
            middle, shade = rows - 0.4 + height * (position + 0.5), colour(position)
            shown = samples.to_numpy()[:: -(-len(samples) // MOST_POINTS)]
            jitter = (np.arange(len(shown))[:, None] * GOLDEN % 1 - 0.5) * 0.7 * height
            points: Style = {"marker": shape(position), "color": shade, "linestyle": "", "markeredgewidth": 0}
            ax.plot(shown.ravel(), (middle + jitter).ravel(), **points, markersize=2.5, alpha=0.45)
            ax.plot([], [], **points, markersize=5, label=f" {plain(group, 22)} ({len(samples):,})")
            box = boxes.loc[group].reindex(table.columns)
            ax.hlines(middle, box["lowest"], box["highest"], color=shade, linewidth=0.8)
            ax.hlines(middle, box["lower"], box["upper"], color=shade, linewidth=4, zorder=3)
            ax.plot(box["median"], middle, "|", color="black", markersize=6, zorder=4)
        ax.hlines(rows[1:] - 0.5, 0, 1, color=PALE, linewidth=0.5, transform=ax.get_yaxis_transform())
        name_rows(ax, labels, fewest=2)
        title = f"Markers{first_of(len(names), len(run.markers))}" if features is None else "Features"
        label(ax, title, "Standardised value\n(in the samples that chose the markers)")
        is_wordy = max(len(str(group)) for group, _ in groups) > 12
        legend(ax, 1 if is_wordy and len(groups) < 5 else 2, drop=44, title=plain(run.settings.outcome[0]))
        return ax


def stability(
    adata: AnnData,
    key: str | None = None,
    *,
    most: int = 15,
    ax: Axes | None = None,
    save: PathLike | None = None,
    show: bool = False,
) -> Axes:
    """How often the first `most` markers were chosen: across StackFeat's seeds, and across the outer folds.

    Returns
    -------
    The Axes that were drawn on: `ax`, or new ones. See `help(bf.pl)` for `ax`, `save` and `show`.
    """
    everyone = marker_stability(adata, key)
    if everyone.columns.empty:
        raise InputError("This run has no measure of stability yet. Get one with bf.tl.evaluate(adata).")
    table = everyone.head(whole("most", most))
    bars = {"seeds": (SKY, "Selection folds (across seeds)"), "patients": (BLUE, "Chosen again (across patients)")}
    labels = feature_labels(adata, list(table.index))
    with canvas(ax, save, show, fitting(labels, len(table) + 1)) as ax:
        if table.empty:
            return blank(ax, "Stability")
        height = 0.76 / table.shape[1]
        for position, column in enumerate(table):
            middle = np.arange(len(table)) - 0.38 + height * (position + 0.5)
            ax.barh(middle, table[column], height, color=bars[column][0], label=bars[column][1])
        name_rows(ax, labels, fewest=4)
        ax.set_xticks([0, 0.25, 0.5, 0.75, 1])
        ax.set_xlim(0, 1)
        ax.xaxis.set_major_formatter(PercentFormatter(1))
        label(ax, f"Stability{first_of(len(table), len(everyone))}", "Times chosen")
        legend(ax, 1)
        return ax


def weights(
    adata: AnnData,
    key: str | None = None,
    *,
    most: int = 12,
    ax: Axes | None = None,
    save: PathLike | None = None,
    show: bool = False,
) -> Axes:
    """Weight against frequency for every feature that a StackFeat fold chose, with the cut-offs of the two top lists.

    The first `most` markers are named. Each of several classes has its own colour and cut-offs. Ties in frequency are
    broken by weight, so a feature on that line may lie outside its list.

    Returns
    -------
    The Axes that were drawn on: `ax`, or new ones. See `help(bf.pl)` for `ax`, `save` and `show`.
    """
    cuts, run = cutoffs(adata, key), get.run(adata, key)
    table = get.features(adata, key)
    table = table.assign(weight=table["weight"].abs(), target=table.get("target", run.targets[0]))
    chosen, others = table[table["selected"]], table[~table["selected"]]
    named = chosen.head(whole("most", most)).sort_values("weight", ascending=False)
    labels = feature_labels(adata, list(named.index))
    with canvas(ax, save, show, fitting(labels, len(named) + 1 + len(cuts) / 2)) as ax:
        if table.empty:
            return blank(ax, "Weight and frequency", "No fold chose any feature.")
        ax.plot(others["frequency"], others["weight"], ".", color=PALE, label="Not selected")
        for position, (target, cut) in enumerate(cuts.iterrows()):
            own, is_alone = chosen[chosen["target"] == target], len(run.targets) == 1
            name = "Marker" if is_alone else f" {plain(target, 16)}"
            ax.plot(own["frequency"], own["weight"], shape(position), color=colour(position), label=name, zorder=3)
            line: Style = {"color": RED if is_alone else colour(position), "linestyle": "--", "linewidth": 0.8}
            ax.axhline(cut["weight"], **line)
            ax.axvline(cut["frequency"], **line)
        ax.plot([], [], "--", color=RED if len(run.targets) == 1 else GREY, linewidth=0.8, label="Cut-offs")
        name_points(ax, labels, named["frequency"], named["weight"])
        ax.set_xticks([0, 0.5, 1])
        ax.set_xlim(0, 1.04)
        ax.set_ylim(bottom=0)
        ax.xaxis.set_major_formatter(PercentFormatter(1))
        label(ax, "Weight and frequency", "Folds that chose the feature", "Absolute mean weight")
        legend(ax)
        return ax
