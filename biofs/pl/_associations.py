"""Every feature's own association with the outcome."""

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes

from biofs import get
from biofs.base.files import PathLike
from biofs.base.options import whole
from biofs.get._associations import LEVEL, volcano_axis
from biofs.pl._canvas import (
    PALE,
    RED,
    SKY,
    Style,
    blank,
    canvas,
    capital,
    feature_labels,
    fitting,
    label,
    legend,
    name_points,
    plain,
)

CELLS = 300  # of points that share a cell of a grid this fine, one is drawn


def volcano(
    adata: AnnData,
    key: str | None = None,
    *,
    most: int = 10,
    ax: Axes | None = None,
    save: PathLike | None = None,
    show: bool = False,
) -> Axes:
    """Every feature's p-value against its log fold change (or its effect, without classes), with the panel marked.

    The first `most` markers are named.

    Returns
    -------
    The Axes that were drawn on: `ax`, or new ones. See `help(bf.pl)` for `ax`, `save` and `show`.
    """
    run, table = get.run(adata, key), get.associations(adata, key).dropna(subset="p_value")
    column, name = volcano_axis(table, run.kind.effect_label)
    table = table.assign(x=table[column], y=-np.log10(table["p_value"].clip(lower=1e-300))).dropna(subset="x")
    named = table[table.index.isin(run.markers[: whole("most", most, 0)])]
    labels = feature_labels(adata, list(named.index))
    with canvas(ax, save, show, fitting(labels, len(named) + 1)) as ax:
        if table.empty:
            return blank(ax, "Each feature on its own", "No feature could be tested.")
        others, chosen = table[~table["selected"]], table[table["selected"]]
        others = others[~(others[["x", "y"]] / table[["x", "y"]].abs().max() * CELLS).round().duplicated()]
        dots: Style = {"markersize": 2.5, "markeredgewidth": 0, "rasterized": True}
        for passes, shade, text in ((False, PALE, f"q ≥ {LEVEL:g}"), (True, SKY, f"q < {LEVEL:g}")):
            some = others[(others["q_value"] < LEVEL) == passes]
            ax.plot(some["x"], some["y"], "o", color=shade, **dots)
            ax.plot([], [], "o", color=shade, label=text)
        ax.plot(chosen["x"], chosen["y"], "D", color=RED, markersize=3.5, label="Marker", zorder=3)
        name_points(ax, labels, named["x"], named["y"])
        ax.set_ylim(bottom=0)
        ax.locator_params(nbins=5)
        side = f"{plain(run.targets[0], 20)} against {plain(run.classes[0], 20)}" if run.kind.has_threshold else ""
        side = "the most different class against the rest" if len(run.targets) > 1 else side
        label(ax, "Each feature on its own", f"{capital(name)}\n{side}".strip(), "−log₁₀ p")
        legend(ax, 3, drop=44 if side else 33)
        return ax
