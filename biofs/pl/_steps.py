"""How a selection went: StackFeat's iterations, HCVR's thresholds, and the curve that sized a panel."""

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from biofs import get
from biofs.base.files import PathLike
from biofs.base.options import whole
from biofs.pl._canvas import (
    BLACK,
    BLUE,
    GREY,
    PALE,
    RED,
    REFERENCE,
    Style,
    blank,
    canvas,
    capital,
    feature_labels,
    first_of,
    fitting,
    label,
    legend,
    name_rows,
    plain,
)

CELL = 0.45 * np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])


def survival(
    adata: AnnData,
    key: str | None = None,
    *,
    most: int = 20,
    ax: Axes | None = None,
    save: PathLike | None = None,
    show: bool = False,
) -> Axes:
    """Which features were in StackFeat's panel at each iteration: up to `most`, the final markers first.

    Returns
    -------
    The Axes that were drawn on: `ax`, or new ones. See `help(bf.pl)` for `ax`, `save` and `show`.
    """
    everyone, markers = get.survival(adata, key), get.run(adata, key).markers
    table = everyone.head(whole("most", most))
    names = feature_labels(adata, list(table.index))
    with canvas(ax, save, show, fitting(names, len(table))) as ax:
        if table.empty:
            return blank(ax, "Feature survival", "No feature was ever in the panel.")
        is_marker = table.index.isin(markers)[:, None]
        for rows, shade, name in ((is_marker, BLUE, "Final marker"), (~is_marker, PALE, "Later dropped")):
            row, column = (table.to_numpy() & rows).nonzero()
            if len(row):
                cells = list(np.c_[column + 1, row][:, None] + CELL)
                ax.add_collection(PolyCollection(cells, facecolor=shade, linewidth=0, label=name))
        name_rows(ax, names, fewest=4)
        _by_iteration(ax, table.columns, f"Feature survival{first_of(len(table), len(everyone))}", "")
        legend(ax)
        return ax


def feature_count(
    adata: AnnData, key: str | None = None, *, ax: Axes | None = None, save: PathLike | None = None, show: bool = False
) -> Axes:
    """The size of StackFeat's panel at each iteration, beside `m` and what one fold's elastic net chose.

    Returns
    -------
    The Axes that were drawn on: `ax`, or new ones. See `help(bf.pl)` for `ax`, `save` and `show`.
    """
    table = get.iterations(adata, key)
    each = ", per class" if len(get.run(adata, key).targets) > 1 else ""
    with canvas(ax, save, show) as ax:
        ax.plot(table["features_per_fold"], "^:", color=GREY, label=f"Mean per fold{each}")
        ax.plot(table["m"], "s--", color=RED, fillstyle="none", markersize=5, label=f"Top lists (m){each}")
        ax.plot(table["n_markers"], "o-", color=BLUE, markersize=3, label="Panel")
        top = 1.05 * max(1, ax.get_ylim()[1])
        ax.set_ylim(-0.03 * top, top)
        ax.yaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
        _by_iteration(ax, table.index, "Feature count", "Features")
        legend(ax, 2 if each else 3)
        return ax


def selection_score(
    adata: AnnData, key: str | None = None, *, ax: Axes | None = None, save: PathLike | None = None, show: bool = False
) -> Axes:
    """The score that StackFeat tracks, which is optimistic, beside the held-out score if the run has one.

    Returns
    -------
    The Axes that were drawn on: `ax`, or new ones. See `help(bf.pl)` for `ax`, `save` and `show`.
    """
    table, run = get.iterations(adata, key), get.run(adata, key)
    metric = run.kind.metric_label
    with canvas(ax, save, show) as ax:
        ax.plot(table["selection_score"], "o-", color=RED, label="Selection (optimistic)")
        if run.evaluation:
            figures = get.performance(adata, key)
            ax.axhline(figures["score"], color=BLUE, linestyle="--", label="Held-out, 95% interval")
            ax.axhspan(figures["score_low"], figures["score_high"], color=BLUE, alpha=0.12, linewidth=0)
        ax.axhline(run.kind.chance, **REFERENCE, label="Chance")
        ax.set_ylim(top=1.02)
        _by_iteration(ax, table.index, f"Selection {metric} (optimistic)", capital(metric))
        legend(ax)
        return ax


def convergence(
    adata: AnnData, key: str | None = None, *, ax: Axes | None = None, save: PathLike | None = None, show: bool = False
) -> Axes:
    """The change in the selection score against the tolerance, and where each stop rule first held.

    Returns
    -------
    The Axes that were drawn on: `ax`, or new ones. See `help(bf.pl)` for `ax`, `save` and `show`.
    """
    table, run = get.iterations(adata, key), get.run(adata, key)
    with canvas(ax, save, show) as ax:
        ax.plot(table["change"], "o-", color=BLUE, clip_on=False)
        ax.axhline(run.params["tol"], color=RED, linestyle="--", linewidth=1, label=f"Tolerance, {run.params['tol']:g}")
        rules = {"paper_rule": ("Twice below it", REFERENCE)}
        if run.params["stop"] == "panel":
            rules["converged"] = ("Panel settled too", REFERENCE | {"color": BLACK, "linestyle": "-."})
        for column, (name, style) in rules.items():
            if table[column].any():
                ax.axvline(table[column].idxmax(), **style, label=name)
        ax.set_ylim(0, max(ax.get_ylim()[1], 1.2 * run.params["tol"]))
        title = "Convergence" if table["converged"].any() else "Convergence (not reached)"
        _by_iteration(ax, table.index, title, f"Change in selection {run.kind.metric_label}")
        legend(ax)
        return ax


def size_curve(
    adata: AnnData, key: str | None = None, *, ax: Axes | None = None, save: PathLike | None = None, show: bool = False
) -> Axes:
    """The score of each panel size in the method's own folds, with the size used and, for StackFeat, the paper's.

    Returns
    -------
    The Axes that were drawn on: `ax`, or new ones. See `help(bf.pl)` for `ax`, `save` and `show`.
    """
    table, run = get.size_curve(adata, key), get.run(adata, key)
    with canvas(ax, save, show) as ax:
        if table.empty:
            return blank(ax, "Choosing the size", "No feature was ever chosen.")
        score, error = table["correlation"], table["se"]
        ax.plot(score, "o-", color=BLUE, markersize=3, label="Score ± 1 SE")
        ax.fill_between(table.index, score - error, score + error, color=BLUE, alpha=0.15, linewidth=0)
        ax.axvline(run.facts["size"], color=RED, linewidth=1, label=f"Used: {run.facts['size']}")
        if (paper := run.facts.get("paper_size")) is not None:
            ax.axvline(paper, color=BLACK, linestyle=":", linewidth=1.2, label=f"Paper's: {paper}")
        ax.xaxis.set_major_locator(MaxNLocator(7, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
        label(ax, "Choosing the size", "Markers", "Inner-fold correlation (optimistic)")
        legend(ax, 3)
        return ax


def threshold(
    adata: AnnData, key: str | None = None, *, ax: Axes | None = None, save: PathLike | None = None, show: bool = False
) -> Axes:
    """How many features HCVR keeps at each threshold and, where it tuned the threshold, the optimistic score.

    Returns
    -------
    The Axes that were drawn on: `ax`, or new ones. See `help(bf.pl)` for `ax`, `save` and `show`.
    """
    table, facts = get.sweep(adata, key), get.run(adata, key).facts
    is_tuned = "cv_score" in table and table["cv_score"].notna().any()
    counted: Style = {"color": GREY, "marker": "s", "markersize": 3, "linestyle": "--", "linewidth": 1}
    with canvas(ax, save, show) as ax:
        counts = ax.twinx() if is_tuned else ax
        counts.plot(table["n_features"], **counted, label="Features kept", clip_on=False)
        counts.set_yscale("symlog", linthresh=1, linscale=0.3)
        counts.set_ylim(0, 1.3 * max(2, table["n_features"].max()))
        steps = (1, 2, 5) if table["n_features"].max() < 1000 else (1,)
        ticks = LogLocator(subs=steps, numticks=20).tick_values(1, counts.get_ylim()[1])
        ticks = [0, *(tick for tick in ticks if 1 <= tick <= counts.get_ylim()[1])]
        counts.set_yticks(ticks, [f"{tick:,.0f}" for tick in ticks])
        counts.yaxis.set_minor_locator(NullLocator())
        label(ax, "HCVR's threshold", "Correlation threshold")
        counts.set_ylabel("Features kept")
        if is_tuned:
            score, error = table["cv_score"], table["cv_se"]
            counts.spines["right"].set_visible(True)
            ax.plot(score, "o-", color=BLUE, markersize=3, label="Score ± 1 SE")
            ax.fill_between(table.index, score - error, score + error, color=BLUE, alpha=0.15, linewidth=0)
            ax.plot([], [], **counted, label="Features kept")  # for the legend, which the twin does not share
            ax.set_ylabel(f"Tuning {plain(facts['score'])} (optimistic)")
        ax.axvline(facts["threshold"], color=RED, linewidth=1, label=f"Used: {facts['threshold']:g}")
        legend(ax, 3)
        return ax


def _by_iteration(ax: Axes, numbers: pd.Index, title: str, y: str) -> None:
    ax.set_xlim(0.5, len(numbers) + 0.5)
    ax.xaxis.set_major_locator(MaxNLocator(7, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    label(ax, title, "Iteration", y)
