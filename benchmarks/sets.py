"""The eight real data sets that the benchmarks share."""

import os
from pathlib import Path

import anndata
import numpy as np

NAMES = (
    "metab_gastric",
    "mirna_tcga_breast",
    "mirna_lung",
    "prot_covid",
    "alon_colon",
    "gravier",
    "all_bcrabl",
    "rnaseq_liver",
)
INTENSITIES = {"metab_gastric", "mirna_lung", "alon_colon"}
COUNTS = {"rnaseq_liver"}


def benchmark_set(name: str) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """One set's two largest classes, on a log scale and without constant features: X, y (0/1), patients or None.

    X is float32, and keeps its missing values (metab_gastric has some). The rarer class is 1.
    """
    folder = Path(os.environ.get("BIOFS_TEST_DATA", ""), "sets")
    if not folder.is_dir():
        raise SystemExit("Set BIOFS_TEST_DATA to the folder of real test data.")
    adata = anndata.read_h5ad(next(folder.glob(f"{name}*.h5ad")))
    labels = adata.obs["label"].to_numpy(dtype=str)
    classes, sizes = np.unique(labels, return_counts=True)
    largest = classes[np.argsort(-sizes, kind="stable")[:2]]
    kept = np.isin(labels, largest)
    X = np.asarray(adata.X)[kept]
    X = X[:, np.nanmax(X, axis=0) > np.nanmin(X, axis=0)]
    if name in COUNTS:
        X = np.log2(1 + 1e6 * X / X.sum(axis=1, keepdims=True))
    elif name in INTENSITIES:
        X = np.log2(X)
    groups = adata.obs["patient"].factorize()[0][kept] if "patient" in adata.obs else None
    return np.ascontiguousarray(X, dtype=np.float32), (labels[kept] == largest[1]).astype(int), groups


def benchmark_sets() -> dict[str, tuple[np.ndarray, np.ndarray, np.ndarray | None]]:
    """All eight sets by name, from the narrowest to the widest."""
    return {name: benchmark_set(name) for name in NAMES}
