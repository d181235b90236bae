"""Real matrices with shuffled classes, in which the cases' samples are then loaded, sequenced or detected differently.

python benchmarks/traps_real.py [SEEDS] [PART OF A NAME ...]
"""

import logging
import sys
from collections.abc import Callable
from functools import cache

import numpy as np
import pandas as pd
from anndata import AnnData, read_h5ad
from joblib import Parallel, delayed
from sets import set_file

import biofs as bf

MOST_SAMPLES, MOST_FEATURES, PLANTED = 150, 3000, 5
# From the values, a column with 1 for each case, and a generator.
Change = Callable[[np.ndarray, np.ndarray, np.random.Generator], np.ndarray]


def shifted(by: float, floor: float = -np.inf) -> Change:
    return lambda X, case, _: np.maximum(X + by * case, floor)


def loaded(factor: float, background: float = 0) -> Change:
    """`background` is a quantile of the values."""
    return lambda X, case, _: X * factor**case + (np.nanquantile(X, background) if background else 0)


def cut_at(share: float, stand_in: float, overlap: float = 0) -> Change:
    """The cases lose this share of the lowest values, and each sample an `overlap` of it more or less.

    A positive `stand_in` is a multiple of the sample's limit.
    """

    def change(X: np.ndarray, case: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        limits = np.nanquantile(X[X != 0], (share * (case + overlap * rng.normal(size=case.shape))).clip(0, 1).ravel())
        return np.where(np.less(X, limits[:, None]), stand_in * limits[:, None], X)

    return change


def floored(by: float, share: float) -> Change:
    return lambda X, case, _: np.maximum(X + by * case, np.nanquantile(X, share))


def thinned(X: np.ndarray, case: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return rng.binomial(X.round().astype(np.int64), 3.0**-case)


def shallow(X: np.ndarray, case: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    counts = rng.poisson(X / X.sum(axis=1, keepdims=True) * 15_000 * 3.0**-case * 2 ** rng.normal(0, 0.3, case.shape))
    return counts / counts.sum(axis=1, keepdims=True)


TRAPS: dict[str, tuple[str, Change]] = {
    "Log array, 0.5 higher": ("all_bcrabl", shifted(0.5)),
    "Log array, 0.5 lower and floored": ("all_bcrabl", floored(-0.5, 0.2)),
    "Log array, stretched by a tenth": ("all_bcrabl", loaded(1.1)),
    "Olink, 0.5 higher": ("covid/proteomics", shifted(0.5)),
    "SomaScan, 0.3 higher": ("ssi/proteomics", shifted(0.3)),
    "Linear array, loaded 1.5 times": ("mirna_lung", loaded(1.5)),
    "Linear array, loaded 1.5 times over a background": ("mirna_lung", loaded(1.5, 0.25)),
    "Proteins, loaded twice": ("Berlin", loaded(2)),
    "Proteins, a higher detection limit": ("Berlin", cut_at(0.1, np.nan)),
    "Metabolites, loaded 1.5 times": ("metab_lung", loaded(1.5)),
    "Metabolites, a higher detection limit": ("metab_lung", cut_at(0.1, 0)),
    "Other proteins, a higher limit": ("Sweden", cut_at(0.05, np.nan)),
    "Other proteins, a limit that is often higher": ("Sweden", cut_at(0.1, np.nan, 0.8)),
    "NMR, a higher limit": ("metab_gastric", cut_at(0.15, np.nan)),
    "NMR, a limit that is often higher": ("metab_gastric", cut_at(0.15, np.nan, 0.8)),
    "NMR, half of a higher limit in place of what lies below": ("metab_gastric", cut_at(0.15, 0.5)),
    "Stool metabolites, a higher limit": ("ibd_franzosa/metabolites", cut_at(0.1, 0)),
    "Stool metabolites, a limit that is often higher": ("ibd_franzosa/metabolites", cut_at(0.1, 0, 0.8)),
    "Olink, a higher limit": ("covid/proteomics", cut_at(0.1, np.nan)),
    "Olink, a higher limit in place of what lies below": ("covid/proteomics", cut_at(0.1, 1)),
    "Linear array, a limit that is often higher": ("mirna_lung", cut_at(0.2, np.nan, 0.8)),
    "Counts, a third as deep": ("rnaseq_platelets", thinned),
    "Counts, a third as deep and logged": ("rnaseq_platelets", lambda *given: np.log2(1 + thinned(*given))),
    "Proportions, a third as deep": ("microbiome_t2d_qin", shallow),
    "Beta values, a tenth lower": ("methyl_hnscc", loaded(0.9)),
    "Beta values, 0.05 lower and cut at 0": ("methyl_hnscc", shifted(-0.05, 0)),
}


@cache
def matrix(name: str) -> np.ndarray:
    X = np.asarray(read_h5ad(set_file(name)).X, float)
    return X[:MOST_SAMPLES, :: -(-X.shape[1] // MOST_FEATURES)]


def study(trap: str, seed: int, is_planted: bool = False) -> AnnData:
    (name, change), rng = TRAPS[trap], np.random.default_rng(seed)
    X = matrix(name).copy()
    case = rng.permutation(len(X)) % 2
    upper = np.flatnonzero(np.nan_to_num(X).min(axis=0) > np.median(np.nan_to_num(X).min(axis=0)))
    for column in rng.choice(upper if len(upper) > 20 else X.mean(axis=0).argsort()[-40:], PLANTED * is_planted, False):
        # Its own values, dealt so that the classes differ by about 1.3 SDs.
        X[np.argsort(rng.normal(1.3 * case * rng.choice([-1, 1]))), column] = np.sort(X[:, column])
    obs = pd.DataFrame({"label": case}, [f"s{at}" for at in range(len(X))])
    return AnnData(change(X, case[:, None], rng).astype(np.float32), obs)


def run(trap: str, seed: int, is_planted: bool) -> dict:
    bf.tl.select(adata := study(trap, seed, is_planted), "label", "forward", n_jobs=1)
    bf.tl.evaluate(adata, n_jobs=1)
    return {"score": np.nan} | bf.get.performance(adata)


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    seeds, *wanted = sys.argv[1:] or ["20"]
    print("| Trap | Noise: AUC | Signal claimed | Unsound | Planted markers: AUC | Signal found |\n" + "|---" * 6 + "|")
    with Parallel(-1, "multiprocessing") as parallel:
        for trap in (each for each in TRAPS if not wanted or any(part in each for part in wanted)):
            null, true = (
                pd.DataFrame(parallel(delayed(run)(trap, seed, is_planted) for seed in range(count)))
                for is_planted, count in ((False, int(seeds)), (True, max(1, int(seeds) // 4)))
            )
            claimed, unsound = ((null["status"] == each).sum() for each in ("signal", "unsound"))
            found = f"{true['score'].astype(float).mean():.2f} | {(true['status'] == 'signal').sum()} of {len(true)}"
            print(
                f"| {trap} | {null['score'].astype(float).mean():.2f} | {claimed} | {unsound} | {found} |", flush=True
            )
