"""A run: its views, the jobs that add to it, and the ways to take it away."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from pathlib import Path
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widget import Widget
from textual.widgets import ContentSwitcher, Footer, Tab, Tabs

from biofs import get, io, results
from biofs.base.errors import InputError
from biofs.datasets.source import Source
from biofs.evaluation.operating import RATES, require_two_classes
from biofs.selectors.registry import DEFAULT_METHODS, METHODS
from biofs.tui import validating
from biofs.tui.runs import Plan, Snapshot
from biofs.tui.screens.dialogs import Ask, Confirm, Notice, PickSeveral
from biofs.tui.screens.player import Player
from biofs.tui.screens.recipe import Recipe
from biofs.tui.screens.search import Search
from biofs.tui.text import GOOD, KEY, MUTED, WARN, counted, line, some
from biofs.tui.widgets.associations import Associations
from biofs.tui.widgets.blocks import Blocks
from biofs.tui.widgets.clinical import Clinic, Learning
from biofs.tui.widgets.comparison import Comparison
from biofs.tui.widgets.growth import Growth
from biofs.tui.widgets.iterations import Iterations
from biofs.tui.widgets.marker import Marker
from biofs.tui.widgets.performance import Performance
from biofs.tui.widgets.sizes import Sizes
from biofs.tui.widgets.stability import Stability
from biofs.tui.widgets.status import StatusBar, TitleBar
from biofs.tui.widgets.studies import Studies
from biofs.tui.widgets.table import Table
from biofs.tui.widgets.thresholds import Thresholds
from biofs.tui.widgets.timeline import Timeline
from biofs.tui.widgets.view import View

FIRST_VIEWS: dict[str, type[View]] = {"stackfeat": Iterations, "hcvr": Thresholds, "forward": Growth}
ALL_NAMES_WIDTH = 130


class RunScreen(Player):
    AUTO_FOCUS, TOASTS_WARNINGS = "", True
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("slash", "search", "Find"),
        Binding("e", "evaluate", "Evaluate"),
        Binding("s", "save", "Save"),
        Binding("x", "export", "Export"),
        Binding("r", "recipe", "Repeat"),
        Binding("p", "permute", show=False),
        Binding("c", "compare", show=False),
        Binding("o", "operate", show=False),
        Binding("g", "subgroups", show=False),
        Binding("l", "learn", show=False),
        Binding("v", "validate", show=False),
        Binding("n", "new", show=False),
        *(Binding(str(number % 10), f"view({number - 1})", show=False) for number in range(1, 11)),
    ]

    def __init__(self, start: Plan | Snapshot, source: Source) -> None:
        super().__init__(start)
        self.source, self._saved = source, self.run
        method = start.method if isinstance(start, Plan) else start.record.method
        kinds = [FIRST_VIEWS.get(method), Stability, Marker, Performance, Sizes, Comparison, Associations]
        kinds += [*[Studies] * start.has_studies, *[Blocks] * start.has_blocks, Clinic, Learning]
        self.views = [kind(id=kind.__name__.lower()) for kind in kinds if kind]
        self.view = self.views[0]
        self._first_stop: Widget | None = None

    @property
    def is_unsaved(self) -> bool:
        return self.run is not self._saved

    def compose(self) -> ComposeResult:
        yield TitleBar(self.source.title)
        tabs = Tabs(*(Tab(label, id=f"tab-{at}") for at, label in enumerate(self._labels())))
        tabs.can_focus = False
        yield tabs
        yield Timeline()
        yield ContentSwitcher(*self.views)
        yield StatusBar()
        yield Footer(compact=True)

    def _labels(self) -> list[Content]:
        """On a narrow screen, either the main views or the later ones have their names."""
        first, is_wide = [type(view) for view in self.views].index(Associations), self.app.size.width >= ALL_NAMES_WIDTH
        is_later = self.views.index(self.view) >= first
        return [
            line(
                (str((at + 1) % 10) if at < 10 else "l", KEY), f" {view.LABEL}" * (is_wide or is_later == (at >= first))
            )
            for at, view in enumerate(self.views)
        ]

    def on_resize(self) -> None:
        for tab, label in zip(self.query(Tab), self._labels(), strict=False):
            if tab.label.plain != label.plain:
                tab.label = label

    def show_steps(self) -> None:
        self.action_view(self.views.index(self.view) if self.view.FOLLOWS_STEPS else 0)

    def draw(self) -> None:
        self.status.hint = self._hint()
        if (run := self.run) is None:
            return
        title, record = self.query_one(TitleBar), run.record
        outcome = ", ".join(record.settings.outcome)
        title.subject = f"{self.source.title} · {run.record.label} · {outcome}: {record.description}"
        title.state = line(("● unsaved", WARN) if self.is_unsaved else ("✓ saved", GOOD))
        timeline = self.query_one(Timeline)
        timeline.show(run, self.position, self.playing)
        timeline.display = bool(run.steps) and self.view.FOLLOWS_STEPS
        switcher = self.query_one(ContentSwitcher)
        try:
            self.view.sync(run, self.position)
        except Exception as error:
            self.report(error)
        switcher.current = self.view.id
        if self.view.first_stop is not self._first_stop:
            self._first_stop = self.view.first_stop
            self.set_focus(self._first_stop)

    def _hint(self) -> Content:
        def press(key: str, text: str) -> Content:
            return line((key, KEY), f" {text}  ")

        if (run := self.run) is None:
            return line("Nothing was computed. ", press("space", "tries again;"), press("n", "changes the options."))
        if self.playing:
            return press("space", "pauses")
        if run.record.status == "unsound":
            return line((run.verdict[0], WARN))
        if run.stop is None and run.record.evaluation is None:
            return line(press("→", "next iteration"), press("space", "play"), press("End", "run to convergence"))
        if run.record.evaluation is None:
            size = (
                f"{counted(len(run.record.markers), 'marker')}, not yet tested"
                if run.record.markers
                else "The panel is empty"
            )
            return line((f"{size}. ", MUTED), press("e", "scores the method on held-out patients."))
        if isinstance(self.view, Performance):
            return line(
                press("p", "permutation test"),
                press("c", "compare methods"),
                press("v", "validate"),
                press("n", "new run"),
            )
        return line((run.verdict[0], WARN if run.is_doubtful else MUTED))

    def action_view(self, position: int) -> None:
        if position < len(self.views):
            self.view = self.views[position]
            self.on_resize()
            self.query_one(Tabs).active = f"tab-{position}"
            self.draw()

    def on_tabs_tab_activated(self, event: Tabs.TabActivated) -> None:
        if event.tab.id == event.tabs.active and self.view is not self.views[at := int(event.tabs.active[4:])]:
            self.action_view(at)

    def _go_to(self, kind: type[View]) -> None:
        self.action_view(self.views.index(self.query_one(kind)))

    @on(Table.Chosen)
    def _chosen(self, event: Table.Chosen) -> None:
        self._open_marker(event.row["feature"])

    def _open_marker(self, feature: str | None) -> None:
        if feature is not None:
            self._go_to(Marker)
            self.query_one(Marker).open(feature)

    def action_search(self) -> None:
        if self.run:
            self.app.push_screen(Search(self.run), self._open_marker)

    def action_recipe(self) -> None:
        if self.run:
            self.app.push_screen(Recipe(self.run))

    def _job(self, work: Callable[[Snapshot], Awaitable[None]]) -> None:
        if self.is_busy:
            self.notify("Still working. Wait for it, or cancel it with esc.", timeout=3)
        elif self.run:
            self.spawn(work, self.run)

    def action_evaluate(self) -> None:
        if self.run and self.run.record.status:
            self._go_to(Performance)
        else:
            self._job(self._evaluate)

    async def _evaluate(self, run: Snapshot, permutations: int = 0) -> None:
        started_at = self.view
        self.replace_run(await self.compute("Evaluating", run.evaluated, permutations, self.biofs.n_jobs))
        if self.view is started_at and not isinstance(self.view, Stability | Sizes | Blocks | Clinic):
            self._go_to(Performance)

    def action_permute(self) -> None:
        self._job(self._permute)

    async def _permute(self, run: Snapshot) -> None:
        text = "Each shuffle of the outcome takes as long as an evaluation. A clear failure stops the test early."
        if answer := await self.app.push_screen_wait(Ask("Permutation test", text, {"Shuffles": "99"}, "Test")):
            if not answer[0].isdecimal():
                raise InputError(f"The number of shuffles must be a whole number, not {answer[0]!r}.")
            await self._evaluate(run, int(answer[0]))

    def action_compare(self) -> None:
        self._job(self._compare)

    async def _compare(self, run: Snapshot) -> None:
        others = [name for name in dict.fromkeys([*DEFAULT_METHODS, *METHODS]) if name != run.record.method]
        others = [name for name in others if name != "fixed" or run.record.settings.include]
        question = PickSeveral(
            "Compare", f"Methods to test against {run.record.label}.", others, DEFAULT_METHODS, "Compare"
        )
        if rivals := await self.app.push_screen_wait(question):
            size = run.record.params.get("n_markers")  # a run that was held to a size is compared at that size
            self._go_to(Comparison)
            self.replace_run(await self.compute("Comparing", run.compared, rivals, size, self.biofs.n_jobs))

    def action_operate(self) -> None:
        self._job(self._operate)

    async def _operate(self, run: Snapshot) -> None:
        require_two_classes(run.record.kind, "an operating point")
        text = (
            "Set the panel's threshold for a specificity or a sensitivity, such as 0.95; that repeats the evaluation. "
            "PPV and NPV are given at the prevalence."
        )
        fields = {name.capitalize(): str(run.asked.get(name, "auto")) for name in (*RATES, "prevalence")}
        if answer := await self.app.push_screen_wait(Ask("Operating point", text, fields, "Set")):
            try:
                values = [None if each == "auto" else float(each) for each in answer]
            except ValueError:
                raise InputError("Give each as a number between 0 and 1, or as auto.") from None
            await self._ask(run, dict(zip(map(str.lower, fields), values, strict=True)))

    def action_subgroups(self) -> None:
        self._job(self._subgroups)

    async def _subgroups(self, run: Snapshot) -> None:
        settings = run.record.settings
        if not (columns := [str(name) for name in run.adata.obs if name not in (*settings.outcome, settings.groups)]):
            raise InputError("This study has no other annotation to form subgroups by.")
        question = PickSeveral("Subgroups", "Break the score down by.", columns, run.asked.get("subgroups", ()), "Show")
        if (picked := await self.app.push_screen_wait(question)) is not None:
            await self._ask(run, {"subgroups": picked})

    async def _ask(self, run: Snapshot, changes: dict[str, object]) -> None:
        self._go_to(Clinic)
        self.replace_run(await self.compute("Evaluating", run.asking, changes, self.biofs.n_jobs))

    def action_learn(self) -> None:
        self._go_to(Learning)
        if self.run and not self.run.record.has_learning_curve:
            self._job(self._learn)

    async def _learn(self, run: Snapshot) -> None:
        self.replace_run(await self.compute("Learning curve", run.with_learning_curve, self.biofs.n_jobs))

    def action_validate(self) -> None:
        self._job(self._validate)

    async def _validate(self, run: Snapshot) -> None:
        text, fields = validating.TEXT, validating.fields(run)
        while answer := await self.app.push_screen_wait(Ask("Validate in a new cohort", text, fields, "Validate")):
            fields = dict(zip(fields, answer, strict=True))
            try:
                if await self._may_write(await self.compute("Freezing", validating.paths, run, fields)):
                    verdict = await self.compute("Validating", validating.validate, run, fields)
                    self.biofs.written.append(report := f"Wrote the validation in {fields['Folder']}")
                    self.app.push_screen(Notice("Validation", "\n\n".join(verdict), f"{report}: open its report.html."))
                    return
            except InputError as error:  # most are put right by another answer
                text = str(error)

    def action_save(self) -> None:
        self._job(self._save)

    async def _save(self, run: Snapshot, then: Callable[[], object] | None = None) -> None:
        text = f"Writes {', '.join(results.FILES)}."
        if run.record.evaluation is None:
            text += " The run is not evaluated, so they will hold no held-out score."
        folder = await self._place(Ask("Save the run", text, {"Folder": "results"}, "Save"), results.FILES)
        if folder:
            await self._write(
                f"Saved the run in {folder}", partial(results.save, run.adata, folder, run.key, overwrite=True)
            )
            self._saved = run
            self.draw()
            if then:
                then()

    def action_export(self) -> None:
        self._job(self._export)

    async def _export(self, run: Snapshot) -> None:
        table, when = get.markers(run.adata, run.key), ""
        if run.steps:
            when = f" at {run.record.account.step_name} {run.steps[run.result]:g}"
        text = f"The run's {counted(len(table), 'marker')}{when}, as CSV: {some(run.record.markers) or 'none'}."
        if path := await self._place(Ask("Export the markers", text, {"File": "markers.csv"}, "Export"), [""]):
            await self._write(f"Exported {counted(len(table), 'marker')} to {path}", partial(io.write_csv, table, path))

    async def _place(self, question: Ask, names: Sequence[str]) -> Path | None:
        """Where to write the files of these names, once the user has agreed to replace what is there."""
        if not (answer := await self.app.push_screen_wait(question)):
            return None
        place = Path(answer[0]).expanduser()
        return place if await self._may_write([place / name for name in names]) else None

    async def _may_write(self, paths: Sequence[Path]) -> bool:
        results.require_free(paths, overwrite=True)
        taken = [str(path) for path in paths if path.exists()]
        replace = Confirm("Replace?", f"Already there: {some(taken)}.", {"y": "Replace"})
        return not taken or await self.app.push_screen_wait(replace) == "y"

    async def _write(self, report: str, write: Callable[[], None]) -> None:
        # A write cannot be called back, so it cannot be cancelled either.
        self.status.cancellable = False
        try:
            await self.compute("Writing", write)
        finally:
            self.status.cancellable = True
        self.biofs.written.append(report)
        self.notify(f"{report}.", markup=False)

    def action_new(self) -> None:
        from biofs.tui.screens.study import StudyScreen

        def go() -> None:
            if isinstance(self.start, Plan):
                self.app.pop_screen()
            else:
                self.app.switch_screen(StudyScreen.like(self.start, self.source))

        self.leave("Leave", go)

    def leave(self, verb: str, go: Callable[[], object]) -> None:
        def answered(answer: str | None) -> None:
            if answer == "d":
                go()
            elif answer == "s":
                self.spawn(self._save, self.run, go)

        if not self.status.cancellable:
            self.notify("Still writing. Try again in a moment.", timeout=3)
        elif self.is_unsaved:
            answers = {"s": "Save first", "d": f"Discard and {verb.lower()}"}
            self.app.push_screen(
                Confirm(f"{verb} without saving?", "This run is not on disk as it now stands.", answers), answered
            )
        else:
            go()
