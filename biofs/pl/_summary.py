"""A run on one page."""

import textwrap

from anndata import AnnData
from matplotlib.figure import Figure

from biofs import get, pl
from biofs.base.files import PathLike
from biofs.pl._canvas import TEXT, WIDTH, plain, sheet
from biofs.record.types import Run

PANEL_HEIGHT = 4.0


def summary(adata: AnnData, key: str | None = None, *, save: PathLike | None = None, show: bool = False) -> Figure:
    """Up to four panels under the verdict's headline.

    For StackFeat they are those of its paper: feature survival, feature count, selection score and stability. Other
    methods show HCVR's threshold or else the score by panel size, the markers, the held-out result and stability, as
    far as the run has them.

    Returns
    -------
    The Figure. See `help(bf.pl)` for `save` and `show`.
    """
    run = get.run(adata, key)
    panels = _panels(run)
    height = PANEL_HEIGHT + (0.2 * max(0, len(run.classes) - 6) if "markers" in panels else 0)
    columns, rows = min(2, len(panels)), (len(panels) + 1) // 2
    with sheet(((WIDTH + 0.4) * columns, height * rows + 0.3), save, show) as figure:
        # Subfigures, so that long names beside one panel do not squeeze the one above it.
        parts = figure.subfigures(rows, columns, squeeze=False).flat
        for letter, name, part in zip("abcd", panels, parts, strict=False):
            getattr(pl, name)(adata, key, ax=part.add_subplot(), **({"most": 15} if name == "survival" else {}))
            if len(panels) > 1:
                part.text(0.01, 0.99, letter, va="top", weight="bold", size=TEXT + 3)
        lines = textwrap.wrap(get.verdict(adata, key)[0], 58 * columns)
        figure.suptitle("\n".join(plain(line, len(line)) for line in lines), size=TEXT + 2)
        return figure


def _panels(run: Run) -> list[str]:
    own = run.account.summary_figures() or ("sizes",) * bool(run.evaluation)
    return [*own, "markers", *run.curves[:1], *["stability"] * bool(run.evaluation)][:4]
