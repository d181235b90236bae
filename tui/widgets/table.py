"""A table that draws only the visible rows, and fits its columns to the room.

Textual's DataTable measures every cell and scrolls sideways, but here a step may replace thousands of rows, and the
left and right keys belong to the run.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from textual import events
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.geometry import Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.visual import Visual

from biofs.tui.text import MUTED, Piece, line, number, plain

Row = Mapping[str, Any]
GAP = 1


@dataclass(frozen=True)
class Column:
    """`cell` is given a row and the width. It grows from `width` to `most`; the highest `spare` hides first."""

    heading: str | Callable[[int], Sequence[Piece]]
    cell: Callable[[Row, int], Piece]
    width: int
    most: int = 0
    right: bool = False
    spare: int = 0

    def headings(self, width: int) -> Sequence[Piece]:
        return self.heading.splitlines() if isinstance(self.heading, str) else self.heading(width)


def figure(heading: str, name: str, spec: str, width: int = 0, spare: int = 0) -> Column:
    """A column of numbers."""
    width = max(width, *map(len, heading.split("\n")))
    return Column(heading, lambda row, _: number(row.get(name), spec), width, right=True, spare=spare)


def words(heading: str, name: str, rows: Sequence[Row], least: int = 8, spare: int = 0) -> Column:
    """A column of text, as wide as its longest entry if there is room."""
    longest = max([*map(len, heading.split("\n")), *(len(str(row.get(name, ""))) for row in rows)])
    return Column(heading, lambda row, _: str(row.get(name, "")), min(least, longest), min(longest, 44), spare=spare)


class Table(ScrollView, can_focus=True):
    """Rows are mappings. A row's `style` applies to all of it, and a row with a `rule` is a line across the table."""

    COMPONENT_CLASSES: ClassVar[set[str]] = {"table--heading", "table--cursor"}
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up,k", "move(-1)", show=False),
        Binding("down,j", "move(1)", show=False),
        Binding("pageup", "page(-1)", show=False),
        Binding("pagedown", "page(1)", show=False),
        Binding("enter", "choose", show=False),
    ]

    @dataclass
    class Highlighted(Message):
        table: "Table"
        row: Row

        @property
        def control(self) -> "Table":
            return self.table

    @dataclass
    class Chosen(Message):
        row: Row

    def __init__(self, id: str, classes: str = "pane") -> None:
        super().__init__(id=id, classes=classes)
        self.rows: Sequence[Row] = []
        self.cursor, self._was_moved = 0, False
        self._columns: Sequence[Column] = []
        self._fitted: list[tuple[Column, int]] = []
        self._heading: list[Content] = []
        self._empty = Content("")
        self._gap, self._fitted_to = GAP, Size()

    @property
    def current(self) -> Row | None:
        return self.rows[self.cursor] if self.rows else None

    def show(self, title: Piece, rows: Sequence[Row], columns: Sequence[Column], empty: Piece = "") -> None:
        """Replace the contents. A cursor that was moved stays with its `feature`, if that is still there."""
        feature = (self.current or {}).get("feature") if self._was_moved else None
        self.border_title = line(title)
        self.rows, self._columns, self._empty = rows, columns, line(empty).stylize_before(MUTED)
        self.cursor = 0
        position = next((at for at, row in enumerate(rows) if feature and row.get("feature") == feature), 0)
        self._fit()
        self.move_to(position)

    def on_resize(self) -> None:
        self._fit()
        self.move_to(self.cursor)

    def _fit(self) -> None:
        self._fitted_to = self.size
        depth = max((len(column.headings(column.width)) for column in self._columns), default=0) if self.rows else 0
        self.virtual_size = Size(0, depth + len(self.rows))
        room = self.size.width - 1 - (depth + len(self.rows) > self.size.height)  # the cursor's sign, the scrollbar
        columns = list(self._columns)
        while sum(each.width + GAP for each in columns) - GAP > room and any(each.spare for each in columns):
            columns.remove(max(columns, key=lambda each: each.spare))
        widths = [each.width for each in columns]
        left = room - sum(widths) - GAP * (len(columns) - 1)
        while left < 0 and (flexible := [at for at, each in enumerate(columns) if each.most and widths[at] > 4]):
            widths[max(flexible, key=widths.__getitem__)] -= 1
            left += 1
        self._gap = GAP + (left >= 3 * len(columns))
        left -= (self._gap - GAP) * (len(columns) - 1)
        while left > 0 and (growing := [at for at, each in enumerate(columns) if widths[at] < each.most][:left]):
            for at in growing:
                widths[at] += 1
            left -= len(growing)
        self._gap += left >= len(columns) and self._gap == GAP
        self._fitted = list(zip(columns, widths, strict=True))
        stacks = [[*[""] * depth, *column.headings(width)][-depth:] for column, width in self._fitted] if depth else []
        self._heading = [line(" ", self._joined(cells)) for cells in zip(*stacks, strict=True)]
        self.refresh()

    def _joined(self, cells: Sequence[Piece]) -> Content:
        def fitted(cell: Content, column: Column, width: int) -> Content:
            cell = cell.pad_left(max(width - cell.cell_length, 0)) if column.right else cell
            return cell.truncate(width, ellipsis=True, pad=True)

        pairs = zip(cells, self._fitted, strict=True)
        return Content(" " * self._gap).join(fitted(line(cell), *column) for cell, column in pairs)

    def row_text(self, row: Row) -> Content:
        if "rule" in row:
            return plain(f" {row['rule']} ".center(self.size.width - 3, "╌"), MUTED)
        text = self._joined([column.cell(row, width) for column, width in self._fitted])
        return text.stylize_before(row["style"]) if row.get("style") else text

    def render_line(self, y: int) -> Strip:
        if self._fitted_to != self.size:  # the first frame comes before the resize event
            self._fit()
        width, style = self.size.width, self.visual_style
        at = y - len(self._heading) + self.scroll_offset.y
        if not self.rows:
            strips = Visual.to_strips(self, self._empty, width, None, style, apply_selection=False, pad=True)
            return strips[y] if y < len(strips) else Strip.blank(width, self.rich_style)
        if y < len(self._heading):
            text, style = self._heading[y], self.get_visual_style("table--heading")
        elif at >= len(self.rows):
            text = Content("")
        elif at == self.cursor and (self.has_focus or self.has_class("leading")):
            text, style = line("›", self.row_text(self.rows[at])), self.get_visual_style("table--cursor")
        else:
            text = line(" ", self.row_text(self.rows[at]))
        return Visual.to_strips(self, text.truncate(width, pad=True), width, 1, style, apply_selection=False)[0]

    def move_to(self, position: int) -> None:
        position = max(min(position, len(self.rows) - 1), 0)
        if self.rows and "rule" in self.rows[position]:  # a rule always has a row below it
            position += -1 if 0 < position < self.cursor else 1
        self.cursor = position
        first = position - (position > 0 and "rule" in self.rows[position - 1])
        visible = max(self.size.height - len(self._heading), 1)
        top = min(max(self.scroll_offset.y, self.cursor - visible + 1), first) if self.size.height else 0
        self.scroll_to(y=top, animate=False, force=True, immediate=True)
        self.refresh()

    def action_move(self, by: int) -> None:
        self._was_moved = True
        self.move_to(self.cursor + by)
        if self.current:
            self.post_message(self.Highlighted(self, self.current))

    def action_page(self, by: int) -> None:
        self.action_move(by * max(self.size.height - len(self._heading), 1))

    def action_choose(self) -> None:
        if self.current and "feature" in self.current:
            self.post_message(self.Chosen(self.current))

    def on_click(self, event: events.Click) -> None:
        """A click highlights a row, and a double click opens it."""
        if (offset := event.get_content_offset(self)) is not None and offset.y >= len(self._heading):
            at = offset.y - len(self._heading) + self.scroll_offset.y
            if at < len(self.rows):
                self.action_move(at - self.cursor)
                if event.chain > 1:
                    self.action_choose()
