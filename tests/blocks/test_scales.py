"""Each block keeps its own scale, and lacking one earns no credit."""

import anndata
import numpy as np
import pytest
from scipy import sparse

import biofs as bf
from biofs.scales import Counts, Transform
from biofs.scales.blocks import PerBlock
from biofs.scales.logs import Log
from biofs.scales.mixture import scale_sets


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_a_block_is_transformed_as_it_is_alone(store):
    rng, members = np.random.default_rng(0), (np.arange(0, 60, 2), np.arange(1, 40, 2), np.arange(41, 60, 2))
    X, parts, has = rng.poisson(30, (20, 60)).astype(float), (Counts(), Log(), Transform()), np.arange(20) % 5 > 0
    X[np.ix_(~has, members[0])] = np.nan
    expected = np.full((8, 60), np.nan)
    for part, columns in zip(parts, members, strict=True):
        known = ~np.isnan(X[:, columns[0]])
        fitted = part.fit(X[:12][known[:12]][:, columns])
        expected[np.ix_(known[12:], columns)] = fitted.apply(X[12:][known[12:]][:, columns])
    fitted, some = PerBlock(parts=parts, members=members).fit(store(X[:12])), np.array([59, 4, 3, 0])
    for columns, wanted in ((None, expected), (some, expected[:, some])):
        np.testing.assert_allclose(sparse.csr_array(fitted.apply(store(X[12:]), columns)).toarray(), wanted)


@pytest.mark.parametrize(
    ("block", "change"),
    [
        ("rna", lambda X: X * 1000),
        ("rna", lambda X: X / 1e6),
        ("rna", np.log10),
        ("protein", lambda X: X * 1000),
        ("protein", lambda X: 2**X),
        ("metabolite", lambda X: X * 1000),
        ("metabolite", lambda X: X - 9),
    ],
)
def test_a_blocks_units_or_scale_change_nothing(assays, forward, block, change):
    blocks = assays(shifts=(1, 1, 1))
    before = forward(bf.pp.stack(blocks))
    blocks[block].X = change(blocks[block].X)
    after = forward(bf.pp.stack(blocks))
    assert bf.get.run(after).markers == bf.get.run(before).markers
    np.testing.assert_allclose(bf.get.predictions(after)["score"], bf.get.predictions(before)["score"], atol=0.01)
    np.testing.assert_allclose(bf.get.markers(after)["effect"], bf.get.markers(before)["effect"], atol=0.01)


def test_each_block_is_tested_as_it_is_alone(assays):
    blocks = assays()
    together = bf.tl.associations(adata := bf.pp.stack(blocks), "label")
    bf.tl.rank_genes_groups(adata, "label")
    for name in ("protein", "metabolite"):
        alone = bf.tl.associations(blocks[name], "label")
        np.testing.assert_allclose(together.loc[alone.index, alone.columns], alone, rtol=1e-6)
        assert set(together.loc[alone.index, "block"]) == {name}
    ranked = adata.uns["rank_genes_groups"]
    np.testing.assert_allclose(ranked["pvals_adj"]["case"], together.loc[ranked["names"]["case"], "q_value"])


@pytest.mark.parametrize("order", ["joined", "shuffled", "few"])
def test_a_matrix_joined_by_hand_is_split_and_never_floored(assays, forward, order):
    blocks = assays(widths=(300, 3 if order == "few" else 40), shifts=(0, 1.5))
    blocks["protein"].X[:, :2] -= 6  # a floor at 0 would leave nothing of these
    blocks["protein"].var_names = [f"r{1000 + at}" for at in range(blocks["protein"].n_vars)]
    adata = anndata.concat(blocks.values(), axis=1, merge="same")
    if order != "joined":
        adata = adata[:, np.random.default_rng(0).permutation(adata.n_vars)].copy()
    run = bf.get.run(forward(adata))
    assert {"r1000", "r1001"} <= set(run.markers) and run.status == "signal"
    assert any("split into blocks" in note for note in run.notes)
    assert set(adata.var_names[adata.var["biofs_block"] == "log-scale"]) == set(blocks["protein"].var_names)
    frozen, order = bf.Panel.from_adata(adata), np.random.default_rng(1).permutation(adata.n_vars)
    assert frozen.predict(adata[:, order])["score"].equals(frozen.predict(adata)["score"])
    assert (bf.pp.transform(adata, copy=True)[:, "r1000"].X == adata[:, "r1000"].X).all()
    assert "r1000" not in bf.get.run(forward(adata, evaluate=False, blocks=None)).markers


def test_real_assays_are_split_only_when_joined(shared_data):
    read = {file: anndata.read_h5ad(file).X for file in (shared_data / "omics").rglob("*.h5ad")}
    assert [file for file, X in read.items() if scale_sets(X)] == []
    linear = 2 ** read[shared_data / "omics/ssi/proteomics.h5ad"]
    found = scale_sets(np.c_[linear, read[shared_data / "omics/covid/proteomics.h5ad"][np.arange(91) % 61]])
    assert {name: len(each) for name, each in found.items()} == {"linear": 721, "log-scale": 1463}


def test_options_on_scale_reach_their_block(assays, forward):
    adata = forward(bf.pp.stack(assays()), evaluate=False, transform={"RNA": "none"}, references=["m5", "m6"])
    scales = bf.get.run(adata).settings.block_scales
    assert (scales["rna"]["transform"], scales["rna"]["references"]) == ("none", None)
    assert scales["metabolite"]["references"] == ["m5", "m6"]
    assert list(bf.get.findings(adata)["finding"].str[:10]) == ["In 'rna': "]
    with pytest.raises(bf.InputError, match="before stacking"):
        bf.pp.log2(adata)


def test_lacking_a_block_earns_no_credit(assays, forward):
    scores = []
    for seed in range(4):
        rna, protein = assays(120, (30, 30), (0, 0), seed).values()
        # Mostly zeros, so that a filled value differs from the mean of those that were measured.
        protein.X = np.maximum(protein.X - 0.3, 0) - 0.01
        has = np.where(protein.obs["label"] == "case", np.arange(120) % 16 > 1, np.arange(120) % 8 == 0)
        adata = forward(bf.pp.stack({"rna": rna, "protein": protein[has]}))
        figures = bf.get.performance(adata)
        assert figures["status"] == "no_signal"
        assert [each.part for each in bf.get.run(adata).settings.batch_ids] == ["lacking"]
        scores.append(figures["score"])
    assert np.mean(scores) == pytest.approx(0.5, abs=0.08)


def test_a_block_that_only_cases_have_is_left_out(assays, forward):
    rna, protein = assays(widths=(60, 40)).values()
    adata = forward(bf.pp.stack({"rna": rna, "protein": protein[protein.obs["label"] == "case"]}))
    assert bf.get.run(adata).status == "signal" and bf.get.blocks(adata)["n_markers"]["protein"] == 0
    assert "its block was left out" in bf.get.explain(adata, "p0")


def test_patients_who_lack_a_block_by_chance_are_kept(assays, forward):
    rna, protein = assays(widths=(60, 40)).values()
    adata = forward(bf.pp.stack({"rna": rna[10:], "protein": protein[:-10]}))
    assert {"r0", "r1", "p0", "p1"} <= set(bf.get.run(adata).markers)
    assert list(bf.get.blocks(adata)["n_samples"]) == [70, 70] and len(bf.get.predictions(adata)) == 80
    assert bf.get.findings(adata).empty and "detected_case" not in bf.get.markers(adata)


def test_splitting_is_not_put_off_by_stray_negatives_nor_set_off_by_steady_amounts(assays):
    rna, protein = (each.X for each in assays(100, (1000, 10)).values())
    rna[0, :3] = -1
    for centred in (protein, 50 * protein, np.exp(protein) - np.exp(protein).mean(axis=0)):
        assert list(scale_sets(np.c_[centred, rna])["log-scale"]) == list(range(10))
    rng = np.random.default_rng(0)
    lipids = 2 ** (rng.normal(0, 0.2, (60, 80)) + rng.uniform(0, 3, 80) + np.repeat([1, 9], 40))
    assert scale_sets(lipids) == {}


def test_a_slight_negative_costs_a_block_no_logarithm_and_many_are_named(assays, forward):
    blocks = assays()
    blocks["rna"].X[0, 0] = -0.1
    assert bf.get.run(forward(bf.pp.stack(blocks), evaluate=False)).settings.block_scales["rna"]["transform"] == "log"
    blocks["rna"].X -= 90  # a background, which leaves the weakest mostly negative
    assert "floored" in set(bf.tl.check(blocks["rna"], "label")["check"])
