"""The run on screen, and the jobs that make the next one.

The screen never reads an AnnData that a job writes to. A job works on a fork, which shares the matrix but not the
results, and the screen adopts that fork only when the job has ended. So a cancelled or failed job changes nothing.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import pandas as pd
from anndata import AnnData

from biofs import get, tl
from biofs.base.errors import InputError
from biofs.evaluation.operating import Aim
from biofs.record.replay import selector_of, study_of
from biofs.record.store import read_comparison, write_run
from biofs.record.types import QUESTIONS, Comparison, Run
from biofs.selectors.stackfeat.account import StackFeatAccount
from biofs.tl._compare import Contest
from biofs.tl._evaluate import questions
from biofs.tl._select import Selection


def fork(adata: AnnData) -> AnnData:
    """The same data, with its own places for results."""
    shared = {name: dict(getattr(adata, name)) for name in ("uns", "obsm", "varm", "obsp", "varp")}
    layers = {name: layer for name, layer in adata.layers.items() if name is not None}
    obs, var = adata.obs.copy(deep=False), adata.var.copy(deep=False)
    return AnnData(adata.X, obs, var, layers=layers, raw=adata.raw, **shared)


@dataclass(frozen=True, eq=False)
class Snapshot:
    """A stored run that nothing writes to any more."""

    adata: AnnData
    key: str

    @cached_property
    def record(self) -> Run:
        return get.run(self.adata, self.key)

    @property
    def has_studies(self) -> bool:
        return self.record.settings.studies is not None

    @property
    def has_blocks(self) -> bool:
        return self.record.settings.blocks is not None

    @property
    def iterates(self) -> bool:
        """Whether more steps can be computed."""
        return isinstance(self.record.account, StackFeatAccount)

    @cached_property
    def steps(self) -> list[float]:
        """What left and right move over, such as StackFeat's iterations."""
        return self.record.account.steps()

    @cached_property
    def presence(self) -> pd.DataFrame:
        return self.record.account.presence()

    @cached_property
    def result(self) -> int:
        """The position of the panel that is evaluated, saved and exported."""
        return self.record.account.chosen_step()

    @cached_property
    def stop(self) -> int | None:
        """The position at which the method's own rule ends the run; `None` while StackFeat has not got there."""
        if not self.iterates:
            return self.result
        table = get.iterations(self.adata, self.key)
        ended = table["converged"] | (table.index >= self.record.params["max_iter"])
        return int(ended.argmax()) if ended.any() else None

    @cached_property
    def verdict(self) -> list[str]:
        return get.verdict(self.adata, self.key)

    @property
    def is_doubtful(self) -> bool:
        return self.record.status not in (None, "signal")

    @property
    def comparison(self) -> Comparison | None:
        """The stored comparison, if it is of this run's study."""
        found = read_comparison(self.adata) if "compare" in self.adata.uns else None
        return found if found and found.settings == self.record.settings else None

    @property
    def asked(self) -> dict[str, Any]:
        """The further questions that the evaluation answers."""
        options = self.record.evaluation.options if self.record.evaluation else {}
        return {name: options[name] for name in QUESTIONS if name in options}

    def asking(self, changes: dict[str, Any], n_jobs: int | None) -> "Snapshot":
        """With other questions. Only another threshold needs the evaluation again."""
        asked, earlier = dict.fromkeys(QUESTIONS) | self.asked | changes, self.record.evaluation
        if earlier is None or (aim := Aim.of(asked["specificity"], asked["sensitivity"])) != earlier.aim:
            return self.evaluated(earlier.options["permutations"] if earlier else 0, n_jobs, **changes)
        adata, study = fork(self.adata), study_of(self.adata, self.record)
        options = {name: value for name, value in earlier.options.items() if name not in QUESTIONS}
        options |= questions(study, options["model"], aim, asked["prevalence"], asked["subgroups"])
        write_run(adata, self.key, replace(self.record, evaluation=replace(earlier, options=options)))
        return Snapshot(adata, self.key)

    def with_learning_curve(self, n_jobs: int | None) -> "Snapshot":
        tl.learning_curve(adata := fork(self.adata), self.key, n_jobs=n_jobs)
        return Snapshot(adata, self.key)

    def evaluated(self, permutations: int, n_jobs: int | None, **changes: Any) -> "Snapshot":
        adata, earlier = fork(self.adata), self.record.evaluation
        # A permutation test belongs to the score on screen, so it keeps that score's folds and model.
        names = (
            ("model", "studies")
            if earlier and "studies" in earlier.tables
            else ("folds", "repeats", "model", "studies")
        )
        same = {name: value for name, value in earlier.options.items() if name in names} if earlier else {}
        seed = earlier.options["seed"] if earlier else None
        tl.evaluate(adata, self.key, permutations=permutations, n_jobs=n_jobs, rng=seed, **same | self.asked | changes)
        return Snapshot(adata, self.key)

    def compared(self, rivals: Sequence[str], n_markers: int | None, n_jobs: int | None) -> "Snapshot":
        adata, record = fork(self.adata), self.record
        methods = {record.method: selector_of(record)} | {name: name for name in rivals}
        Contest(study_of(adata, record), seed=record.seed, n_jobs=n_jobs).methods(methods, n_markers, "compare")
        return Snapshot(adata, self.key)


@dataclass(frozen=True)
class Plan:
    """A run that is yet to be made."""

    adata: AnnData
    method: str
    options: dict[str, Any]  # as `tl.select` takes them, with the outcome and the seed
    paused: bool = False
    has_studies: bool = False
    has_blocks: bool = False

    def selected(self, n_jobs: int | None) -> Snapshot:
        adata = fork(self.adata)
        tl.select(adata, method=self.method, n_jobs=n_jobs, **self.options)
        return Snapshot(adata, self.method)


class Stream:
    """StackFeat's iterations, as snapshots. After a failure or a cancellation it cannot go on: make another."""

    def __init__(self, start: Plan | Snapshot, n_jobs: int | None) -> None:
        self._start, self._n_jobs = start, n_jobs
        self._key = start.key if isinstance(start, Snapshot) else start.method

    @cached_property
    def _adata(self) -> AnnData:
        return fork(self._start.adata)

    @cached_property
    def _iterations(self) -> Iterator[object]:
        if isinstance(self._start, Plan):
            return tl.stackfeat_steps(self._adata, n_jobs=self._n_jobs, **self._start.options)
        record = self._start.record
        selector = selector_of(record).set_params(n_iter=None)
        iterations = Selection(study_of(self._adata, record), selector, self._key, record.seed, self._n_jobs).steps()
        for _ in self._start.steps:
            next(iterations)
        if get.run(self._adata, self._key).markers != record.markers:
            raise InputError(
                f"This run cannot be carried on: its iterations do not repeat here. It was made with biofs "
                f"{record.versions['biofs']}. Start a new run instead."
            )
        return iterations

    def advance(self) -> Snapshot:
        """The run with one more iteration."""
        next(self._iterations)
        return Snapshot(fork(self._adata), self._key)
