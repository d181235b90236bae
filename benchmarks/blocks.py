"""Selection across several assays.

python benchmarks/blocks.py real | planted [RUNS] | noise [RUNS] | speed
"""

import logging
import sys
import time

import numpy as np
import pandas as pd
from anndata import AnnData
from sets import assay_sets

import biofs as bf


def score(adata: AnnData, method: str, repeats: int = 2, **options: object) -> dict:
    bf.tl.select(adata := adata.copy(), "label", method, n_jobs=1, **options)
    bf.tl.evaluate(adata, repeats=repeats, by_block=False, n_jobs=1)
    return bf.get.performance(adata)


def real() -> None:
    """Ten markers in each two-class study: across the blocks, in an even split, and from each block by itself."""
    for method, repeats in (("forward", 6), ("stackfeat", 2)):
        rows = {}
        for name, blocks in assay_sets().items():
            if "label" in (adata := bf.pp.stack(blocks)).obs:
                alone = [score(each, method, repeats, n_markers=10)["score"] for each in blocks.values()]
                even = dict(zip(blocks, map(len, np.array_split(range(10), len(blocks))), strict=True))
                rows[name] = {
                    "across": score(adata, method, repeats, n_markers=10)["score"],
                    "even budget": score(adata, method, repeats, budget=even)["score"],
                    "best block": max(alone),
                    "mean block": np.mean(alone),
                }
        table = pd.DataFrame(rows).T
        print(method, pd.concat([table, table.mean().to_frame("mean").T]).round(3), sep="\n", flush=True)


def narrow_and_wide(seed: int, shift: float = 0.8, n: int = 100) -> dict[str, AnnData]:
    rng, obs = np.random.default_rng(seed), pd.DataFrame({"label": np.arange(n) % 2}, [f"S{at}" for at in range(n)])
    blocks = {
        name: AnnData(
            rng.standard_normal((n, width), np.float32), obs, pd.DataFrame(index=[f"{name}{at}" for at in range(width)])
        )
        for name, width in (("gene", 20_000), ("protein", 50))
    }
    blocks["protein"].X[:, :3] += shift * (obs[["label"]].to_numpy() - 0.5)
    return blocks


def planted(runs: int = 20) -> None:
    """Of three markers in a block of 50, how many are found beside 20,000 features of noise."""
    rows = []
    for seed in range(runs):
        for shift in (0.6, 0.8):
            blocks = narrow_and_wide(seed, shift)
            ways = {"alone": (blocks["protein"], {}), "across": (adata := bf.pp.stack(blocks), {})}
            for way, (data, options) in (ways | {"one matrix": (adata, {"blocks": None})}).items():
                for method in ("stackfeat", "hcvr", "forward")[2 * (way == "one matrix") :]:
                    bf.tl.select(data, "label", method, n_jobs=1, **options)
                    found = len({"protein0", "protein1", "protein2"} & set(bf.get.run(data, method).markers))
                    rows.append({"shift": shift, "method": method, "way": way, "found": found})
    table = pd.DataFrame(rows).pivot_table("found", ["shift", "method"], "way")
    print(table.assign(share=table["across"] / table["alone"]).round(2))


def noise(runs: int = 20) -> None:
    """Real assays with shuffled outcomes. One block is had by everyone, or by these shares of cases and controls."""
    blocks, rows = assay_sets()["ibd_franzosa"], []
    for seed in range(runs):
        rng = np.random.default_rng(seed)
        cases = rng.permutation(blocks["species"].n_obs) % 2
        for each in blocks.values():
            each.obs = pd.DataFrame({"label": cases}, each.obs_names)
        for shares in ((1, 1), (0.7, 0.55), (0.9, 0.3), (1, 0)):
            has = rng.random(len(cases)) < np.where(cases, *shares)
            figures = score(bf.pp.stack(blocks | {"species": blocks["species"][has]}), "forward")
            rows.append({"shares": shares, "score": figures["score"], "signal": figures["status"] == "signal"})
    print(pd.DataFrame(rows).groupby("shares").agg({"score": "mean", "signal": "sum"}).round(3))


def speed() -> None:
    """Selection and evaluation, against the same values as one matrix. CPU time, the best of three."""
    sets = {name: assay_sets()[name] for name in ("ssi", "tcga_breast_lum")} | {"50 + 20,000": narrow_and_wide(0, 1.2)}
    for method in ("forward", "stackfeat"):
        for name, blocks in sets.items():
            seconds: dict[str | None, float] = {}
            for option in ("auto", None) * 3:
                adata, started = bf.pp.stack(blocks), time.process_time()
                score(adata, method, blocks=option)
                seconds[option] = min(seconds.get(option, np.inf), time.process_time() - started)
            print(f"{method}, {name}: {seconds['auto']:.2f} s, {seconds['auto'] / seconds[None]:.2f}x", flush=True)


if __name__ == "__main__":
    logging.getLogger("biofs").setLevel(logging.ERROR)
    {"real": real, "planted": planted, "noise": noise, "speed": speed}[sys.argv[1]](*map(int, sys.argv[2:]))
