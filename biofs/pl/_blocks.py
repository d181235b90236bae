"""What each assay of a run adds."""

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes

from biofs import get
from biofs.base.errors import InputError
from biofs.base.files import PathLike
from biofs.pl._canvas import RED, REFERENCE, canvas, fitting, label, legend, plain
from biofs.pl._studies import forest


def blocks(
    adata: AnnData, key: str | None = None, *, ax: Axes | None = None, save: PathLike | None = None, show: bool = False
) -> Axes:
    """Each block's held-out score alone and that of the others without it, beside the score of all together.

    Returns
    -------
    The Axes that were drawn on: `ax`, or new ones. See `help(bf.pl)` for `ax`, `save` and `show`.
    """
    table, figures, kind = get.blocks(adata, key).dropna(), get.performance(adata, key), get.run(adata, key).kind
    if table.empty:
        raise InputError("This evaluation did not score the blocks one by one. Evaluate again, without by_block=False.")
    table.index = [f"{plain(name, 16)} ({count:,})" for name, count in table["n_markers"].items()]
    with canvas(ax, save, show, fitting(list(table.index), 1.5 * len(table) + 3)) as ax:
        forest(ax, table, (figures["score"], figures["score_low"], figures["score_high"]), "All together")
        ax.lines[-1].set_label("Alone, 95% interval")
        without = figures["score"] - table["loss"]
        ax.plot(without, np.arange(len(table)) + 0.2, "o", color=RED, mfc="white", label="The others without it")
        ax.axvline(kind.chance, **REFERENCE, label="Chance")
        label(ax, "Each block (and its markers)", f"Held-out {kind.metric_label}")
        legend(ax)
        return ax
