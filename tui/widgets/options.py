"""The options of a new run, as a form."""

from collections.abc import Sequence
from typing import Any

from textual import on
from textual.app import ComposeResult
from textual.containers import Horizontal, VerticalScroll
from textual.message import Message
from textual.widget import Widget
from textual.widgets import Button, Input, Label, Select

from biofs.base.errors import InputError
from biofs.base.options import as_list
from biofs.selectors.registry import METHODS
from biofs.tui.screens.dialogs import PickSeveral
from biofs.tui.text import plain
from biofs.tui.widgets.table import Row

AUTO, OTHERS = "auto", "others"
LISTS = {"include": "none", "exclude": "none", "candidates": "all features"}
KINDS = {"multiclass": "classes", "continuous": "a measurement"}
HINTS = {
    "method": "StackFeat finds a few markers that work together. HCVR is a quick filter.",
    "kind": "These whole numbers could be classes or a measurement. Say which.",
    "case": "The class that the panel should detect.",
    "control": "The class to set against it. Other samples are left out.",
    "groups": "The column of patients, whose samples must share a fold.",
    "ungroup": "Patient ids that are placeholders for different people.",
    "batch": "A technical column to adjust for. It earns no credit.",
    "covariates": "Columns such as age that are in every model. Enter picks them.",
    "level": "A sample's overall level is depth or loading, unless the change is truly global.",
    "paired": "Choose markers by the differences within patients; automatic where most give both classes.",
    "calibrate": "Shrink the predictions to what held-out samples bear out.",
    "fdr": "The share of false markers to allow. The panel may be empty.",
    "n-markers": "The size of the panel, if it is set.",
    "budget": "How many markers to take from a block, as in rna=6, protein=4. With 0 it is left out.",
    "include": "Markers that must be in the panel: names with commas between, or a file.",
    "exclude": "Features that may not be chosen: names with commas between, or a file.",
    "candidates": "The only features that may be chosen: names with commas between, or a file.",
}


def _select(name: str, choices: Sequence[tuple[str, Any]]) -> Select[Any]:
    return Select([(plain(label), value) for label, value in choices], allow_blank=False, id=name, compact=True)


class Options(VerticalScroll, can_focus=False):
    """Starts from the settings that the user gave, and passes on those that it has no field for.

    A column or a class is held as a tuple, so that none can be mistaken for `AUTO`.
    """

    class Changed(Message):
        pass

    def __init__(self, columns: Sequence[str], given: dict[str, Any]) -> None:
        super().__init__(classes="pane")
        self.border_title = "Options"
        self._columns, self._given = list(columns), given
        self._covariates = as_list(given.get("covariates"))
        self._outcome: Row = {}

    def compose(self) -> ComposeResult:
        fields: dict[str, Widget] = {
            "Method": _select("method", [(METHODS[name].label, name) for name in METHODS]),
            "Kind": _select("kind", [("choose…", AUTO), *((label, kind) for kind, label in KINDS.items())]),
            "Case": _select("case", [("automatic", AUTO)]),
            "Control": _select("control", [("automatic", AUTO)]),
            "Groups": self._column_field("groups"),
            "Ungroup": Input(self._list_text("ungroup"), "placeholder ids", id="ungroup", compact=True),
            "Batch": self._column_field("batch"),
            "Covariates": Button(self._covariates_label(), id="covariates", compact=True),
            "Level": self._switch("level", {False: "earns no credit", True: "a global change"}, "global_change"),
            "Paired": self._switch("paired", {None: "automatic", True: "yes", False: "no"}),
            "Calibrate": self._switch("calibrate", {True: "yes", False: "no"}),
            "FDR": Input(placeholder="0.1", restrict=r"(0?(\.[0-9]*)?)", id="fdr", compact=True),
            "Markers": Input(placeholder="the method decides", restrict=r"[0-9]{0,6}", id="n-markers", compact=True),
            "Budget": Input(self._budget_text(), "rna=6, protein=4", id="budget", compact=True),
        }
        for name, usual in LISTS.items():
            fields[name.title()] = Input(self._list_text(name), usual, id=name, compact=True)
        for label, field in fields.items():
            with Horizontal(classes="field", id=f"{label.lower()}-field"):
                yield Label(label)
                yield field

    def _switch(self, name: str, labels: dict[bool | None, str], option: str = "") -> Select[Any]:
        """The value that was given comes first, or else the first of `labels`."""
        values = dict.fromkeys([self._given.get(option or name, next(iter(labels))), *labels])
        return _select(name, [(labels[each], each) for each in values])

    def _column_field(self, name: str) -> Select[Any]:
        given = self._given.get(name, AUTO)
        first = AUTO if given == AUTO else tuple(as_list(given))
        values = dict.fromkeys([first, AUTO, (), *((column,) for column in self._columns)])
        return _select(name, [("automatic" if each == AUTO else ", ".join(each) or "none", each) for each in values])

    def _list_text(self, name: str) -> str:
        return ", ".join(map(str, as_list(self._given.get(name))))

    def _budget_text(self) -> str:
        return ", ".join(f"{name}={count}" for name, count in (self._given.get("budget") or {}).items())

    def offer_budget(self, has_blocks: bool) -> None:
        field = self.query_one("#budget", Input)
        self.query_one("#budget-field").display = has_blocks or bool(field.value) or field.has_focus

    def _covariates_label(self) -> Any:
        return plain(", ".join(self._covariates) or "none")

    def _value(self, name: str) -> Any:
        return self.query_one(f"#{name}", Select).value

    def show(self, outcome: Row) -> None:
        """Offer what applies to this candidate outcome."""
        self._outcome = outcome
        classes = [(plain(name), (name,)) for name in outcome["classes"]]
        default = "automatic" if len(classes) == 2 else "all classes"
        if given := self._as_given("classes"):
            default = " / ".join("+".join(map(str, as_list(each))) for each in given)
        for name, first in (("case", (plain(default), AUTO)), ("control", (plain("all the others"), OTHERS))):
            field = self.query_one(f"#{name}", Select)
            field.set_options([first, *classes])
            field.mutate_reactive(Select.value)  # type: ignore[misc]  # the same value has a new label
        self.query_one("#kind", Select).value = kind if (kind := self._as_given("kind")) in KINDS else AUTO
        self.query_one("#kind-field").display = outcome["kind"] == "ambiguous"
        self.query_one("#covariates-field").display = bool(self._other_columns())
        self.query_one("#case-field").display = bool(classes or given)
        self._changed()

    def offer_ungrouping(self, is_needed: bool) -> None:
        field = self.query_one("#ungroup", Input)
        self.query_one("#ungroup-field").display = is_needed or bool(field.value) or field.has_focus

    def _other_columns(self) -> list[str]:
        return [name for name in self._columns if name not in self._outcome["outcome"] or name in self._covariates]

    def _as_given(self, name: str) -> Any:
        return self._given.get(name) if self._outcome.get("given") else None

    @on(Select.Changed)
    @on(Input.Changed, "#ungroup")
    def _changed(self) -> None:
        has_choice = len(self._outcome.get("classes", ())) > 2 and self._value("case") != AUTO
        self.query_one("#control-field").display = has_choice
        self.query_one("#fdr-field").display = hasattr(METHODS[self.method], "fdr")
        self.post_message(self.Changed())

    @on(Input.Blurred, "#budget, #include, #exclude, #candidates")
    def _list_changed(self) -> None:  # not on each key, since half a name is an error
        self.post_message(self.Changed())

    @on(Button.Pressed, "#covariates")
    def _pick_covariates(self, event: Button.Pressed) -> None:
        def picked(names: list[str] | None) -> None:
            if names is not None:
                self._covariates = names
                event.button.label = self._covariates_label()
                self._changed()

        text = "They are in every model, so markers are chosen for what they add."
        self.app.push_screen(PickSeveral("Covariates", text, self._other_columns(), self._covariates, "Use"), picked)

    @property
    def method(self) -> str:
        return str(self._value("method"))

    def params(self) -> dict[str, Any]:
        """The selector's options."""
        size = self.query_one("#n-markers", Input).value
        if size and not int(size):
            raise InputError("A panel needs at least 1 marker. Leave the field empty to let the method decide.")
        fdr = self.query_one("#fdr", Input).value if self.query_one("#fdr-field").display else ""
        return ({"n_markers": int(size)} if size else {}) | ({"fdr": float(f"0{fdr}")} if fdr else {})

    def settings(self) -> dict[str, Any]:
        """The study options, as the `tl` functions take them."""
        settings = self._given | {"outcome": self._outcome["outcome"], "covariates": self._covariates or None}
        settings |= {name: self._as_given(name) for name in ("classes", "kind")}
        if self._outcome["kind"] == "ambiguous" and self._value("kind") != AUTO:
            settings["kind"] = self._value("kind")
        if (case := self._value("case")) != AUTO:
            control = self._value("control") if self.query_one("#control-field").display else OTHERS
            others = [name for name in self._outcome["classes"] if name not in case]
            settings |= {"classes": [list(case), others if control == OTHERS else list(control)], "kind": None}
        for option in ("ungroup", *LISTS):
            # A name that was given may hold a comma itself.
            if (text := self.query_one(f"#{option}", Input).value) != self._list_text(option):
                settings[option] = [name.strip() for name in text.split(",") if name.strip()] or None
        counts = [each.partition("=") for each in self.query_one("#budget", Input).value.split(",") if each.strip()]
        settings["budget"] = {name.strip(): int(n) if n.strip().isdecimal() else n for name, _, n in counts} or None
        groups, batch = self._value("groups"), self._value("batch")
        settings["groups"] = AUTO if groups == AUTO else next(iter(groups), None)
        settings["batch"] = AUTO if batch == AUTO else list(batch) or None
        return (
            settings
            | {"global_change": self._value("level")}
            | {name: self._value(name) for name in ("paired", "calibrate")}
        )
