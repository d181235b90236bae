"""How many markers are worth having, and which features could stand in for them."""

from functools import partial

import pandas as pd
from textual.app import ComposeResult
from textual.containers import Horizontal

from biofs import get
from biofs.get._record import identities
from biofs.tui.text import ACCENT, GOOD, MUTED, WARN, Piece
from biofs.tui.widgets.chart import Chart, Series
from biofs.tui.widgets.performance import invitation_to_evaluate
from biofs.tui.widgets.table import Column, Row, Table, figure, words
from biofs.tui.widgets.view import View, named, names, records, score_columns

LEAST_CORRELATION = 0.7


class Sizes(View):
    LABEL = "Alternatives"

    def compose(self) -> ComposeResult:
        with Horizontal(id="by-size"):
            yield invitation_to_evaluate("The score at each panel size comes from the evaluation.")
            yield Table("size-scores", "pane found")
            yield Chart("size-curve", "found")
        yield Table("substitutes")

    def load(self) -> None:
        run = self.run
        self.set_class(run.record.evaluation is None, "lacking")
        if run.record.evaluation:
            self._sizes()
        self.query_one("#substitutes", Table).show("Substitutes", [], [], "Reading the matrix…")
        self.fetch(partial(get.substitutes, run.adata, run.key, least=LEAST_CORRELATION), self._substitutes, "twins")

    def _sizes(self) -> None:
        run, label = self.run, self.run.record.kind.metric_label
        sizes, own = get.sizes(run.adata, run.key), get.performance(run.adata, run.key)
        columns = [
            figure("size", "size", "d"),
            *score_columns(label, sizes, run.record.kind.chance),
            figure("gain", "gain", "+z.2f", 5),
            Column("", _against_own, 6, 14),
        ]
        table = self.query_one("#size-scores", Table)
        table.show("Held-out score by panel size", records(sizes), columns, "The outer folds chose no markers.")
        table.border_subtitle = f"gain over this run's {own['score']:.2f}"
        # Sizes grow geometrically, so each gets an equal step.
        steps, every = range(len(sizes)), 1 if self.app.size.width >= 130 or len(sizes) <= 8 else 2
        series = [Series(steps, sizes[name], style=MUTED) for name in ("score_low", "score_high")]
        series += [Series(steps, sizes["score"]), Series(steps, sizes["score"], "●", ACCENT)]
        ticks = {float(at): str(size) for at, size in enumerate(sizes.index) if at % every == 0}
        self.query_one(Chart).show(f"{label} by size", series, x_names=ticks)

    def _substitutes(self, table: pd.DataFrame) -> None:
        run = self.run
        table = table.assign(marker=list(map(named, identities(run.adata, table["marker"]))))
        rows = records(table.rename(columns={"substitute": "feature"}))
        columns = [
            words("marker", "marker", rows, 10),
            names("substitute", rows),
            figure("r", "correlation", "+.2f", 5),
            figure(f"{run.record.kind.metric_label} lost\nby the swap", "swap_cost", "+.3f"),
        ]
        if run.record.evaluation:
            columns += [
                figure("chosen again:\nthe marker", "outer_frequency", ".0%"),
                figure("it or\na twin", "with_twins", ".0%"),
            ]
        empty = f"No feature outside the panel correlates with a marker at {LEAST_CORRELATION:g} or more."
        self.query_one("#substitutes", Table).show(
            "Substitutes: features that could replace a marker",
            rows,
            columns,
            empty if run.record.markers else "The panel is empty.",
        )


def _against_own(row: Row, width: int) -> Piece:
    word, style = ("better", GOOD) if row["gain_low"] > 0 else ("worse", WARN) if row["gain_high"] < 0 else ("", "")
    return f"clearly {word}" if word and width >= 14 else word, style
