"""What someone who browses a study or a run asks for, beyond the main tables."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from biofs.get._record import table_of
from biofs.record import read_run
from biofs.study import Settings, load_study


def design(adata: AnnData, outcome: str | Sequence[str], **options: Any) -> list[str]:
    """What a run with these study options would predict, and then what it would decide for the user."""
    study = load_study(adata, Settings(outcome, **options))
    return [study.cohort.outcome.describe(), *study.notes]


def kept(adata: AnnData, key: str | None = None) -> pd.DataFrame:
    """Whether HCVR keeps each feature at each threshold: the markers, then any that some threshold keeps."""
    record = read_run(adata, key)
    votes, thresholds = table_of(record, "votes"), pd.Index(record.tables["sweep"]["threshold"])
    votes = votes[votes["kept"]].astype({"feature": object})
    names = pd.Index([*record.markers, *votes["feature"].value_counts().index], name="feature", dtype=object).unique()
    present = np.zeros((len(names), len(thresholds)), dtype=bool)
    present[names.get_indexer(votes["feature"]), thresholds.get_indexer(votes["threshold"])] = True
    return pd.DataFrame(present, index=names, columns=thresholds)
