"""Forest plots: each study's score when it is left out, and each marker's effect in each study."""

from functools import partial

import numpy as np
import pandas as pd
from textual.app import ComposeResult

from biofs import get
from biofs.get._record import identities
from biofs.tui.runs import Snapshot
from biofs.tui.text import MUTED, Piece, interval_bar, number
from biofs.tui.widgets.performance import invitation_to_evaluate
from biofs.tui.widgets.table import Column, Row, Table, figure, words
from biofs.tui.widgets.view import View, named, records, score_columns


class Studies(View):
    LABEL, FOCUS = "Studies", "#study-effects"

    def compose(self) -> ComposeResult:
        yield invitation_to_evaluate("Each study's score comes from the evaluation.")
        yield Table("study-scores", "pane found")
        yield Table("study-effects")

    def load(self) -> None:
        run, figures = self.run, self.run.record.performance
        self.set_class(run.record.evaluation is None, "lacking")
        scores = self.query_one("#study-scores", Table)
        if "n_studies" in figures:
            table, kind = get.studies(run.adata, run.key), run.record.kind
            rows = [*records(table), {"study": "mean", "style": "bold", **figures}]
            columns = [words("left out", "study", rows), figure("samples", "n_samples", ",", spare=2)]
            columns += [
                *score_columns(kind.metric_label, table, kind.chance),
                figure("within it", "within_score", ".2f"),
            ]
            scores.show("Each study, scored by a panel from the others", rows, columns)
            scores.border_subtitle = f"a new study: {figures['new_study_low']:.2f} to {figures['new_study_high']:.2f}"
        else:
            scores.show("Each study", [], [], "This evaluation left out no study.")
        scores.styles.height = len(scores.rows) + 3
        self.query_one("#study-effects", Table).show("Effects by study", [], [], "Reading the matrix…")
        self.fetch(partial(_effects, run), self._show_effects, "study effects")

    def _show_effects(self, tables: tuple[pd.DataFrame, pd.DataFrame]) -> None:
        pooled, each = tables
        reach, rows = float(np.nan_to_num(each[["effect_low", "effect_high"]].abs().max(axis=None))) or 1.0, []
        for row, own_names in zip(records(pooled), identities(self.run.adata, list(pooled.index)), strict=True):
            rows.append(row | {"name": named(own_names), "style": "bold"})
            own = records(each[each["feature"] == row["feature"]])
            rows += [part | {"name": f"  {part['study']}", "style": MUTED} for part in own]

        def drawn(row: Row, width: int) -> Piece:
            return interval_bar(row["effect_low"], row["effect"], row["effect_high"], (-reach, reach), width)

        def ruler(width: int) -> list[str]:
            return [f"{-reach:.1f}".ljust((width - 1) // 2) + "0" + f"{reach:+.1f}".rjust(width // 2)]

        columns = [words("marker", "name", rows, 14), figure("effect", "effect", "+.2f"), Column(ruler, drawn, 17, 61)]
        columns.append(Column("I²", lambda row, _: number(row["i2"], ".0%") if "i2" in row else "", 4, right=True))
        title = f"{self.run.record.kind.effect_label}, pooled and by study (optimistic)"
        self.query_one("#study-effects", Table).show(title, rows, columns, "The panel is empty.")


def _effects(run: Snapshot) -> tuple[pd.DataFrame, pd.DataFrame]:
    return get.pooled_effects(run.adata, run.key), get.study_effects(run.adata, run.key)
