"""Finding any feature, and saying why it is in the panel or not."""

from functools import partial
from typing import ClassVar

from textual import on, work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Input, Static

from biofs import get
from biofs.tui.background import in_background
from biofs.tui.runs import Snapshot
from biofs.tui.screens.dialogs import Dialog
from biofs.tui.text import GOOD, plain
from biofs.tui.widgets.table import Column, Table
from biofs.tui.widgets.view import names, records


class Search(Dialog[str]):
    DEFAULT_CLASSES = "dialog search"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("up", "move(-1)"), Binding("down", "move(1)")]

    def __init__(self, run: Snapshot) -> None:
        super().__init__("Find a feature", accept="Open (enter)")
        self.run = run

    def body(self) -> ComposeResult:
        yield Input(placeholder="id or gene symbol", compact=True)
        table = Table("found", "leading")
        table.can_focus = False
        yield table
        yield Static(id="why")

    def on_mount(self) -> None:
        self._search("")

    def on_input_changed(self, event: Input.Changed) -> None:
        self._search(event.value)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        if event.value == self._searched:
            self.query_one(Table).action_choose()
        else:  # typed faster than the search
            self._search(event.value, then_open=True)

    _searched: str | None = None

    @work(exclusive=True, exit_on_error=False)
    async def _search(self, text: str, then_open: bool = False) -> None:
        run, table = self.run, self.query_one(Table)
        lookup = partial(get.search, run.adata, text) if text.strip() else partial(get.markers, run.adata, run.key)
        rows, markers = records(await in_background(lookup)), set(run.record.markers)
        standing = Column("", lambda row, _: ("✓ in the panel", GOOD) if row["feature"] in markers else "", 14)
        table.show("", rows, [names("feature", rows), standing], "No id or gene symbol contains that." * bool(text))
        table.move_to(0)
        self._searched = text
        self._explain()
        if then_open:
            table.action_choose()

    @on(Table.Highlighted)
    def _explain(self) -> None:
        feature = self.answer()
        why = get.explain(self.run.adata, feature, self.run.key) if feature else ""
        self.query_one("#why", Static).update(plain(why))

    def action_move(self, by: int) -> None:
        self.query_one(Table).action_move(by)

    def answer(self) -> str | None:
        row = self.query_one(Table).current
        return row["feature"] if row else None

    def on_table_chosen(self, event: Table.Chosen) -> None:
        self.dismiss(event.row["feature"])
