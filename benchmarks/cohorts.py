"""Simulated tall cohorts."""

import numpy as np

SHAPES = ((20_000, 1_500), (50_000, 3_000))
FACTORS, MODULE = 30, 25


def biobank(n, p, causal=0.5, missing=0.0, seed=0):
    """Float32 levels and a 0/1 outcome, with a share of `causal` features that explain 60% of its liability.

    As in plasma proteomics, a few broad factors and many small modules hold about half of the variance.
    """
    rng = np.random.default_rng(seed)
    loadings = (0.35 * rng.normal(size=(FACTORS, p)) / np.sqrt(np.arange(1, FACTORS + 1))[:, None]).astype(np.float32)
    loadings[0] = np.abs(loadings[0])
    module, strength = rng.integers(p // MODULE + 1, size=p), rng.uniform(0, 1, p).astype(np.float32)
    effects = np.zeros(p, np.float32)
    effects[: round(causal * p)] = rng.normal(size=round(causal * p))
    X, risk = np.empty((n, p), np.float32), np.empty(n)
    for start in range(0, n, 1000):
        block = X[start : start + 1000]
        block[:] = rng.standard_normal(block.shape, np.float32)
        block += rng.standard_normal((len(block), FACTORS), np.float32) @ loadings
        block += rng.standard_normal((len(block), p // MODULE + 1), np.float32)[:, module] * strength
        risk[start : start + 1000] = block @ effects
        if missing:
            block[rng.random(block.shape, np.float32) < missing] = np.nan
    liability = risk / risk.std() * np.sqrt(0.6) + rng.normal(size=n) * np.sqrt(0.4)
    return X, (liability > np.quantile(liability, 0.7)).astype(int)
