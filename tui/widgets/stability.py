"""Which markers hold: when the same patients are shuffled, and when some patients are left out."""

from collections.abc import Sequence
from functools import partial

from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.content import Content
from textual.widgets import Static

from biofs import get
from biofs.tui.text import ACCENT, KEY, MAIN, MUTED, WARN, Piece, counted, line, lines, share_bar
from biofs.tui.widgets.chart import Chart, Series
from biofs.tui.widgets.table import Column, Row, Table, figure
from biofs.tui.widgets.view import View, names, records

WIDEST_CELL = 3
PERCENT = (-3.0, 103.0)


class Stability(View):
    LABEL, FOLLOWS_STEPS = "Stability", True

    def compose(self) -> ComposeResult:
        yield Table("survival")
        yield Static(id="stability-key")
        with Horizontal(id="criteria", classes="if-tall"):
            yield Chart("two-criteria")
            yield Chart("seeds-and-patients")

    def load(self) -> None:
        run, record = self.run, self.run.record
        table = get.markers(run.adata, run.key)
        if run.steps:
            present = run.presence
            table = get.features(run.adata, run.key).reindex(present.index).combine_first(table).loc[present.index]
            table["symbol"], table["present"] = get.gene_symbols(run.adata, table.index), present.to_numpy().tolist()
            table["block"] = get.feature_blocks(run.adata, table.index)
        self._rows: list[Row] = list(records(table))
        if len(self._rows) > (size := len(record.markers)):
            rule = "in the panel earlier" if run.iterates else f"kept at other {record.account.step_name}s"
            self._rows[size:] = [{"rule": rule}, *({**row, "style": MUTED} for row in self._rows[size:])]
        self.query_one("#stability-key", Static).update(self._key())
        self.query_one("#criteria").set_class(not run.iterates, "hidden")
        if run.iterates:
            self._scatters()

    def _scatters(self) -> None:
        table = get.features(self.run.adata, self.run.key)
        groups = (
            (table[~table["selected"]], "•", MUTED, "other features"),
            (table[table["selected"]], "◆", ACCENT, "markers"),
        )
        series = [Series(100 * rows["frequency"], rows["weight"].abs(), *look) for rows, *look in groups]
        self.query_one("#two-criteria", Chart).show("Size of weight (up) against % of folds", series, x=PERCENT)
        chart = self.query_one("#seeds-and-patients", Chart)
        chart.display = "outer_frequency" in table
        if chart.display:
            series = [Series(100 * rows["frequency"], 100 * rows["outer_frequency"], *look) for rows, *look in groups]
            chart.show("% across patients (up) against % across seeds", series, x=PERCENT, y=PERCENT)

    def on_resize(self) -> None:
        if self.position >= 0:
            self.step()

    def step(self) -> None:
        bars = min(max((self.size.width - 60) // 4, 6), 30)  # the two shares are drawn to one scale
        run, columns = self.run, [names("marker", self._rows)]
        if run.steps:
            columns += [
                Column(
                    self._ruler, self._survival, min(max(len(run.steps), 16), 24), max(16, WIDEST_CELL * len(run.steps))
                )
            ]
        rule = Column("│\n│", lambda row, _: ("│", MUTED), 1)
        drawn = ("outer_frequency", *["frequency"] * run.iterates)
        own = {name: each for name, each in run.record.shown_statistics.items() if name not in drawn}
        columns += [figure(each.label, name, each.format, 7, spare=1) for name, each in own.items()]
        if run.iterates:
            columns += [rule, Column(_seeds_heading, self._across_seeds, bars + 13)]
        columns += [rule, Column("across patients\nchosen again", partial(_across_patients, bars), max(bars + 5, 15))]
        title = f"The run's panel: {counted(len(run.record.markers), 'marker')}"
        self.query_one(Table).show(title, self._rows, columns, "No feature was ever in the panel.")

    def _window(self, width: int) -> tuple[range, int]:
        """The steps that fit around the current one, and the width of each."""
        count = len(self.run.steps)
        first = max(min(self.position - width // 2, count - width), 0)
        return range(first, min(first + width, count)), max(min(width // count, WIDEST_CELL), 1)

    def _ruler(self, width: int) -> Sequence[Piece]:
        (shown, cell), steps = self._window(width), self.run.steps
        span = f"{self.run.record.account.step_name}s {steps[shown[0]]:g}–{steps[shown[-1]]:g}"
        at, label = (self.position - shown[0]) * cell, f"{steps[self.position]:g}"
        pointer = " " * at + "▼" + label if at + len(label) < width else (label + "▼").rjust(at + 1)
        return [span if len(span) <= width else span.split()[1], (pointer, KEY)]

    def _survival(self, row: Row, width: int) -> Content:
        shown, cell = self._window(width)
        block = "▇" * max(cell - 1, 1)

        def cells(steps: range) -> str:
            return "".join((block if row["present"][at] else "·").ljust(cell) for at in steps)

        style, now = MUTED if row.get("style") else MAIN, self.position
        before, here, after = range(shown[0], now), range(now, now + 1), range(now + 1, shown.stop)
        return line((cells(before), style), (cells(here), ACCENT), (cells(after), style))

    def _across_seeds(self, row: Row, width: int) -> Content:
        sign = f"{'+' if row['weight'] > 0 else '−'}{row['sign_consistency']:.0%}".rjust(6)
        doubt = ("~" if row["borderline"] else " ", f"bold {WARN}")
        return line(share_bar(row["frequency"], width - 8).truncate(width - 8, pad=True), sign, " ", doubt)

    def _key(self) -> Content:
        evaluation = self.run.record.evaluation
        rows = [line((each, f"bold {WARN}")) for each in get.emptiness(self.run.record)]
        if self.run.iterates:
            seeds = "the same patients, reshuffled. How many folds chose it, and agreed on its sign."
            doubt = line(" ", ("~", f"bold {WARN}"), " borderline: another seed may decide otherwise.")
            has_doubt = any(row.get("borderline") for row in self._rows)
            rows.append(line(("Across seeds: ", f"bold {MAIN}"), seeds, doubt if has_doubt else ""))
        heading = ("Across patients: ", f"bold {ACCENT}")
        if evaluation is None:
            patients = line("the better guide to a new cohort. Press ", ("e", KEY), " to measure it.")
        else:
            patients = line(
                f"how many of {len(evaluation.tables['folds'])} whole selections chose it, each without some of the "
                "patients. This is the better guide to a new cohort."
            )
        return lines([*rows, line(heading, patients)])


def _seeds_heading(width: int) -> Sequence[Piece]:
    return ["across seeds", "folds".ljust(width - 6) + "sign"]


def _across_patients(bars: int, row: Row, _: int) -> Piece:
    return share_bar(row["outer_frequency"], bars + 5, ACCENT) if "outer_frequency" in row else ("   ?", MUTED)
