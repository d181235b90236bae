"""Every feature on its own, under a run's design."""

import pandas as pd
from anndata import AnnData

from biofs.record.replay import study_of
from biofs.record.store import read_run
from biofs.study import Study
from biofs.tl._associations import association_table, tested

LEVEL = 0.05


def associations(adata: AnnData, key: str | None = None) -> pd.DataFrame:
    """The table of `tl.associations` for the run's study, with `selected` for its markers.

    Returns
    -------
    A row per feature, with the columns of `tl.associations` and `selected`.
    """
    record = read_run(adata, key)
    table = association_table(study_of(adata, record))
    return table.assign(selected=table.index.isin(record.markers))


def association_test(study: Study) -> str:
    """How each feature was tested, to follow "by"."""
    adjusters = [*(study.settings.covariates or ()), *(["batch"] if study.cohort.batch is not None else ())]
    return tested(study).description + f", adjusted for {', '.join(adjusters)}" * bool(adjusters)


def association_count(table: pd.DataFrame) -> str:
    """How many features of a table of associations are significant, in a sentence."""
    passes = table["q_value"] < LEVEL
    sentence = f"{passes.sum():,} of {table['q_value'].count():,} tested features have q below {LEVEL:g}"
    if "selected" in table and (chosen := table["selected"]).any():
        sentence += f", and {passes[chosen].sum():,} of the {chosen.sum():,} in the panel"
    return f"{sentence}."


def volcano_axis(table: pd.DataFrame, effect_label: str) -> tuple[str, str]:
    """The column that a volcano plot spreads sideways, and its label."""
    return ("log_fold_change", "log fold change") if "auc" in table else ("effect", effect_label)
