"""The real data sets that ship with biofs."""

from importlib.resources import as_file, files
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from biofs.study.matrix import DECLARED


def _table(name: str, **options: Any) -> pd.DataFrame:
    with as_file(files("biofs.data") / name) as path:
        return pd.read_csv(path, **options)


def _annotated(values: pd.DataFrame, obs: pd.DataFrame) -> AnnData:
    var = pd.DataFrame(index=values.columns.rename(None))
    return AnnData(np.ascontiguousarray(values, dtype=np.float32), obs=obs, var=var)


def leukemia() -> AnnData:
    """B-cell acute lymphoblastic leukaemia, 79 patients x 12,625 probe sets (Chiaretti et al. 2004).

    `obs["label"]` is `BCR/ABL` or `NEG`; `obs` also has `age` and `sex`.
    """
    obs = _table("leukemia_samples.csv.gz", dtype={"sample": str, "label": "category", "sex": "category"})
    obs = obs.set_index("sample").rename_axis(None)
    return _annotated(_table("leukemia.csv.gz", index_col=0).T.loc[obs.index], obs)


def spambase() -> AnnData:
    """The HCVR paper's data: 4,601 e-mails x 57 features (Hopkins et al. 1999), with the outcome in `obs["label"]`."""
    table = _table("spambase.csv.gz", dtype={"label": "category"}).rename(index=str)
    adata = _annotated(table.drop(columns="label"), table[["label"]])
    adata.uns[DECLARED] = "none"  # these are no intensities, whatever their range
    return adata
