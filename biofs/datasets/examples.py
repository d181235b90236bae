"""Example studies: the real ones that ship with biofs, and simulated ones with planted markers."""

from importlib.resources import as_file, files
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from biofs.base.errors import InputError, unknown
from biofs.base.options import Seed, fraction, seed_of, stream, whole
from biofs.kernels.dense import blocks
from biofs.outcomes import KINDS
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

    Returns
    -------
    A new AnnData of log2 intensities.
    """
    obs = _table("leukemia_samples.csv.gz", dtype={"sample": str, "label": "category", "sex": "category"})
    obs = obs.set_index("sample").rename_axis(None)
    return _annotated(_table("leukemia.csv.gz", index_col=0).T.loc[obs.index], obs)


def spambase() -> AnnData:
    """The HCVR paper's data: 4,601 e-mails x 57 features (Hopkins et al. 1999), with the outcome in `obs["label"]`.

    Returns
    -------
    A new AnnData.
    """
    table = _table("spambase.csv.gz", dtype={"label": "category"}).rename(index=str)
    adata = _annotated(table.drop(columns="label"), table[["label"]])
    adata.uns[DECLARED] = "none"  # these are no intensities, whatever their range
    return adata


def simulate(
    n_samples: int = 120,
    n_features: int = 400,
    n_markers: int = 5,
    *,
    shift: float = 1.3,
    block_size: int = 10,
    correlation: float = 0.5,
    kind: str = "binary",
    rng: Seed = 0,
) -> AnnData:
    """Normal features with unit variance in correlated blocks, a few of which follow the outcome.

    Parameters
    ----------
    shift
        How far a marker moves between classes, in standard deviations. For the other kinds, what two standard
        deviations of a marker add to the outcome (in units of its noise) or to the log hazard. Signs alternate.
    block_size, correlation
        Neighbouring features share noise at this correlation. Markers share none, so nothing else is informative.
    kind
        `"binary"` (case, control), `"multiclass"` (A, B, C; markers take the classes in turn), `"continuous"`
        or `"survival"`.

    Returns
    -------
    The outcome is `obs["label"]`, or `obs["time"]` and `obs["event"]`. `var["planted"]` marks the true markers.
    """
    n, p, k = whole("n_samples", n_samples), whole("n_features", n_features), whole("n_markers", n_markers, 0)
    if k > p:
        raise InputError(f"Cannot plant {k} markers among {p} features.")
    if kind not in KINDS:
        raise unknown("kind of outcome", kind, KINDS)
    random, shared = stream(seed_of(rng), 2**31), fraction("correlation", correlation, zero=True)
    block = np.arange(p) // whole("block_size", block_size)
    X = random.standard_normal((n, p), dtype=np.float32)
    X *= np.sqrt(1 - shared)
    for rows in blocks(n, p):
        X[rows] += np.sqrt(shared) * random.standard_normal((len(X[rows]), block[-1] + 1), dtype=np.float32)[:, block]
    obs = pd.DataFrame(index=[f"sample{i + 1}" for i in range(n)])
    planted, shifts = np.arange(k) * p // max(k, 1), shift * (-1) ** np.arange(k)
    X[:, planted] = random.standard_normal((n, k))
    signal = X[:, planted] @ shifts / 2
    if kind == "continuous":
        obs["label"] = 50 + 10 * (signal + random.standard_normal(n))
    elif kind == "survival":
        event, censoring = random.exponential(365 * np.exp(-signal)), random.exponential(1000, n)
        obs["time"], obs["event"] = np.minimum(event, censoring), (event <= censoring).astype(int)
    else:
        names = ["case", "control"] if kind == "binary" else ["A", "B", "C"]
        codes = random.permutation(n) % len(names)
        obs["label"] = pd.Categorical.from_codes(codes, names)
        X[:, planted] += shifts * (codes[:, None] == (0 if kind == "binary" else np.arange(k) % 3))
    var = pd.DataFrame(
        {"planted": np.isin(np.arange(p), planted), "block": block}, index=[f"g{j + 1}" for j in range(p)]
    )
    return AnnData(X, obs=obs, var=var)
