"""The first screen: an example, a file, a saved run or an accession."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.suggester import Suggester
from textual.widgets import DirectoryTree, Footer, Input, Label, OptionList, Static
from textual.widgets.option_list import Option

from biofs.tui.background import import_libraries, in_background
from biofs.tui.screens.base import Page
from biofs.tui.screens.dialogs import Ask, Pick
from biofs.tui.text import KEY, MUTED, WARN, line, printable
from biofs.tui.widgets.status import StatusBar, TitleBar

if TYPE_CHECKING:
    from anndata import AnnData

    from biofs.datasets.source import Source

EXAMPLES = {
    "leukemia": "79 patients x 12,625 probe sets: BCR/ABL or not",
    "spambase": "4,601 e-mails x 57 features: the HCVR paper's data",
}
FIELDS = {
    "data": ("Data", "a table, .h5ad, *.sf, GSE19804; a.csv + b.csv; rna=a.csv + protein=b.csv"),
    "samples": ("Sample sheet", "optional: a table that holds the outcome"),
    "outcome": ("Outcome", "optional: a column of numbers that is no feature"),
}
# The options of `read` that no question asks for. Those that take several words take them with commas.
READING = {
    "features": "Columns that are features, although they are named like annotation. Separate them with commas.",
    "missing": "More words or codes for a missing value. Separate them with commas.",
    "values": "The quantity to read where each sample has several, such as iBAQ or TPM.",
    "long": "The sample, feature and value columns of a long table. Separate them with commas.",
    "transcripts": "A table of transcripts and their genes, or a GTF file, by which to sum to genes.",
    "rank": "The taxonomic rank of the features, such as genus.",
    "taxonomy": "QIIME's taxonomy of the features.",
}
SEVERAL = ("features", "missing", "long")
HINT = line(
    ("enter", KEY),
    " opens; ",
    ("tab", KEY),
    " moves on; ",
    ("→", KEY),
    " completes a path; ",
    ("ctrl+q", KEY),
    " quits.",
)


class Paths(Suggester):
    """Completes a path as it is typed."""

    def __init__(self) -> None:
        super().__init__(use_cache=False, case_sensitive=True)

    async def get_suggestion(self, value: str) -> str | None:
        folder, slash, start = value.rpartition("/")
        try:
            names = (
                path.name + "/" * path.is_dir()
                for path in Path(folder + slash).expanduser().iterdir()
                if path.name.startswith(start)
            )
            return folder + slash + min(names)
        except (OSError, ValueError, RuntimeError):  # no such folder, no match, or no such user
            return None


class Files(DirectoryTree):
    ICON_NODE, ICON_NODE_EXPANDED, ICON_FILE = "▸ ", "▾ ", "  "

    def filter_paths(self, paths: Iterable[Path]) -> list[Path]:
        return [path for path in paths if not path.name.startswith(".")]

    def process_label(self, label: str | Text) -> Text:
        return Text(printable(label))


class OpenScreen(Page):
    AUTO_FOCUS = "#examples"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+o", "reading", "Reading options")]

    def __init__(self, source: "Source | None", settings: dict[str, Any]) -> None:
        super().__init__()
        self._source, self._settings = source, settings
        self._reading: dict[str, Any] = {}  # the options that were set here
        self._lacks_sheet: str | None = None  # the data that were read last, if they came with no annotation

    def compose(self) -> ComposeResult:
        yield TitleBar("Choose markers, and see which of them hold")
        with Vertical(id="open"):
            options = (Option(line((name, "bold"), "  ", (text, MUTED)), name) for name, text in EXAMPLES.items())
            examples = OptionList(*options, id="examples", classes="pane")
            examples.border_title = "Try an example"
            yield examples
            with Vertical(id="own", classes="pane") as own:
                own.border_title = "Or open a file, a saved run or a GEO accession"
                for name, (label, hint) in FIELDS.items():
                    with Horizontal(classes="field"):
                        yield Label(label)
                        yield Input(
                            placeholder=hint, id=name, compact=True, suggester=None if name == "outcome" else Paths()
                        )
                yield Static(line(("Or pick a file:", MUTED)), id="browse")
                yield Files(Path.cwd())
        yield StatusBar()
        yield Footer(compact=True)

    def on_mount(self) -> None:
        self.status.hint = HINT
        if self._source:
            self.query_one("#data", Input).value = self._source.text
            self.query_one("#samples", Input).value = str(self._source.reading.get("samples", ""))
            self.query_one("#data").focus()
            self.spawn(self._open, self._source.text, True)
        else:
            self.spawn(in_background, import_libraries, group="imports")

    @on(OptionList.OptionSelected)
    def _open_example(self, event: OptionList.OptionSelected) -> None:
        self.spawn(self._open, event.option_id, False)

    @on(DirectoryTree.FileSelected)
    def _open_file(self, event: DirectoryTree.FileSelected) -> None:
        field = "samples" if self._lacks_sheet == self._typed("data") else "data"
        if field == "data":
            self.query_one("#samples", Input).clear()
        self.query_one(f"#{field}", Input).value = str(event.path.relative_to(Path.cwd()))
        self._open_typed()

    @on(Input.Submitted)
    def _open_typed(self) -> None:
        if data := self._typed("data"):
            self.spawn(self._open, data, True)
        else:
            self.query_one("#data").focus()

    def action_reading(self) -> None:
        self.spawn(self._set_option)

    async def _set_option(self) -> None:
        forget = ["forget these"] if self._reading else []
        current = "; ".join(f"{name}: {value}" for name, value in self._reading.items()) or "None is set."
        name = await self.app.push_screen_wait(Pick("Reading options", current, [*READING, *forget]))
        if name in forget:
            self._reading.clear()
        elif name and (typed := await self.app.push_screen_wait(Ask(f"Set {name}", READING[name], {name: ""}, "Set"))):
            self._reading[name] = [word.strip() for word in typed[0].split(",")] if name in SEVERAL else typed[0]

    def _typed(self, name: str) -> str:
        return self.query_one(f"#{name}", Input).value.strip()

    async def _open(self, data: str, with_fields: bool) -> None:
        label = f"Reading {data}"
        await self.compute(label, import_libraries)
        from biofs.base.options import as_list
        from biofs.datasets.source import Source
        from biofs.io import ChoiceNeeded

        is_given = self._source is not None and self._source.text == data
        source = self._source if self._source and is_given else Source.typed(data)
        settings = dict(self._settings) if is_given else {}
        if with_fields:
            reading = {name: value for name, value in source.reading.items() if name != "samples"} | self._reading
            source = replace(
                source, reading=reading | ({"samples": sheet} if (sheet := self._typed("samples")) else {})
            )
            if outcome := self._typed("outcome"):
                settings["outcome"] = [name.strip() for name in outcome.split(",")]
        while True:
            self.biofs.notices.clear()
            try:
                adata = await self.compute(
                    label, source.load, annotation(source, settings), as_list(settings.get("outcome"))
                )
                break
            except ChoiceNeeded as question:
                heading = f"Choose the {question.option.replace('_', ' ')}"
                answer = await self.app.push_screen_wait(Pick(heading, question.reason, question.choices))
                if answer is None:
                    return
                source = replace(source, reading=source.reading | {question.option: answer})
        self._lacks_sheet, self.status.hint = None, HINT
        if adata.obs.columns.empty:
            self._ask_for_sheet(data, adata)
        else:
            await self._show(adata, source, settings)

    def _ask_for_sheet(self, data: str, adata: "AnnData") -> None:
        self._lacks_sheet = data
        self.query_one("#samples").focus()
        self.status.hint = line(
            (f"{adata.n_obs:,} samples, but no outcome.", f"bold {WARN}"),
            " Give a sample sheet, or name the outcome's column.",
        )

    async def _show(self, adata: "AnnData", source: "Source", settings: dict[str, Any]) -> None:
        from biofs import get
        from biofs.tui.runs import Snapshot
        from biofs.tui.screens.run import RunScreen
        from biofs.tui.screens.study import StudyScreen

        keys = [] if settings or source.where or source.others or source.blocks else get.runs(adata)
        if len(keys) > 1:
            key = await self.app.push_screen_wait(Pick("Choose a run", f"{source.data} holds several runs.", keys))
            keys = [key] if key else []
        if keys:
            get.run(adata, keys[0])  # a record from a newer biofs is refused here
            self.app.push_screen(RunScreen(Snapshot(adata, keys[0]), source))
        else:
            self.app.push_screen(StudyScreen(adata, source, settings))


def annotation(source: "Source", settings: dict[str, Any]) -> list[str]:
    """The columns that the options name, which are no features even if they hold numbers."""
    from biofs.base.options import as_list

    named = [name for option in ("outcome", "groups", "covariates", "batch") for name in as_list(settings.get(option))]
    return [name for name in named if name != "auto"] + list(source.pattern or ())[:1]
