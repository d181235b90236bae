"""Selection across blocks, and what each adds."""

import numpy as np
import pytest

import biofs as bf
from biofs.evaluation.balance import balances
from biofs.evaluation.scope import Scope
from biofs.outcomes import Binary, Cohort


@pytest.mark.parametrize("method", ["stackfeat", "hcvr", "forward", "mrmr", "elasticnet", "anova"])
def test_a_narrow_block_is_not_drowned_by_noise(assays, method):
    blocks = assays(100, (4000, 30), (0, 0.7), seed=3)
    adata, found = bf.pp.stack(blocks), {}
    for name, options in {"blocks": {}, "joined": {"blocks": None, "transform": "none"}}.items():
        bf.tl.select(adata, "label", method, n_markers=4, n_jobs=1, **options)
        found[name] = set(bf.get.run(adata).markers)
    assert {"p0", "p1"} <= found["blocks"] and not any(name.startswith("r") for name in found["blocks"])
    assert sum(name.startswith("r") for name in found["joined"]) >= 2


def test_a_wide_block_keeps_its_true_markers_and_a_narrow_one_gets_what_it_adds(assays, forward):
    blocks = assays(120, (1000, 30), (0, 0.9))
    rng, cases = np.random.default_rng(0), (blocks["rna"].obs["label"] == "case").to_numpy()
    blocks["rna"].X[:, :30] = 2 ** (8 + (1.6 * cases + rng.normal(size=120))[:, None] + rng.normal(0, 0.4, (120, 30)))
    bf.tl.select(adata := bf.pp.stack(blocks), "label", "anova")
    table = bf.get.blocks(adata)
    assert set(table["markers"]["protein"]) == {"p0", "p1"} and table["n_markers"]["rna"] == 8
    assert "adds to a far wider block" in bf.get.explain(adata, "p0")
    bf.tl.select(adata, "label", "ipss", n_markers=3, n_pairs=10, n_jobs=1)
    assert bf.get.run(adata, "ipss").facts["for_blocks"] == []


def test_an_inner_folds_test_outcomes_have_no_say_in_its_candidates():
    rng = np.random.default_rng(0)
    X, y, train = rng.normal(size=(100, 620)), np.arange(100) % 2, np.arange(80)
    X[:, [0, 1, 20, 21, 22, 23]] += 0.9 * y[:, None]
    scope, found = Scope(blocks={"narrow": np.arange(20), "wide": np.arange(20, 620)}), []
    for labels in (y, np.r_[y[:80], 1 - y[80:]]):
        cohort = Cohort(Binary(labels, ("a", "b")))
        found.append(
            [each.admitted for each in balances(X, cohort, scope, np.ones(620, bool), [train, np.arange(100)], 0)]
        )
    assert (found[0][0] == found[1][0]).all() and (found[0][1] != found[1][1]).any()
    assert 20 < found[0][0].sum() < 30


@pytest.mark.parametrize("method", ["stackfeat", "hcvr", "forward", "anova", "random"])
@pytest.mark.parametrize("budget", [{"rna": 1, "protein": 2, "metabolite": 4}, {"rna": 0, "metabolite": 3}])
def test_a_budget_is_met(assays, method, budget):
    bf.tl.select(adata := bf.pp.stack(assays()), "label", method, budget=budget, include=["m9"], n_jobs=1)
    assert bf.get.blocks(adata)["n_markers"][list(budget)].to_dict() == budget
    assert method == "random" or {"p0", "p1"} <= set(bf.get.run(adata).markers)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"budget": {"rnaa": 2}}, "Did you mean 'rna'"),
        ({"budget": {"rna": -1}}, "whole number"),
        ({"budget": 5}, "for each block"),
        ({"budget": {"rna": 0, "protein": 0, "metabolite": 0}}, "nothing to choose"),
        ({"budget": {"rna": 2}, "blocks": None}, "have none"),
        ({"blocks": "assay"}, "no column of var"),
    ],
)
def test_a_mistake_is_named(assays, forward, options, message):
    with pytest.raises(bf.InputError, match=message):
        forward(bf.pp.stack(assays()), **options)


def test_a_blocks_scores_are_those_of_runs_on_it_alone_and_without_it(assays, forward):
    blocks = assays(500, (60, 40, 60), (1.0, 1.0, 0))
    adata = forward(bf.pp.stack(blocks), n_markers=4)
    table, whole = bf.get.blocks(adata), bf.get.performance(adata)["score"]
    alone = bf.get.performance(forward(blocks["protein"], n_markers=4))
    assert table.loc["protein", ["score", "score_low"]].tolist() == pytest.approx([alone["score"], alone["score_low"]])
    without = forward(bf.pp.stack({name: blocks[name] for name in ("rna", "metabolite")}), n_markers=4)
    assert table["loss"]["protein"] == pytest.approx(whole - bf.get.performance(without)["score"])
    assert table["loss_low"]["metabolite"] <= 0 < table["loss_low"]["protein"]
    assert any(each.startswith("The blocks together beat") for each in bf.get.verdict(adata))
    assert any(each.startswith("No evidence that the blocks together") for each in bf.get.verdict(without))
    bf.tl.evaluate(adata, repeats=1, by_block=False)
    assert bf.get.blocks(adata)["score"].isna().all() and bf.get.performance(adata)["score"] == whole


@pytest.mark.parametrize("kind", ["multiclass", "continuous", "survival"])
def test_every_kind_of_outcome(assays, forward, kind, tmp_path):
    blocks, rng = assays(120, (400, 20), (0, 0)), np.random.default_rng(0)
    risk = np.log2(blocks["rna"].X[:, 0]) + blocks["protein"].X[:, 0] + rng.normal(0, 0.5, 120)
    adata = bf.pp.stack({"rna": blocks["rna"], "protein": blocks["protein"][6:]})
    adata.obs["y"] = {"multiclass": np.array([*"abc"])[risk.argsort().argsort() // 40], "continuous": risk}.get(
        kind, np.exp(-risk)
    )
    adata.obs["event"] = rng.random(120) < 0.8
    forward(adata, ("y", "event") if kind == "survival" else "y")
    assert {"r0", "p0"} <= set(bf.get.run(adata).markers) and (bf.get.blocks(adata)["loss"] > 0.03).all()
    assert len(bf.Panel.from_adata(adata).predict(adata)) == 120


def test_the_same_result_for_any_number_of_threads(assays):
    tables = []
    for n_jobs in (1, 2):
        bf.tl.select(adata := bf.pp.stack(assays(widths=(400, 20, 30))), "label", "forward", n_jobs=n_jobs)
        bf.tl.evaluate(adata, repeats=1, n_jobs=n_jobs)
        tables.append(bf.get.blocks(adata))
    assert tables[0].equals(tables[1])


def test_pooled_studies_with_blocks(assays, forward):
    studies = {name: assays(50, (60, 30), seed=seed, prefix=name) for seed, name in enumerate("ABCD")}
    studies["B"]["rna"].X = np.log2(studies["B"]["rna"].X)
    *known, new = map(bf.pp.stack, studies.values())
    adata = forward(bf.pp.pool(dict(zip("ABC", known, strict=True))))
    scales = bf.get.run(adata).settings.scales
    assert [scales[name]["block_scales"]["rna"]["transform"] for name in "ABC"] == ["log", "none", "log"]
    assert len(bf.get.studies(adata)) == 3 and (bf.get.blocks(adata)["loss"] > 0).all()
    assert bf.Panel.from_adata(adata).validate(new, align=True)["score"] > 0.9


def test_the_labor_study_keeps_its_patients_whole(shared_data, forward):
    adata = forward(bf.pp.stack({file.stem: bf.read(file) for file in (shared_data / "omics/labor").iterdir()}), "y")
    folds = bf.get.predictions(adata).join(adata.obs["patient"]).groupby("patient", observed=True)["fold"]
    assert len(folds) == 53 and folds.nunique().max() == 1 and bf.get.run(adata).status == "signal"


@pytest.mark.parametrize("options", [{"budget": {"rna": 1, "protein": 9}}, {"n_markers": 10}])
def test_a_block_of_noise_earns_nothing_by_taking_places_from_poor_markers(assays, forward, options):
    losses = []
    for seed in range(4):
        blocks = assays(100, (1000, 24), (0, 0), seed)
        blocks["rna"].X[1::2, 0] *= 2**1.5
        losses.append(bf.get.blocks(forward(bf.pp.stack(blocks), **options))["loss"]["protein"])
    assert np.mean(losses) < 0.01
