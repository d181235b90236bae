"""The table of a run's markers and runners-up."""

import numpy as np
import pandas as pd
from anndata import AnnData

from biofs.selectors.base import Selector
from biofs.selectors.stackfeat import StackFeat
from biofs.study import Study
from biofs.study.effects import effects

RUNNERS_UP = 20


def marker_table(adata: AnnData, study: Study, selector: Selector, features: pd.DataFrame | None) -> pd.DataFrame:
    """What cannot be worked out later without the matrix. `features` is the selector's own table."""
    chosen = selector.order_
    wider = selector.panel_of(len(chosen) + RUNNERS_UP)
    if isinstance(selector, StackFeat) and features is not None:
        wider = features["feature"].to_numpy()  # already in order of how near each came
    columns = np.concatenate([chosen, wider[~np.isin(wider, chosen)][:RUNNERS_UP]]).astype(np.intp)
    sizes = effects(study, columns)
    target = np.abs(sizes).argmax(axis=1)
    if features is not None and "target" in features:
        target = features.set_index("feature")["target"].reindex(columns).fillna(0).to_numpy(dtype=np.intp)
    effect = sizes[np.arange(len(columns)), target]
    text = {"direction": [study.cohort.outcome.direction(*each) for each in zip(effect, target, strict=True)]}
    if "symbol" in adata.var:
        text["symbol"] = ["" if pd.isna(symbol) else str(symbol) for symbol in adata.var["symbol"].iloc[columns]]
    coded = {name: pd.Categorical(pd.Index(values, dtype=object)) for name, values in text.items()}
    return pd.DataFrame({"feature": columns, "effect": effect} | coded)
