"""What the views of a run have in common."""

import asyncio
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, cast

import pandas as pd
from textual.app import ComposeResult
from textual.containers import Container, Vertical
from textual.widget import Widget
from textual.widgets import Button, Static

from biofs.study.blocks import own_id
from biofs.tui.background import Result, in_background
from biofs.tui.runs import Snapshot
from biofs.tui.text import MUTED, WARN, Piece, interval_bar, line, lines
from biofs.tui.widgets.table import Column, Row, figure

if TYPE_CHECKING:
    from biofs.tui.screens.base import Page

SETTLE_SECONDS = 0.1


class View(Container):
    """One tab. It is brought up to date only while it is on screen."""

    LABEL: ClassVar[str]
    FOLLOWS_STEPS: ClassVar[bool] = False
    FOCUS: ClassVar[str] = "Table"
    run: Snapshot
    position = -1

    @property
    def first_stop(self) -> Widget:
        """What has the focus when the view comes up."""
        return self.query("Invitation Button" if self.has_class("lacking") else self.FOCUS).first()

    def sync(self, run: Snapshot, position: int) -> None:
        is_new = run is not getattr(self, "run", None)
        if is_new or position != self.position:
            self.run, self.position = run, position
            if is_new:
                for invitation in self.query(Invitation) if run.record.status == "unsound" else ():
                    invitation.refuse([f"{leak.finding} {leak.advice}" for leak in run.record.settings.leaks])
                self.load()
            self.step()

    def load(self) -> None:
        """Draw what depends on the run alone."""

    def step(self) -> None:
        """Draw what depends on the position."""

    def fetch(self, work: Callable[[], Result], then: Callable[[Result], None], group: str) -> None:
        """Get something that reads the matrix, without holding up the keys. A later request replaces this one."""

        async def job() -> None:
            await asyncio.sleep(SETTLE_SECONDS)  # a held key then starts no work for the rows that it passes
            then(await in_background(work))

        cast("Page", self.screen).spawn(job, group=group)


class Invitation(Vertical):
    """What a view with the class `lacking` shows: why it is empty, and a button that fills it."""

    def __init__(self, heading: str, text: str, label: str, action: str) -> None:
        super().__init__()
        self._text = lines([(heading, "bold"), text], gap=1)
        self._button = Button(label, "primary", action=f"screen.{action}", compact=True)

    def compose(self) -> ComposeResult:
        yield Static(self._text)
        yield self._button

    def refuse(self, sentences: Sequence[str]) -> None:
        """Say why the view cannot be filled."""
        self.query_one(Static).update(lines([("Unsound", f"bold {WARN}"), *sentences], gap=1))
        self._button.display = False


def records(table: pd.DataFrame) -> list[dict[str, Any]]:
    return cast(list[dict[str, Any]], table.reset_index().to_dict("records"))


def named(row: Row) -> str:
    """A feature's block, symbol and id."""
    return "".join(_name_parts(row))


def _name_parts(row: Row) -> tuple[str, str, str]:
    block, symbol = row.get("block"), row.get("symbol")
    feature = own_id(row["feature"], block)
    return f"{block}: " if block else "", f"{symbol} " if symbol and symbol != feature else "", feature


def names(heading: str, rows: Sequence[Row]) -> Column:
    """The column of features: the block and the gene symbol if there are any, and then the id if there is room."""

    def cell(row: Row, width: int) -> Piece:
        block, symbol, feature = _name_parts(row)
        block = block if len(block) <= 6 or longest <= width else f"{block[:4]}: "
        if len(block + symbol + feature) <= width:
            return line((block, MUTED), symbol, (feature, MUTED if symbol else ""))
        room = width - len(block)  # ids tend to differ at their ends
        return line((block, MUTED), symbol.rstrip() or (feature if len(feature) <= room else f"…{feature[1 - room :]}"))

    longest = max([len(heading), *(len(named(row)) for row in rows if "feature" in row)])
    return Column(heading, cell, min(longest, 16), min(longest, 44))


def score_columns(label: str, table: pd.DataFrame, chance: float) -> list[Column]:
    """A held-out score, with its interval in figures and, on one scale for all the rows, as a bar."""
    scale = min(chance, *table["score_low"].dropna(), 1), 1.0

    def ruler(width: int) -> list[str]:
        return [f"{scale[0]:.2f}".ljust(width - 1) + "1"]

    def interval(row: Row, _: int) -> str:
        return f"{row['score_low']:.2f} to {row['score_high']:.2f}"

    def drawn(row: Row, width: int) -> Piece:
        return interval_bar(row["score_low"], row["score"], row["score_high"], scale, width)

    return [
        figure(label.split()[-1], "score", ".2f", 4 + (scale[0] < 0)),
        Column("95% interval", interval, 12 + 2 * (scale[0] < 0), right=True),
        Column(ruler, drawn, 11, 50, spare=1),
    ]
