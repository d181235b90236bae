"""The run on screen, and the jobs that make the next one.

The screen never reads an AnnData that a job writes to. A job works on a fork, which shares the matrix but not the
results, and the screen adopts that fork only when the job has ended. So a cancelled or failed job changes nothing.
"""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

from anndata import AnnData

from biofs import get, tl
from biofs.base.errors import InputError
from biofs.record import Comparison, Run, read_comparison
from biofs.record.replay import selector_of, study_of
from biofs.tui.text import METHOD_NAMES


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
    def method_name(self) -> str:
        return METHOD_NAMES.get(self.record.method, self.record.method)

    @property
    def iterates(self) -> bool:
        return "iterations" in self.record.tables

    @cached_property
    def steps(self) -> list[float]:
        """What left and right move over: StackFeat's iterations, HCVR's thresholds, or nothing."""
        if self.iterates:
            return list(range(1, self.record.facts["n_iter"] + 1))
        return get.sweep(self.adata, self.key).index.tolist() if "sweep" in self.record.tables else []

    @cached_property
    def stop(self) -> int | None:
        """The position at which the method's own rule ends the run; `None` while StackFeat has not got there."""
        if not self.iterates:
            return self.steps.index(self.record.facts["threshold"]) if self.steps else 0
        table = get.iterations(self.adata, self.key)
        ended = table["converged"] | (table.index >= self.record.params["max_iter"])
        return int(ended.argmax()) if ended.any() else None

    @property
    def result(self) -> int:
        """The position of the panel that is evaluated, saved and exported."""
        return len(self.steps) - 1 if self.iterates else self.stop or 0

    @cached_property
    def verdict(self) -> list[str]:
        return get.verdict(self.adata, self.key)

    @property
    def is_doubtful(self) -> bool:
        return self.verdict[0].startswith("No evidence")

    @property
    def comparison(self) -> Comparison | None:
        """The stored comparison, if it is of this run's study."""
        found = read_comparison(self.adata) if "compare" in self.adata.uns else None
        return found if found and found.settings == self.record.settings else None

    def evaluated(self, permutations: int, n_jobs: int | None) -> "Snapshot":
        adata, earlier = fork(self.adata), self.record.evaluation
        # A permutation test belongs to the score on screen, so it keeps that score's folds and model.
        same = {name: earlier.options[name] for name in ("folds", "repeats", "model")} if earlier else {}
        seed = earlier.options["seed"] if earlier else None
        tl.evaluate(adata, self.key, permutations=permutations, n_jobs=n_jobs, rng=seed, **same)
        return Snapshot(adata, self.key)

    def compared(self, rivals: Sequence[str], n_markers: int | None, n_jobs: int | None) -> "Snapshot":
        adata, record = fork(self.adata), self.record
        study_of(adata, record)  # refuses data that have changed since the run
        methods = {record.method: selector_of(record)} | {name: name for name in rivals}
        tl.compare(
            adata, methods=methods, n_markers=n_markers, n_jobs=n_jobs, rng=record.seed, **asdict(record.settings)
        )
        return Snapshot(adata, self.key)


@dataclass(frozen=True)
class Plan:
    """A run that is yet to be made."""

    adata: AnnData
    method: str
    options: dict[str, Any]  # as `tl.select` takes them, with the outcome and the seed
    paused: bool = False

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
        study_of(self._adata, record)  # refuses data that have changed since the run
        params = {name: value for name, value in record.params.items() if name not in ("n_iter", "random_state")}
        iterations = tl.stackfeat_steps(
            self._adata, rng=record.seed, key_added=self._key, n_jobs=self._n_jobs, **asdict(record.settings), **params
        )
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
