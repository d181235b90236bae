"""A study that can be run: its design has an outcome, values and no fault."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
import pandas as pd
from anndata import AnnData

from biofs.base.errors import InputError, listing
from biofs.base.options import as_list
from biofs.base.types import Floats, Ints, Matrix
from biofs.kernels.dense import dense_columns, residuals, standardised
from biofs.outcomes import Cohort
from biofs.outcomes.columns import labels
from biofs.scales import Transform
from biofs.study.annotation import column_name
from biofs.study.blocks import BLOCK, SHOWN, block_labels
from biofs.study.design import Design, read_design
from biofs.study.matrix import fingerprint
from biofs.study.outcome import columns_of
from biofs.study.settings import Request, Settings
from biofs.study.values import Values

_loaded: ContextVar[dict[tuple[int, str], "Study"] | None] = ContextVar("loaded", default=None)


@dataclass(frozen=True, eq=False)
class Study(Design):
    cohort: Cohort
    values: Values

    @property
    def X(self) -> Matrix:
        return self.values.X

    @property
    def features(self) -> pd.Index:
        return self.values.features

    @cached_property
    def fingerprint(self) -> str:
        settings = self.settings
        used = [*(each for name in settings.outcome for each in columns_of(self.obs, name)), *as_list(settings.groups)]
        used += [*as_list(settings.covariates), *as_list(settings.batch)]
        annotation = pd.DataFrame({at: labels(self.obs[column_name(self.obs, name)]) for at, name in enumerate(used)})
        names = self.features
        if self.values.blocks:
            names = names.astype(object) + " in " + np.asarray(block_labels(self.values), dtype=object)
        return fingerprint(self.X, annotation, names)

    def show_blocks(self) -> None:
        """Leave a run's blocks in `var`, for its tables and plots, unless they are those of `pp.stack`."""
        if self.settings.blocks not in (None, BLOCK):
            self.adata.var[SHOWN] = block_labels(self.values)

    @cached_property
    def fitted_transform(self) -> Transform:
        """The transform, learnt from all the samples."""
        return self.transform.fit(self.X)

    def transformed(self, columns: Ints) -> Floats:
        """Some features as the selector saw them."""
        return dense_columns(self.fitted_transform.apply(self.X, columns), slice(None))

    def effects(self, columns: Ints) -> Floats:
        """Each feature's own effect size, features x targets, compared within batches."""
        values = standardised(self.transformed(columns))
        if self.cohort.batch is not None:
            values = standardised(np.round(residuals(values, self.cohort.batch_columns()), 9))
        return self.cohort.outcome.effects(values)


def load_study(adata: AnnData, asked: Request | Settings) -> Study:
    """The study, or the first fault of its design as an error."""
    loaded = {} if (kept := _loaded.get()) is None else kept
    if (id(adata), repr(asked)) not in loaded:
        design = read_design(adata, asked)
        if design.cohort is None:
            columns = listing(adata.obs.columns, 12)
            raise InputError(f"Name the outcome (--outcome). The annotation columns are {columns}.")
        if design.faults:
            raise InputError(design.faults[0].finding, design.faults[0].advice)
        study = Study(**{each.name: getattr(design, each.name) for each in fields(design)})
        loaded[id(adata), repr(asked)] = loaded[id(adata), repr(study.settings)] = study
    return loaded[id(adata), repr(asked)]


@contextmanager
def same_data() -> Iterator[None]:
    """Load each study only once in a block that changes no values and no annotation."""
    token = _loaded.set({} if _loaded.get() is None else _loaded.get())
    try:
        yield
    finally:
        _loaded.reset(token)
