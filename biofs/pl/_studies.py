"""Forest plots: each study's score, and each marker's effect in each study."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes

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
    blank,
    canvas,
    capital,
    colour,
    feature_labels,
    first_of,
    fitting,
    label,
    legend,
    name_rows,
    plain,
    shape,
)
from biofs.study import same_data


def forest(ax: Axes, table: pd.DataFrame, summary: tuple[float, float, float] | None, name: str = "Summary") -> None:
    """A row per entry of `table` (`score`, `score_low`, `score_high`), and a diamond for the summary's interval."""
    rows, names = np.arange(len(table)), [plain(each) for each in table.index]
    ax.hlines(rows, table["score_low"], table["score_high"], color=BLUE)
    ax.plot(table["score"], rows, "s", color=BLUE, markersize=5, label="Score, 95% interval")
    if summary:
        _diamond(ax, len(table), summary)
    name_rows(ax, [*names, *[name] * bool(summary)], fewest=3)


def _diamond(ax: Axes, row: float, figure: Sequence[float], height: float = 0.25) -> None:
    middle, low, high = figure
    ax.fill([low, middle, high, middle], [row, row - height, row, row + height], color=BLACK, linewidth=0, zorder=3)


def studies(
    adata: AnnData, key: str | None = None, *, ax: Axes | None = None, save: PathLike | None = None, show: bool = False
) -> Axes:
    """Each study's score when it is left out, beside its own cross-validated score; their mean; a new study's range.

    Returns
    -------
    The Axes that were drawn on: `ax`, or new ones. See `help(bf.pl)` for `ax`, `save` and `show`.
    """
    table, figures, kind = get.studies(adata, key), get.performance(adata, key), get.run(adata, key).kind
    table.index = [f"{plain(name, 20)} ({n:,})" for name, n in table["n_samples"].items()]
    with canvas(ax, save, show, fitting(list(table.index), 1.5 * len(table) + 3)) as ax:
        forest(ax, table, (figures["score"], figures["score_low"], figures["score_high"]), "Mean")
        ax.plot(table["within_score"], range(len(table)), "o", color=RED, mfc="white", label="Within that study alone")
        ends = [max(figures["new_study_low"], min(-1, table["score_low"].min())), figures["new_study_high"]]
        ax.plot(ends, [len(table)] * 2, color=PALE, linewidth=5, solid_capstyle="butt", label="Range in a new study")
        ax.axvline(kind.chance, **REFERENCE, label="Chance")
        label(ax, "Each study left out", capital(kind.metric_label))
        legend(ax)
        return ax


@same_data()
def study_effects(
    adata: AnnData,
    key: str | None = None,
    *,
    most: int = 10,
    ax: Axes | None = None,
    save: PathLike | None = None,
    show: bool = False,
) -> Axes:
    """The first `most` markers' effects in each study, with the pooled effect and its heterogeneity (I²).

    Returns
    -------
    The Axes that were drawn on: `ax`, or new ones. See `help(bf.pl)` for `ax`, `save` and `show`.
    """
    everyone, each = get.pooled_effects(adata, key), get.study_effects(adata, key)
    pooled, names = everyone.head(whole("most", most)), list(each["study"].unique())
    labels = [
        f"{text}\nI² {i2:.0%}" for text, i2 in zip(feature_labels(adata, list(pooled.index)), pooled["i2"], strict=True)
    ]
    with canvas(
        ax,
        save,
        show,
        fitting(
            feature_labels(adata, list(pooled.index)), len(pooled) * max(2.2, 0.45 * (len(names) + 2)) + len(names) / 2
        ),
    ) as ax:
        if pooled.empty:
            return blank(ax, "Effects by study")
        rows, step = np.arange(len(pooled)), 0.85 / (len(names) + 1)
        for at, name in enumerate(names):
            part, y = each[each["study"] == name].head(len(pooled)), rows - 0.425 + step * (at + 0.5)
            ax.hlines(y, part["effect_low"], part["effect_high"], color=colour(at), linewidth=0.8)
            ax.plot(part["effect"], y, shape(at), color=colour(at), markersize=3, label=f" {plain(name, 20)}")
        for row, ends in enumerate(pooled[["effect", "effect_low", "effect_high"]].to_numpy().tolist()):
            _diamond(ax, row + 0.425 - step / 2, ends, step / 1.6)
        ax.plot([], [], "D", color=BLACK, label="Pooled")
        ax.hlines(rows[1:] - 0.5, 0, 1, color=PALE, linewidth=0.5, transform=ax.get_yaxis_transform())
        ax.axvline(0, color=GREY, linewidth=0.8)
        name_rows(ax, labels, fewest=2)
        effect = f"{capital(get.run(adata, key).kind.effect_label)}, 95% interval"
        label(ax, f"Effects by study{first_of(len(pooled), len(everyone))}", effect)
        legend(ax)
        return ax
