"""Methods, or panels, side by side."""

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes

from biofs import get
from biofs.base.files import PathLike
from biofs.pl._canvas import BLUE, PALE, RED, REFERENCE, canvas, label, legend, name_rows, plain
from biofs.record import read_comparison

COLUMN_POINTS = 50


def comparison(
    adata: AnnData, key: str = "compare", *, ax: Axes | None = None, save: PathLike | None = None, show: bool = False
) -> Axes:
    """The scores of `tl.compare` or `tl.compare_panels`, with their intervals and each fold's score.

    Beside each row stand its size, its stability and the Holm-adjusted p-value against the first row of its model.
    A panel that was chosen with the samples that score it is marked as optimistic.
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
