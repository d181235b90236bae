"""The held-out score against panel size, the covariates alone, chance and other methods."""

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, NullLocator

from biofs import get
from biofs.base.errors import InputError
from biofs.base.files import PathLike
from biofs.get import interval
from biofs.pl._canvas import BLUE, GREY, PALE, RED, REFERENCE, blank, canvas, label, legend, name_rows, plain
from biofs.record.store import read_comparison

COLUMN_POINTS = 50


def sizes(
    adata: AnnData, key: str | None = None, *, ax: Axes | None = None, save: PathLike | None = None, show: bool = False
) -> Axes:
    """The held-out score by panel size, and that of the method's own panels at their mean size.

    Returns
    -------
    The Axes that were drawn on: `ax`, or new ones. See `help(bf.pl)` for `ax`, `save` and `show`.
    """
    table, figures, kind = get.sizes(adata, key), get.performance(adata, key), get.run(adata, key).kind
    with canvas(ax, save, show) as ax:
        if table.empty:
            return blank(ax, "Score by panel size", "Some outer folds chose no feature at all.")
        ax.plot(table["score"], "o-", color=BLUE, label="Fixed size, 95% interval")
        if len(table) > 1:
            ax.fill_between(table.index, table["score_low"], table["score_high"], color=BLUE, alpha=0.15, linewidth=0)
        else:
            ax.vlines(table.index, table["score_low"], table["score_high"], color=BLUE)
        own, ticks = figures["n_markers"], list(table.index)
        if own:
            ax.vlines(own, figures["score_low"], figures["score_high"], color=RED, linewidth=1)
            ax.plot(own, figures["score"], "D", color=RED, markersize=5, label=f"As run (mean {own:,.1f})")
            ticks += [round(own)] if own > 1.5 * ticks[-1] else []
        if "covariates_score" in figures:
            ax.axhline(figures["covariates_score"], color=GREY, linestyle="--", linewidth=1, label="Covariates alone")
        ax.axhline(kind.chance, **REFERENCE, label="Chance")
        ax.set_xscale("log")
        ax.xaxis.set_minor_locator(NullLocator())
        ticks = ticks[::2] if own > 100 and len(ticks) % 2 else ticks
        ax.set_xticks(ticks, map(str, ticks))
        ax.set_ylim(top=1.02)
        label(ax, "Score by panel size", "Markers", f"Held-out {kind.metric_label}")
        legend(ax)
        return ax


def gain(
    adata: AnnData, key: str | None = None, *, ax: Axes | None = None, save: PathLike | None = None, show: bool = False
) -> Axes:
    """The held-out score of the covariates alone and with the markers, and the gain between them.

    Returns
    -------
    The Axes that were drawn on: `ax`, or new ones. See `help(bf.pl)` for `ax`, `save` and `show`.
    """
    figures, kind = get.performance(adata, key), get.run(adata, key).kind
    if "gain" not in figures:
        raise InputError("This run has no covariates to gain over. Select with covariates= (--covariates).")
    with canvas(ax, save, show) as ax:
        for place, (name, shade) in enumerate({"covariates_score": GREY, "score": BLUE}.items()):
            ax.vlines(place, figures[f"{name}_low"], figures[f"{name}_high"], color=shade)
            ax.plot(place, figures[name], "o", color=shade, markersize=6)
            ax.text(place + 0.06, figures[name], f"{figures[name]:.2f}", va="center")
        ax.axhline(kind.chance, **REFERENCE, label="Chance")
        ax.set_xticks([0, 1], ["Covariates alone", "With the markers"])
        ax.set_xlim(-0.5, 1.5)
        ax.set_ylim(top=1.02)
        title = "The markers add " + interval(figures, "gain", "+").replace(" (", "\n(")
        label(ax, title, y=f"Held-out {kind.metric_label}, 95% interval")
        legend(ax, drop=18)
        return ax


def permutations(
    adata: AnnData, key: str | None = None, *, ax: Axes | None = None, save: PathLike | None = None, show: bool = False
) -> Axes:
    """The held-out scores under shuffled outcomes, and the real one.

    Returns
    -------
    The Axes that were drawn on: `ax`, or new ones. See `help(bf.pl)` for `ax`, `save` and `show`.
    """
    scores, figures = get.null_scores(adata, key), get.performance(adata, key)
    if scores.empty:
        raise InputError("This run has no permutation test. Ask for one with permutations= (--permutations).")
    with canvas(ax, save, show) as ax:
        ax.hist(scores.dropna(), bins="sqrt", color=PALE, edgecolor="white", label=f"{len(scores):,} shuffled outcomes")
        ax.axvline(figures["score"], color=RED, label=f"Real outcome: {figures['score']:.2f}")
        ax.yaxis.set_major_locator(MaxNLocator(5, integer=True))
        ax.locator_params(axis="x", nbins=6)
        metric = get.run(adata, key).kind.metric_label
        label(ax, f"Permutation test: p = {figures['p_value']:.2g}", f"Held-out {metric}", "Shuffles")
        legend(ax)
        return ax


def comparison(
    adata: AnnData, key: str = "compare", *, ax: Axes | None = None, save: PathLike | None = None, show: bool = False
) -> Axes:
    """The scores of `tl.compare` or `tl.compare_panels`, with their intervals and each fold's score.

    Beside each row stand its size, its stability and the Holm-adjusted p-value against the first row of its model.
    A panel that was chosen with the samples that score it is marked as optimistic.

    Returns
    -------
    The Axes that were drawn on: `ax`, or new ones. See `help(bf.pl)` for `ax`, `save` and `show`.
    """
    key = "compare_panels" if key == "compare" and key not in adata.uns and "compare_panels" in adata.uns else key
    table, folds = get.comparison(adata, key), get.comparison(adata, key, by_fold=True)
    kind, rows = read_comparison(adata, key).kind, np.arange(len(table))
    optimistic = np.asarray(table.get("optimistic", np.zeros(len(table))), dtype=bool)
    names = [plain(name) for name in table.index]
    if table["model"].nunique() > 1:
        names = [f"{name}, {plain(model, 16)}" for name, model in zip(names, table["model"], strict=True)]
    names = [f"{name}\n(optimistic)" if flag else name for name, flag in zip(names, optimistic, strict=True)]
    width = 6.4 + 0.06 * max(0, max(len(line) for name in names for line in name.splitlines()) - 12)
    with canvas(ax, save, show, (width, 1.4 + 0.34 * len(table))) as ax:
        # The folds of each row follow each other, in the rows' order.
        fold_rows = rows.repeat(len(folds) // len(table))
        ax.plot(folds["score"], fold_rows + 0.22, "|", color=PALE, markersize=4, label="One fold")
        for flag, shade, marker, name in ((False, BLUE, "o", "Mean, 95% interval"), (True, RED, "D", "Optimistic")):
            if (part := optimistic == flag).any():
                ax.hlines(rows[part], table["score_low"][part], table["score_high"][part], color=shade)
                face = "white" if flag else shade
                ax.plot(table["score"][part], rows[part], marker, color=shade, mfc=face, markersize=5, label=name)
        ax.axvline(kind.chance, **REFERENCE, label="Chance")
        name_rows(ax, names)
        _columns(ax, table)
        ax.locator_params(axis="x", nbins=6)
        scored = "Cross-validated" if optimistic.any() else "Held-out"
        label(ax, f"{table.index.name.capitalize()}s on the same folds", f"{scored} {kind.metric_label}")
        legend(ax, 2 if optimistic.any() else 3)
        return ax


def _columns(ax: Axes, table: pd.DataFrame) -> None:
    def written(column: str, form: str) -> list[str]:
        return ["–" if np.isnan(value) else f"{value:{form}}" for value in table[column]]

    columns = {
        "Score": written("score", ".3f"),
        "Markers": [t.removesuffix(".0") for t in written("n_markers", ",.1f")],
    }
    if table.index.name == "method":  # a given panel is the same in every fold
        columns["Stability"] = written("stability", ".2f")
    columns["p (Holm)"] = ["<0.001" if text == "0.000" else text for text in written("p_adjusted", ".3f")]
    for position, (heading, texts) in enumerate(columns.items(), 1):
        right = COLUMN_POINTS * position - 12
        ax.annotate(heading, (1, 1), (right, 6), "axes fraction", "offset points", ha="right", weight="bold")
        for row, text in enumerate(texts):
            ax.annotate(text, (1, row), (right, 0), ("axes fraction", "data"), "offset points", ha="right", va="center")
