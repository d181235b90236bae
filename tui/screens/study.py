"""A study before its run: the candidate outcomes, the options, and what the design checks find."""

import asyncio
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self

from anndata import AnnData
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.events import DescendantFocus
from textual.widgets import Button, Footer, Input, Static

from biofs import checks, tl
from biofs.base.errors import InputError
from biofs.base.options import as_list
from biofs.datasets.source import Source
from biofs.study import Request, load_study, read_design
from biofs.tui.background import in_background
from biofs.tui.runs import Plan, Snapshot
from biofs.tui.screens.base import Page
from biofs.tui.screens.dialogs import Ask, Pick
from biofs.tui.screens.open import annotation
from biofs.tui.screens.run import RunScreen
from biofs.tui.text import BAD, GOOD, KEY, MUTED, WARN, line, lines
from biofs.tui.widgets.options import HINTS, Options
from biofs.tui.widgets.status import StatusBar, TitleBar
from biofs.tui.widgets.table import Column, Row, Table, words
from biofs.tui.widgets.view import SETTLE_SECONDS, records

NO_OUTCOME = (
    "No column looks like an outcome. Press l to take labels from a column of text, or o to go back and give a "
    "sample sheet or name the outcome."
)
SIGNS = {"problem": ("✗ Problem: ", f"bold {BAD}"), "note": ("! Note: ", f"bold {WARN}")}


class Outcomes(Table):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "screen.start(False)", show=False)]


class StudyScreen(Page):
    AUTO_FOCUS = "#outcomes"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("r", "start(False)", "Run"),
        Binding("s", "start(True)", "Step through"),
        Binding("l", "label", "Labels from text"),
        Binding("o", "app.pop_screen", "Other data"),
    ]

    def __init__(self, adata: AnnData, source: Source, settings: dict[str, Any]) -> None:
        super().__init__()
        self.adata, self.source, self._given = adata, source, settings

    @classmethod
    def like(cls, run: Snapshot, source: Source) -> Self:
        """For another run on the data of a saved one, starting from its options."""
        return cls(run.adata, source, run.record.settings.options())

    def compose(self) -> ComposeResult:
        shape = f"{self.adata.n_obs:,} samples x {self.adata.n_vars:,} features"
        shape += f" · {assay}" if (assay := self.adata.uns.get("biofs_assay")) else ""
        yield TitleBar(f"{self.source.title} · {shape}")
        yield Outcomes("outcomes", "pane leading")
        with Horizontal(id="study"):
            with Vertical(id="form"):
                yield Options(list(map(str, self.adata.obs.columns)), self._given)
                with Horizontal(id="start"):
                    yield Button("Run (r)", "primary", action="screen.start(False)", compact=True)
                    yield Button("Step through (s)", action="screen.start(True)", compact=True)
            with VerticalScroll(id="design", classes="pane") as pane:
                pane.border_title = "Design"
                yield Static(id="findings")
        yield StatusBar()
        yield Footer(compact=True)

    def on_mount(self) -> None:
        notices = self.biofs.notices.copy().items()
        self._reading = lines(
            line(SIGNS["note"], text) if is_warning else (text, MUTED) for text, is_warning in notices
        )
        self.spawn(self._list_outcomes)

    def on_descendant_focus(self, event: DescendantFocus) -> None:
        keys = line(("↑ ↓", KEY), " choose the outcome; ", ("tab", KEY), " moves through the options.")
        self.status.hint = line(
            next((HINTS[each.id] for each in event.widget.ancestors_with_self if each.id in HINTS), keys)
        )

    async def _list_outcomes(self) -> None:
        rows = records(await self.compute("Looking for outcomes", tl.outcomes, self.adata))
        for row in rows:
            row["outcome"] = [row["column"], *([row["event"]] if row["event"] else [])]
        if given := as_list(self._given.get("outcome")):
            same = [row for row in rows if str(row["outcome"]).casefold() == str(given).casefold()]
            own = {"column": ", ".join(given), "outcome": given, "kind": "", "description": "as given", "classes": []}
            rows = [(same[0] if same else own) | {"given": True}, *(row for row in rows if row not in same)]
        columns = [
            words("column", "column", rows, 12),
            words("kind", "kind", rows, 10, spare=1),
            Column("", lambda row, _: row["description"], 30, 300),
        ]
        table = self.query_one(Outcomes)
        table.styles.height = len(rows) + 3 if rows else 5
        table.show("What should the markers predict?", rows, columns, NO_OUTCOME)
        if rows:
            self.query_one(Options).show(rows[0])
        self.query_one("#form").display = bool(rows)
        self._recheck()

    @on(Table.Highlighted)
    def _outcome_chosen(self, event: Table.Highlighted) -> None:
        self.query_one(Options).show(event.row)

    @property
    def _outcome(self) -> Row | None:
        return self.query_one(Outcomes).current

    @on(Options.Changed)
    def _recheck(self) -> None:
        if self.query_one(Outcomes).border_title:
            self.spawn(self._check, group="check")

    async def _check(self) -> None:
        box = self.query_one("#findings", Static)
        settings = self.query_one(Options).settings() if self._outcome else {}
        box.update(line(("Checking the design…", MUTED)))
        await asyncio.sleep(SETTLE_SECONDS)
        summary, findings, has_blocks = await in_background(partial(_review, self.adata, settings))
        if self._outcome:
            description, *notes = summary or [self._outcome["description"]]
            summary = [line(("Outcome: ", MUTED), (description, "bold")), *notes]
        told = [line(SIGNS[row["level"]], row["finding"], (f" {row['advice']}", MUTED)) for row in findings]
        parts = [lines(summary), *(told or [line(("✓ ", GOOD), "The design checks found nothing.")]), self._reading]
        self.query_one(Options).offer_budget(has_blocks)
        box.update(lines(filter(None, parts), gap=1))
        self.query_one(Options).offer_ungrouping(any(row["check"] == "placeholder_id" for row in findings))

    @on(Input.Submitted)
    def _submitted(self) -> None:
        self.action_start(False)

    def action_start(self, paused: bool) -> None:
        if self._outcome:
            self.spawn(self._start, paused)

    async def _start(self, paused: bool) -> None:
        form = self.query_one(Options)
        settings, method, params = form.settings(), form.method, form.params()
        study = await self.compute("Checking", load_study, self.adata, Request(**settings))  # a refusal belongs here
        options, kinds = (
            settings | params | {"rng": self.biofs.seed},
            (study.studies is not None, bool(study.values.blocks)),
        )
        plan = Plan(self.adata, method, options, paused, *kinds)
        self.app.push_screen(RunScreen(plan, self.source))

    def action_label(self) -> None:
        self.spawn(self._label)

    async def _label(self) -> None:
        obs = self.adata.obs.select_dtypes(exclude="number")
        if obs.columns.empty:
            raise InputError("These data have no column of text to take labels from.")
        question = Pick("Labels from text", "Which column holds them?", list(map(str, obs.columns)))
        if (column := await self.app.push_screen_wait(question)) is None:
            return
        examples = "\n".join(f"  {text[:60]}" for text in obs[column].dropna().astype(str).iloc[:: len(obs) // 4 + 1])
        text = f"A regular expression, such as tumor|normal, that finds the class in:\n{examples}"
        if answer := await self.app.push_screen_wait(Ask("Labels from text", text, {"Pattern": ""}, "Use")):
            source = replace(self.source, pattern=(column, answer[0]))
            adata = await self.compute("Reading", source.load, annotation(source, self._given))
            settings = self._given | {"outcome": source.pattern_column, "classes": None, "kind": None}
            self.app.switch_screen(StudyScreen(adata, source, settings))


def _review(adata: AnnData, settings: dict[str, Any]) -> tuple[list[Any], list[dict[str, Any]], bool]:
    """What a run would do with these settings, what the design checks find, and whether there are blocks."""
    try:
        found = read_design(adata, Request(**settings))
    except InputError as error:
        return [], [{"check": "", "level": "problem", "finding": str(error), "advice": ""}], False
    summary = [] if found.cohort is None or found.faults else [found.cohort.outcome.describe(), *found.notes]
    return summary, records(checks.findings(found)), found.settings.blocks is not None
