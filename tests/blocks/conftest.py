"""Three assays of the same patients, on three scales."""

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData

import biofs as bf


def make_assays(n=80, widths=(150, 40, 60), shifts=(1.3, 1.3, 0.0), seed=0, prefix="P"):
    """Linear RNA, centred proteins and log metabolites. The first two features of each carry its shift."""
    rng, cases, assays = np.random.default_rng(seed), np.arange(n) % 2, {}
    obs = pd.DataFrame({"label": np.where(cases, "case", "control")}, [f"{prefix}{at + 10001}" for at in range(n)])
    for name, width, shift in zip(("rna", "protein", "metabolite"), widths, shifts, strict=False):
        values = rng.normal(size=(n, width))
        values[:, :2] += shift * (cases[:, None] - 0.5)
        level = np.random.default_rng(1).uniform(6, 12, width)
        values = {"rna": 2 ** (values + level), "protein": values, "metabolite": values + level}[name]
        var = pd.DataFrame(index=[f"{name[0]}{at}" for at in range(width)])
        assays[name] = AnnData(values.astype(np.float32), obs.copy(), var)
    return assays


@pytest.fixture
def assays():
    return make_assays


@pytest.fixture
def forward():
    def run(adata, outcome="label", evaluate=True, **options):
        bf.tl.select(adata, outcome, "forward", n_jobs=1, **options)
        if evaluate:
            bf.tl.evaluate(adata, repeats=1, n_jobs=1)
        return adata

    return run
