"""One feature: why it is in or out, its history, its values, its annotation and its neighbours."""

from functools import partial

import numpy as np
import pandas as pd
from textual import on
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.widgets import Static

from biofs import get
from biofs.get._record import identities
from biofs.tui.runs import Snapshot
from biofs.tui.text import ACCENT, GOOD, MAIN, MUTED, bar, counted, line, lines
from biofs.tui.widgets.chart import Chart, Series
from biofs.tui.widgets.table import Column, Row, Table, figure
from biofs.tui.widgets.view import View, named, names, records

RUNNERS_UP, NEIGHBOURS, FEW_SAMPLES = 20, 15, 200
GOLDEN = 0.618033988749895  # its multiples spread evenly, so the jitter needs no random numbers


class Marker(View):
    LABEL, FOLLOWS_STEPS = "Marker", True
    feature: str | None = None

    def compose(self) -> ComposeResult:
        yield Table("features", "pane leading")
        with VerticalScroll(id="detail"):
            with Vertical(id="figures"):
                yield Static(id="explanation")
                with Horizontal(id="histories"):
                    yield Chart("weight")
                    yield Chart("count")
                with Horizontal(id="matrix"):
                    yield Chart("values")
                    yield Table("correlated")
            yield Static(id="annotation", classes="pane")

    def load(self) -> None:
        self._listed = records(get.markers(self.run.adata, self.run.key, runners_up=RUNNERS_UP))
        self.set_class(self.run.iterates, "with-history")
        self.open(self.feature or next((row["feature"] for row in self._listed), str(self.run.adata.var_names[0])))

    def open(self, feature: str) -> None:
        """Show this feature, whether or not the list has it."""
        size, table = len(self.run.record.markers), self.query_one("#features", Table)
        rows: list[Row] = [*self._listed[:size], *([{"rule": "runners-up"}] * (len(self._listed) > size))]
        rows += self._listed[size:]
        if all(row["feature"] != feature for row in self._listed):
            rows += [{"rule": "found"}, self._identity(feature)]
        table.show(counted(size, "marker"), rows, [names("", rows)])
        table.move_to(next(at for at, row in enumerate(rows) if row.get("feature") == feature))
        self._describe(feature)

    @on(Table.Highlighted, "#features")
    def _highlighted(self, event: Table.Highlighted) -> None:
        if event.row.get("feature", self.feature) != self.feature:
            self._describe(event.row["feature"])

    def _identity(self, feature: str) -> Row:
        return identities(self.run.adata, [feature])[0]

    def _describe(self, feature: str) -> None:
        run, is_another = self.run, feature != self.feature
        self.feature = feature
        row = next((row for row in self._listed if row["feature"] == feature), self._identity(feature))
        heading = line((named(row), f"bold {ACCENT}"))
        if "effect" in row:
            effect = f" ({run.record.kind.effect_label} {row['effect']:+.2f}, optimistic)"
            heading = line(heading, f"  {row['direction']}", (effect * self.screen.has_class("-wide"), MUTED))
        verdict, reason = get.explanation(run.adata, feature, run.key)
        explanation = line((f"{verdict}: ", f"bold {GOOD}" if feature in run.record.markers else "bold"), reason)
        if "outer_frequency" in row:
            explanation = line(explanation, f" Chosen again: {row['outer_frequency']:.0%}.")
        for name in run.record.detection_columns.values():
            if name in row:
                label = run.record.shown_statistics[name].label
                explanation = line(explanation, f" {label[0].upper()}{label[1:]}: {row[name]:.0%}.")
        self._explanation = lines([heading, explanation])
        self._annotate(feature)
        if run.iterates:
            self._history = get.history(run.adata, feature, run.key)
        self.step()
        if is_another:
            self.query_one("#values", Chart).show("Values", [])
            self.query_one("#correlated", Table).show("Most correlated", [], [], "Reading the matrix…")
        self.fetch(partial(_from_matrix, run, feature), self._show_matrix, "marker")

    def _annotate(self, feature: str) -> None:
        var, own = self.run.adata.var, tuple(f"{key}_" for key in get.runs(self.run.adata))
        values = var.loc[feature].dropna() if feature in var.index else pd.Series()
        rows = [
            line((f"{name}: ", MUTED), str(value)[:300])
            for name, value in values.items()
            if not str(name).startswith(own) and str(value)
        ]
        box = self.query_one("#annotation", Static)
        box.border_title, box.display = "Annotation", bool(rows)
        box.update(line(*(piece for row in rows for piece in (row, "   "))))

    def step(self) -> None:
        run, meanwhile = self.run, ""
        if run.iterates:
            self._histories()
        if self.position != run.result:
            step = run.steps[self.position]
            is_in = run.presence[step].get(self.feature)
            meanwhile = f" At {run.record.account.step_name} {step:g}: {'in' if is_in else 'out'}."
        self.query_one("#explanation", Static).update(line(self._explanation, (meanwhile, ACCENT)))

    def _histories(self) -> None:
        history, now = self._history, [self.position + 1]
        x, weights = (0.5, max(len(history), 5) + 0.5), history["mean_weight"]
        margin = weights.abs().max() / 10 or 0.01
        for selector, title, values, y in (
            ("#weight", "Weight", weights, (min(weights.min(), 0) - margin, max(weights.max(), 0) + margin)),
            ("#count", "Count, % of folds", 100 * history["frequency"], (0, 105)),
        ):
            series = [Series(values.index, values), Series(now, values[now], "●", ACCENT)]
            value = f"{values[now[0]]:+.3f}" if selector == "#weight" else f"{values[now[0]]:.0f}"
            self.query_one(selector, Chart).show(line(title, (f"  ● {value}", ACCENT)), series, x=x, y=y, whole="x")

    def _show_matrix(self, found: tuple[pd.Series, pd.DataFrame, pd.DataFrame]) -> None:
        values, outcome, neighbours = found
        chart, observed = self.query_one("#values", Chart), outcome["observed"]
        dot = "•" if len(values) <= FEW_SAMPLES else "dots"
        if "event" in outcome:
            series = [
                Series(values[rows], observed[rows], mark, style, label)
                for rows, mark, style, label in (
                    (~outcome["event"], "+", MUTED, "censored"),
                    (outcome["event"], "•", MAIN, "event"),
                )
            ]
            chart.show("Time by value", series)
        elif isinstance(observed.dtype, pd.CategoricalDtype):
            classes, codes = observed.cat.categories, observed.cat.codes.to_numpy()
            y = codes + 0.5 * (np.arange(len(codes)) * GOLDEN % 1 - 0.5)
            series = [
                Series(values[codes == at], y[codes == at], dot, (MAIN, ACCENT)[at % 2]) for at in range(len(classes))
            ]
            chart.show("Values by class", series, y=(-0.5, len(classes) - 0.5), y_names=dict(enumerate(classes)))
        else:
            chart.show("Outcome by value", [Series(values, observed, dot)])
        rows = records(neighbours)
        columns = [
            Column("", lambda row, _: ("✓", GOOD) if row["selected"] else "", 1),
            names("feature", rows),
            figure("r", "correlation", "+.2f", 5),
            Column("", lambda row, width: bar(abs(row["correlation"]), width), 6, 20, spare=1),
        ]
        self.query_one("#correlated", Table).show("Most correlated", rows, columns, "This feature does not vary.")


def _from_matrix(run: Snapshot, feature: str) -> tuple[pd.Series, pd.DataFrame, pd.DataFrame]:
    values, outcome = get.values(run.adata, feature, run.key)
    return values.iloc[:, 0], outcome, get.correlated(run.adata, feature, run.key, most=NEIGHBOURS)
