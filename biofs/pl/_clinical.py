"""The decision curve, subgroups and the learning curve."""

from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from biofs import get
from biofs.base.files import PathLike
from biofs.pl._canvas import BLACK, BLUE, RED, REFERENCE, WIDTH, canvas, capital, label, legend, name_rows, plain


def decision_curve(
    adata: AnnData,
    key: str | None = None,
    *,
    prevalence: float | None = None,
    ax: Axes | None = None,
    save: PathLike | None = None,
    show: bool = False,
) -> Axes:
    """The held-out net benefit of acting on the panel, against that of treating everybody or nobody.

    Returns
    -------
    The Axes that were drawn on: `ax`, or new ones. See `help(bf.pl)` for `ax`, `save` and `show`.
    """
    table = get.decision_curve(adata, key, prevalence=prevalence)
    most = table.attrs["prevalence"]
    with canvas(ax, save, show) as ax:
        ax.fill_between(table.index, table["net_benefit_low"], table["net_benefit_high"], color=BLUE, alpha=0.15, lw=0)
        ax.plot(table.index, table["net_benefit"], color=BLUE, label="Panel, 95% interval")
        ax.plot(table.index, table["treat_all"], "--", color=RED, label="Treat all")
        ax.axhline(0, color=BLACK, linewidth=0.8, label="Treat none")
        ax.set_xlim(0, table.index[-1])
        ax.set_ylim(-0.25 * most, 1.05 * most)
        ax.xaxis.set_major_formatter(PercentFormatter(1))
        title = f"Held-out decision curve\n(prevalence {100 * most:.3g}%)"
        label(ax, title, "Risk from which one would treat", "Net benefit")
        legend(ax)
        return ax


def subgroups(
    adata: AnnData,
    column: str,
    key: str | None = None,
    *,
    ax: Axes | None = None,
    save: PathLike | None = None,
    show: bool = False,
) -> Axes:
    """The held-out score and its interval in each subgroup of a column of `obs`.

    Returns
    -------
    The Axes that were drawn on: `ax`, or new ones. See `help(bf.pl)` for `ax`, `save` and `show`.
    """
    table, kind = get.subgroups(adata, column, key), get.run(adata, key).kind
    with canvas(ax, save, show, (WIDTH, 1.7 + 0.25 * len(table))) as ax:
        ax.hlines(range(len(table)), table["score_low"], table["score_high"], color=BLUE)
        ax.plot(table["score"], range(len(table)), "o", color=BLUE)
        ax.axvline(get.performance(adata, key)["score"], color=RED, linestyle="--", linewidth=0.8, label="Everybody")
        ax.axvline(kind.chance, **REFERENCE, label="Chance")
        name_rows(ax, [f"{plain(name, 18)} ({count:,})" for name, count in table["n_patients"].items()])
        test = "".join(f", p = {each:.2g}" for each in table["p_value"].dropna()[:1])
        label(ax, f"By {plain(column, 18)}{test}", f"Held-out {kind.metric_label}, 95% interval")
        legend(ax)
        return ax


def learning_curve(
    adata: AnnData, key: str | None = None, *, ax: Axes | None = None, save: PathLike | None = None, show: bool = False
) -> Axes:
    """The held-out score and the stability by the number of training patients.

    Returns
    -------
    The Axes that were drawn on: `ax`, or new ones. See `help(bf.pl)` for `ax`, `save` and `show`.
    """
    table, kind = get.learning_curve(adata, key), get.run(adata, key).kind
    sizes = table["n_patients"]
    with canvas(ax, save, show) as ax:
        for name, text, shade, line in (
            ("score", kind.metric_label, BLUE, "o-"),
            ("stability", "stability", RED, "s--"),
        ):
            ax.fill_between(sizes, table[f"{name}_low"], table[f"{name}_high"], color=shade, alpha=0.15, lw=0)
            ax.plot(sizes, table[name], line, color=shade, label=capital(text))
        ax.axhline(kind.chance, **REFERENCE, label="Chance")
        ax.set_xticks(sizes)
        ax.set_ylim(top=1.02)
        label(ax, "Learning curve", "Training patients", "Held out, with 95% intervals")
        legend(ax, 3)
        return ax
