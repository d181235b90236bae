"""Where a study comes from, as the command line and the terminal UI name it."""

import json
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from biofs import datasets
from biofs.base.errors import InputError, listing, unknown

if TYPE_CHECKING:
    from anndata import AnnData

EXAMPLES = ("leukemia", "spambase")
RUN_FILE = "run.h5ad"


@dataclass(frozen=True)
class Source:
    """A file, a folder or pattern of files, a run's folder, an accession or an example, with how to read it."""

    data: str
    reading: dict[str, Any] = field(default_factory=dict)  # options of `io.read`; "rna:values" is for one block
    where: Sequence[str] = ()  # each COL=VALUE
    pattern: Sequence[str] | None = None  # a text column, and the regular expression that takes a class from it
    others: Sequence[str] = ()  # more studies, to pool with it
    pooling: dict[str, list[str]] = field(default_factory=dict)  # `--sheets`, `--platforms`, `--outcomes`, `--relabel`
    blocks: dict[str, str] = field(default_factory=dict)  # in place of `data`: several assays, to stack
    on: Sequence[str] = ()  # the columns that join those

    @classmethod
    def of(cls, adata: "AnnData") -> Self | None:
        """The source that loaded these data, if one did."""
        return cls(**json.loads(adata.uns["biofs_source"])) if "biofs_source" in adata.uns else None

    @classmethod
    def typed(cls, text: str) -> Self:
        """From one line: `a.csv + b.csv` are studies to pool, and `rna=a.csv + protein=b.csv` are blocks."""

        def at_home(file: str) -> str:
            return str(Path(file).expanduser()) if file.startswith("~") else file

        parts = [text] if os.access(text, os.F_OK) else [each.strip() for each in text.split(" + ")]
        if len(parts) > 1 and all("=" in each for each in parts):
            return cls("", blocks={name: at_home(file) for name, file in pairs_in(parts, "block", None).items()})
        first, *others = map(at_home, parts)
        return cls(first, others=others or ())

    @property
    def text(self) -> str:
        """The line that `typed` reads."""
        return " + ".join([f"{name}={file}" for name, file in self.blocks.items()] or [self.data, *self.others])

    @property
    def is_example(self) -> bool:
        return self.data in EXAMPLES and not Path(self.data).is_file() and not Path(self.data, RUN_FILE).is_file()

    @property
    def pattern_column(self) -> str | None:
        """The column that holds the classes taken by the pattern."""
        return f"{self.pattern[0]}_class" if self.pattern else None

    def load(self, annotation: Sequence[str] = (), outcome: Sequence[str] = ()) -> "AnnData":
        """Read the study. `annotation` names columns that are no features, even if they are numbers."""
        from biofs import io, pp  # slow to import, and the terminal UI opens before it reads

        if self.pooling and not self.others:
            raise InputError(f"--{next(iter(self.pooling))} is for several studies. Name two or more, or leave it out.")
        if self.others:
            adata = self._pooled(annotation, outcome)
        elif self.blocks:
            blocks = {name: self._block(name, annotation) for name in self.blocks}
            adata = pp.stack(blocks, on=self.joined_on)
        elif self.is_example:
            adata = getattr(datasets, self.data)()
        else:
            path = str(Path(self.data, RUN_FILE)) if Path(self.data, RUN_FILE).is_file() else self.data
            named = [
                *self.reading.get("annotation", ()),
                *annotation,
                *(each.partition("=")[0] for each in (*self.where, *annotation)),
            ]
            options: dict[str, Any] = self.reading | {"annotation": named}
            adata = io.read(path, **options)
        if self.where and not self.others:
            adata = pp.where(adata, *self.where)
        if self.pattern and not self.others:
            io.label_from(adata, *self.pattern, key_added=str(self.pattern_column))
        # A saved run that is merely opened keeps the source that it was made from.
        if self != Source(self.data) or "biofs_source" not in adata.uns:
            adata.uns["biofs_source"] = json.dumps(asdict(self))
        return adata

    @property
    def title(self) -> str:
        return " + ".join(self.blocks or (Path(each).name for each in (self.data, *self.others)))

    @property
    def joined_on(self) -> list[str] | dict[str, str]:
        """`on` as `pp.stack` takes it."""
        return pairs_in(self.on, "on", None) if any("=" in each for each in self.on) else list(self.on)

    def reading_of(self, block: str) -> dict[str, Any]:
        own = {key.rpartition(":")[2]: value for key, value in self.reading.items() if key.startswith(f"{block}:")}
        return {key: value for key, value in self.reading.items() if ":" not in key} | own

    def _block(self, name: str, annotation: Sequence[str]) -> "AnnData":
        from biofs.io import ChoiceNeeded

        named = [
            *annotation,
            *(each.rpartition("=")[2] for each in self.on),
            *(each.partition("=")[0] for each in self.where),
        ]
        try:
            return Source(self.blocks[name], self.reading_of(name)).load(named)
        except ChoiceNeeded as question:
            raise ChoiceNeeded(f"In {name}: {question.reason}", f"{name}:{question.option}", question.choices) from None
        except InputError as error:
            raise InputError(f"In {name}: {error}") from None

    def _pooled(self, annotation: Sequence[str], outcome: Sequence[str]) -> "AnnData":
        from biofs import pp

        studies, renaming = self.each(annotation)
        return pp.pool(studies, outcome if any(renaming.values()) else None, **renaming)

    def each(self, annotation: Sequence[str]) -> tuple[dict[str, "AnnData"], dict[str, Any]]:
        """Each study by itself under its name, and the `outcomes` and `relabel` that `pp.pool` takes."""
        if self.blocks:
            return {self.title: self.load(annotation)}, {}
        files = (self.data, *self.others)
        names = [Path(each).name.partition(".")[0].removesuffix("_series_matrix") for each in files]
        if len(set(names)) < len(names):  # such as a/counts.csv and b/counts.csv
            names = [Path(each).absolute().parent.name for each in files]
        if len(set(names)) < len(names):
            raise InputError(f"The studies {listing(files)} need different names. Rename the files.")
        sheets, platforms, outcomes = (
            pairs_in(self.pooling.get(option, ()), option, names) for option in ("sheets", "platforms", "outcomes")
        )
        relabel: dict[str, Any] = {}
        for old, new in pairs_in(self.pooling.get("relabel", ()), "relabel", None).items():
            study, _, label = old.partition(":")
            (relabel.setdefault(study, {}) if study in names and label else relabel)[
                label if study in names and label else old
            ] = new
        studies = {}
        for name, file in zip(names, files, strict=True):
            own, each_own = outcomes.get(name, "").split(","), {"samples": sheets, "platform": platforms}
            reading = self.reading | {option: given[name] for option, given in each_own.items() if name in given}
            pattern = self.pattern and (outcomes.get(name, self.pattern[0]), self.pattern[1])
            source = Source(file, reading, self.where, pattern)
            try:
                studies[name] = source.load([*annotation, *filter(None, own)])
            except InputError as error:
                raise InputError(f"In {name}: {error}") from None
            if name in outcomes and pattern:
                outcomes[name] = str(source.pattern_column)
        own_names = {name: columns.split(",") for name, columns in outcomes.items()}
        return studies, {"outcomes": own_names, "relabel": relabel}


def pairs_in(given: Sequence[str], option: str, studies: list[str] | None) -> dict[str, str]:
    """The words of an option that each read NAME=VALUE."""
    pairs = dict(each.partition("=")[::2] for each in given)
    if len(pairs) < len(given):
        raise InputError(f"--{option} has the same name twice. Give each its own.")
    for name, value in pairs.items():
        if not value:
            raise InputError(f"--{option} takes NAME=VALUE, not {name!r}.")
        if studies is not None and name not in studies:
            raise unknown("study", name, studies)
    return pairs
