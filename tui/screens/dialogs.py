"""Small dialogs. Escape closes each with `None`."""

from collections.abc import Mapping, Sequence
from typing import ClassVar, TypeVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.events import Key
from textual.screen import ModalScreen
from textual.widgets import Button, Input, Label, OptionList, SelectionList, Static

from biofs.tui.text import MUTED, Piece, line, plain

Answer = TypeVar("Answer")


class Dialog(ModalScreen[Answer | None]):
    """A titled box with a message, a body and a row of buttons."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "close"), Binding("ctrl+c", "app.quit")]
    DEFAULT_CLASSES = "dialog"
    CLOSE = "Cancel"

    def __init__(self, heading: str, message: Piece = "", accept: str | None = None) -> None:
        super().__init__()
        self.heading, self.message, self._accept = heading, line(message), accept

    def compose(self) -> ComposeResult:
        with Vertical(id="box") as box:
            box.border_title = plain(self.heading)
            with VerticalScroll(id="body", can_focus=False):
                if self.message:
                    yield Static(self.message, id="message")
                yield from self.body()
            with Horizontal(id="buttons"):
                yield from self.buttons()
                yield Button(f"{self.CLOSE} (esc)", id="close", compact=True)

    def body(self) -> ComposeResult:
        yield from ()

    def buttons(self) -> ComposeResult:
        if self._accept:
            yield Button(self._accept, "primary", id="accept", compact=True)

    def answer(self) -> Answer | None:
        return None

    @on(Button.Pressed, "#accept")
    def action_accept(self) -> None:
        self.dismiss(self.answer())

    @on(Button.Pressed, "#close")
    def action_close(self) -> None:
        self.dismiss(None)


class Reading(Dialog[None]):
    """A dialog that only tells. The arrow keys scroll it."""

    CLOSE = "Close"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter,q", "close")]

    def on_mount(self) -> None:
        body = self.query_one("#body")
        body.can_focus = True
        body.focus()


class Notice(Reading):
    def __init__(self, heading: str, message: str, details: str = "") -> None:
        super().__init__(heading, line(message, (f"\n\n{details}" if details else "", MUTED)))


class Confirm(Dialog[str]):
    """A question whose answers are keys. The focus is on the button that does nothing."""

    AUTO_FOCUS = "#close"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("n", "close")]

    def __init__(self, heading: str, message: str, answers: Mapping[str, str]) -> None:
        super().__init__(heading, message)
        self._answers = answers

    def buttons(self) -> ComposeResult:
        for key, label in self._answers.items():
            yield Button(f"{label} ({key})", name=key, compact=True)

    def on_button_pressed(self, event: Button.Pressed) -> None:
        if event.button.name:
            self.dismiss(event.button.name)

    def on_key(self, event: Key) -> None:
        if event.key in self._answers:
            event.stop()
            self.dismiss(event.key)


class Pick(Dialog[str]):
    def __init__(self, heading: str, message: str, choices: Sequence[str]) -> None:
        super().__init__(heading, message)
        self.choices = list(choices)

    def body(self) -> ComposeResult:
        yield OptionList(*map(plain, self.choices), compact=True)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.dismiss(self.choices[event.option_index])


class Ticks(SelectionList[str]):
    """Space ticks a choice, which leaves Enter to accept the dialog."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "screen.accept")]


class PickSeveral(Dialog[list[str]]):
    def __init__(self, heading: str, message: str, choices: Sequence[str], ticked: Sequence[str], accept: str) -> None:
        super().__init__(heading, line(message, (" Space ticks.", MUTED)), f"{accept} (enter)")
        self.choices, self._ticked = list(choices), ticked

    def body(self) -> ComposeResult:
        yield Ticks(*((plain(name), name, name in self._ticked) for name in self.choices), compact=True)

    def answer(self) -> list[str]:
        return [name for name in self.choices if name in self.query_one(Ticks).selected]


class Ask(Dialog[list[str]]):
    """Lines of text, each with its label and what it starts as."""

    def __init__(self, heading: str, message: str, fields: Mapping[str, str], accept: str) -> None:
        super().__init__(heading, message, f"{accept} (enter)")
        self._fields = fields

    def body(self) -> ComposeResult:
        for label, value in self._fields.items():
            with Horizontal(classes="field"):
                yield Label(label)
                yield Input(value, compact=True)

    def answer(self) -> list[str]:
        return [each.value.strip() for each in self.query(Input)]

    def on_input_submitted(self) -> None:
        if empty := [each for each in self.query(Input) if not each.value.strip()]:
            empty[0].focus()
        else:
            self.action_accept()
