"""Blocks in a study where each patient gives both classes."""

import numpy as np
import pytest

import biofs as bf


@pytest.fixture
def paired(assays):
    def make(shift, seed, level=2, lacking=0.0, prefix="P"):
        """Each patient has a `level` of their own in the markers. `lacking` of the controls have no proteins."""
        blocks, rng = assays(60, (600, 30), (0, shift), seed, prefix), np.random.default_rng(seed + 1000)
        for each in blocks.values():
            each.obs["patient"] = [f"{prefix}-{at // 2}" for at in range(60)]
        blocks["protein"].X[:, :2] += rng.normal(0, level, (30, 2)).repeat(2, axis=0)
        has = (blocks["protein"].obs["label"] == "case") | (rng.random(60) >= lacking)
        return bf.pp.stack(blocks | {"protein": blocks["protein"][has.to_numpy()]})

    return make


def test_pairing_finds_what_the_patients_own_levels_hide(paired, forward):
    found = {None: 0, False: 0}
    for seed in range(5):
        for option in found:
            adata = forward(paired(1.3, seed, level=6), evaluate=False, n_markers=2, paired=option)
            found[option] += len({"p0", "p1"} & set(bf.get.run(adata).markers))
    assert found[None] >= 9 and found[False] <= 5


def test_pairs_and_blocks_hold_when_each_study_is_left_out(paired, forward):
    adata = forward(bf.pp.pool({name: paired(1.5, seed, prefix=name) for seed, name in enumerate("ABC")}))
    assert {"p0", "p1"} <= set(bf.get.run(adata).markers) and len(bf.get.studies(adata)) == 3
    assert bf.get.performance(adata)["paired_score"] > 0.8
    assert bf.get.blocks(adata)["score"].idxmax() == "protein"


def test_a_block_that_mostly_the_cases_of_the_pairs_have_earns_nothing(paired, forward):
    figures = [bf.get.performance(forward(paired(0, seed, lacking=0.6))) for seed in range(6)]
    assert abs(np.mean([each["score"] for each in figures]) - 0.5) < 0.07
    assert all(each["status"] == "no_signal" for each in figures)
