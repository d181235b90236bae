"""What each assay adds: its markers, its score alone, and the loss without it."""

import pandas as pd
from textual.app import ComposeResult
from textual.widgets import Static

from biofs import get
from biofs.get._verdict import block_sentences
from biofs.tui.text import KEY, MUTED, line, lines
from biofs.tui.widgets.table import Column, Row, Table, figure, words
from biofs.tui.widgets.view import View, names, records, score_columns

KEY_TO_LOSS = "An assay earns its cost if the loss without it is clearly above 0."


class Blocks(View):
    LABEL, FOCUS = "Blocks", "#block-markers"

    def compose(self) -> ComposeResult:
        yield Table("block-scores")
        yield Static(id="block-verdict")
        yield Table("block-markers")

    def load(self) -> None:
        run, record = self.run, self.run.record
        table, figures = get.blocks(run.adata, run.key), record.performance
        rows, scores = records(table.rename(columns={"markers": "list"})), self.query_one("#block-scores", Table)
        columns = [words("block", "block", rows, 8), figure("features", "n_features", ",", spare=2)]
        columns += [figure("samples", "n_samples", ",", spare=3), figure("markers", "n_markers", ".0f")]
        told = [line(("Press ", MUTED), ("e", KEY), (" to score each block alone, and the others without it.", MUTED))]
        if "best_block" in figures:
            whole = {"n_features": record.n_features, "n_samples": record.n_samples, "n_markers": len(record.markers)}
            rows = [row for row in rows if pd.notna(row["score"])]
            rows.append(figures | whole | {"block": "together", "style": "bold"})
            columns += score_columns(record.kind.metric_label, table, record.kind.chance)
            columns.append(Column("lost without it", _loss, 22, right=True))
            told = [line(*block_sentences(figures, record.kind.metric_label), " ", (KEY_TO_LOSS, MUTED))]
        elif record.status:
            told = []
        scores.show("Each block alone", rows, columns)
        scores.styles.height = len(rows) + 3
        self.query_one("#block-verdict", Static).update(lines(told))
        markers = records(get.markers(run.adata, run.key).sort_values("block", kind="stable"))
        columns = [names("marker", markers), words("direction", "direction", markers, 12)]
        columns.append(figure(record.kind.effect_label, "effect", "+.2f", spare=1))
        self.query_one("#block-markers", Table).show("The markers by block", markers, columns, "The panel is empty.")


def _loss(row: Row, _: int) -> str:
    return "{loss:+.2f} ({loss_low:+.2f} to {loss_high:+.2f})".format(**row) if "loss" in row else ""
