"""The real data that the benchmarks share: eight benchmark sets, and the wider panel sets."""

import os
from collections.abc import Iterator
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
PANEL_FOLDERS = ("sets", "more", "cohorts", "omics")


def _folder() -> Path:
    if not (folder := Path(os.environ.get("BIOFS_TEST_DATA", ""))).joinpath("sets").is_dir():
        raise SystemExit("Set BIOFS_TEST_DATA to the folder of real test data.")
    return folder


def set_file(name: str) -> Path:
    return next(_folder().rglob(f"{name}*.h5ad"))


def benchmark_set(name: str) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """One set's two largest classes, on a log scale and without constant features: X, y (0/1), patients or None.

    X is float32, and keeps its missing values (metab_gastric has some). The rarer class is 1.
    """
    adata = anndata.read_h5ad(set_file(name))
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


def panel_sets(kind: str = "binary") -> Iterator[tuple[str, anndata.AnnData]]:
    """Every real study with two classes in `label`, or with `time` and `event`, as stored, in order of name."""
    folder = _folder()
    for file in sorted(file for part in PANEL_FOLDERS for file in (folder / part).rglob("*.h5ad")):
        adata, name = anndata.read_h5ad(file), file.relative_to(folder).with_suffix("").as_posix()
        has_classes = "label" in adata.obs and adata.obs["label"].nunique() == 2
        # A survival study's label ignores censoring, and two donors' cells allow no patient-wise score.
        is_binary = has_classes and not file.name.startswith(("surv_", "sc_"))
        if is_binary if kind == "binary" else {"time", "event"} <= set(adata.obs):
            yield name, adata


def collections(part: str = "cohorts") -> dict[str, dict[str, anndata.AnnData]]:
    """Each disease that was studied in several cohorts, with those cohorts as stored."""
    folders = sorted(each for each in (_folder() / part).iterdir() if each.is_dir())
    return {each.name: {file.stem: anndata.read_h5ad(file) for file in sorted(each.glob("*.h5ad"))} for each in folders}


def assay_sets() -> dict[str, dict[str, anndata.AnnData]]:
    """Each study with several assays on the same patients."""
    return collections("omics")
