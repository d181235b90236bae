"""A frozen panel on another platform: matching, aligning, absent markers and recalibration."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import biofs as bf
from biofs.cli import main

V1 = Path(__file__).parents[1] / "formats" / "v1"


def cohort(seed, n=200, platform="array", **options):
    adata = bf.datasets.simulate(n, 120, 4, **{"shift": 1.0, "rng": seed} | options)
    adata.X = adata.X.astype(float) + 8
    adata.obs_names, adata.var["symbol"] = f"c{seed}" + adata.obs_names, adata.var_names.str.upper() + "G"
    adata.var_names = f"{platform}_" + adata.var_names
    if platform == "rnaseq":
        rng = np.random.default_rng(seed)
        adata.X = rng.poisson(2 ** (adata.X + rng.uniform(-2, 3, 120)) * rng.uniform(0.2, 5, (n, 1))).astype(float)
    return adata


def frozen(adata, outcome="label", **options):
    bf.tl.select(adata, outcome, "anova", n_markers=4, n_jobs=1, **options)
    bf.tl.evaluate(adata, repeats=1, n_jobs=1)
    return bf.Panel.from_adata(adata)


def cases(adata):
    return (adata.obs["label"] == "case").to_numpy()


def without(adata, names):
    return adata[:, ~adata.var_names.isin(names)]


@pytest.fixture(scope="module")
def panel():
    return frozen(cohort(0))


def test_counts_under_other_ids_need_align_and_then_score_as_the_array_would(panel):
    counts, expected = cohort(1, platform="rnaseq"), panel.predict(cohort(1))
    with pytest.raises(bf.InputError, match=r"gene symbol.*--align"):
        panel.predict(counts)
    before, table = counts.X.copy(), panel.predict(counts, align=True)
    assert (table["predicted"] == expected["predicted"]).mean() > 0.93 and (before == counts.X).all()
    assert "like mix" in table.attrs["caveats"][0] and "4 by gene symbol" in table.attrs["notes"][0]
    counts.obs["label"] = counts.obs["label"].to_numpy()[::-1]
    pd.testing.assert_frame_equal(table, panel.predict(counts, align=True))


@settings(max_examples=5)
@given(st.integers(0, 1000))
def test_aligned_training_samples_get_their_own_scores_on_any_linear_scale(panel, seed):
    adata, rng = cohort(0), np.random.default_rng(seed)
    expected = panel.predict(adata)["score"]
    adata.X = adata.X * rng.uniform(0.3, 1.5, 120) + rng.normal(0, 2, 120)
    table = panel.predict(adata, align=True)
    np.testing.assert_allclose(table["score"], expected, rtol=1e-6)
    assert table["in_training"].all()


def test_a_shifted_cohort_is_offered_align_and_too_few_samples_are_refused(panel):
    adata = cohort(1)
    adata.X += 6
    with pytest.raises(bf.InputError, match="--align"):
        panel.predict(adata)
    assert len(panel.predict(adata[:20], align=True)) == 20
    with pytest.raises(bf.InputError, match="19 samples"):
        panel.predict(adata[:19], align=True)
    with pytest.raises(bf.InputError, match="9 reference"):
        panel.predict(adata, align_on=adata.obs_names[:9])


def test_the_probe_with_the_highest_mean_stands_for_its_gene(panel):
    adata = cohort(1, platform="other")
    adata.var.loc["other_g100", "symbol"] = panel.contents.markers[0].symbol
    own = "other" + panel.markers[0].removeprefix("array")
    for shift, chosen in ((-3, own), (6, "other_g100")):
        adata.X[:, adata.var_names == "other_g100"] += shift
        figures = panel.validate(adata, align=True, groups=None)
        assert figures["features"][panel.markers[0]] == chosen and "fit several" in figures["notes"][0]


def test_ct_values_can_be_declared(panel):
    adata = cohort(1)
    expected = panel.predict(adata, align=True)["score"]
    adata.X = 24 - adata.X
    np.testing.assert_allclose(panel.predict(adata, align=True, transform="ct")["score"], expected)


def test_the_markers_counts_alone_are_not_scaled_by_each_other():
    adata = cohort(0)
    adata.X[:, :10] += cases(adata)[:, None] * 3
    bf.tl.select(adata, "label", "anova", n_markers=10, global_change=True)
    panel, new = bf.Panel.from_adata(adata), cohort(1)
    new.X[:, :10] += cases(new)[:, None] * 3
    new.X = (2**new.X).round()
    table = panel.predict(new[:, panel.markers], align=True)
    assert roc_auc_score(cases(new), table["score"]) > 0.99


def test_reference_samples_put_right_a_cohort_of_mostly_cases(panel):
    adata = cohort(1, 1000)
    adata = adata[cases(adata) | ((~cases(adata)).cumsum() <= 60)].copy()
    expected = panel.validate(adata)["sensitivity"]
    adata.X = adata.X / 2 + 3
    adata.obs["known"] = np.where(cases(adata), "no", "healthy")
    whole, anchored = panel.validate(adata, align=True), panel.predict(adata, align_on="known=healthy")
    assert whole["sensitivity"] < expected - 0.15 and "mix of cases differs" in " ".join(whole["verdict"])
    assert (anchored["predicted"] == "case")[cases(adata)].mean() == pytest.approx(expected, abs=0.06)
    for options in ({"align_on": "label=case"}, {"align_on": "known=no", "align_as": "case"}):
        assert (panel.predict(adata, **options)["predicted"] == "case")[cases(adata)].mean() == pytest.approx(
            expected, abs=0.06
        )


def test_a_reference_sample_is_aligned_on_the_others(panel):
    adata = cohort(1)
    names = list(adata.obs_names[~cases(adata)][:12])
    inside, outside = (panel.predict(adata, align_on=each)["score"][names[0]] for each in (names, names[1:]))
    assert inside == pytest.approx(outside)


def test_a_version_1_panel_aligns_on_the_cohort_but_not_on_references():
    old, adata = bf.Panel.load(V1 / "panel.json"), bf.read(V1 / "run.h5ad")
    np.testing.assert_allclose(old.predict(adata, align=True)["score"], old.predict(adata)["score"], atol=0.02)
    with pytest.raises(bf.InputError, match="Freeze its run again"):
        old.predict(adata, align_on=adata.obs_names)
    table = old.predict(without(adata, old.markers[:1]), allow_absent=True)
    assert table.attrs["score_without_absent"] is None and "version 1" in table.attrs["caveats"][0]


def test_a_pooled_panel_needs_align_and_pooled_data_are_aligned_study_by_study():
    pooled = frozen(bf.pp.pool({"A": cohort(0, 80), "B": cohort(1, 80, "rnaseq")}))
    new = {"C": cohort(2), "D": cohort(3, platform="rnaseq")}
    with pytest.raises(bf.InputError, match=r"2 studies.*--align"):
        pooled.predict(new["C"], check_scale=False)
    apart = pd.concat(pooled.predict(each, align=True) for each in new.values())
    np.testing.assert_allclose(pooled.predict(bf.pp.pool(new), align=True)["score"], apart["score"], atol=1e-4)
    assert pooled.validate(new["D"], align=True)["balanced_accuracy"] > 0.75


@pytest.mark.parametrize("kind", ["binary", "multiclass", "continuous", "survival"])
def test_the_stated_cost_of_absent_markers_is_what_a_large_new_cohort_loses(kind):
    outcome = ("time", "event") if kind == "survival" else "label"
    panel, new = frozen(cohort(0, 500, kind=kind), outcome), cohort(1, 3000, kind=kind)
    columns = pd.DataFrame(new.obs[list(np.atleast_1d(outcome))])
    truth = panel.kind.parse(columns, None)[0]

    def scored(gone):
        table = panel.predict(without(new, gone), allow_absent=True)
        predictions = table.filter(regex="^score_" if kind == "multiclass" else "^score$").to_numpy()
        return truth.score(predictions), table.attrs["score_without_absent"]

    (whole, _), (rest, stated) = scored([]), scored(panel.markers[:2])
    assert whole - rest > 0.04
    assert panel.contents.performance["score"] - stated == pytest.approx(whole - rest, rel=0.4)


def test_absent_markers_are_refused_with_their_cost_unless_allowed(panel):
    new = cohort(1, 2000)
    with pytest.raises(bf.InputError, match=rf"{panel.markers[0]}.*--allow-absent.*to about 0\.\d"):
        panel.predict(without(new, panel.markers[:1]))
    with pytest.raises(bf.InputError, match="4 of the panel's 4"):
        panel.predict(without(new, panel.markers), allow_absent=True)
    table = panel.predict(without(new, panel.markers[:2]), allow_absent=True)
    fit = LogisticRegression(C=1e9).fit(logit(table[["score"]]), cases(new))
    assert fit.coef_[0, 0] == pytest.approx(1, abs=0.3) and table.attrs["absent"] == panel.markers[:2]
    new.X[:, new.var_names.isin(panel.markers[:2])] = np.nan
    pd.testing.assert_frame_equal(panel.predict(new, allow_absent=True), table)


def test_training_samples_are_still_known_with_a_marker_absent(panel):
    assert panel.predict(without(cohort(0), panel.markers[:3]), allow_absent=True)["in_training"].all()


def test_the_stored_covariances_are_held_out():
    """In the samples that chose them, markers of noise would each go with the outcome."""
    noise = frozen(cohort(0, 60, shift=0))
    (table,) = np.array(noise.contents.redundancy.held_out)
    assert table[:-1, -1].sum() / np.sqrt(table[:-1, :-1].sum() * table[-1, -1]) < 0.25


def test_correlated_markers_are_scaled_up_for_those_that_are_absent():
    adata, new = cohort(0, 400), cohort(1)
    for each in (adata, new):
        each.X[:, :4] = 8 + each.X[:, :4] / 20 + (each.X[:, [5]] + 3 * cases(each)[:, None])
    panel = frozen(adata, transform="none", global_change=True)
    rest = panel.predict(without(new, panel.markers[:3]), allow_absent=True)
    np.testing.assert_allclose(rest["score"], panel.predict(new)["score"], atol=0.12)


def test_a_telling_name_is_a_training_sample_on_any_platform():
    adata, other = cohort(0), cohort(1, platform="rnaseq")
    plain = cohort(0)
    adata.obs_names = other.obs_names = [f"GSM{400000 + 7 * at}" for at in range(200)]
    panel = frozen(adata)
    assert panel.predict(other, align=True)["in_training"].all()
    assert not panel.predict(other, align=True, match_patients=False)["in_training"].any()
    plain.obs_names = other.obs_names = [f"sample{at}" for at in range(200)]
    figures = frozen(plain).validate(other, align=True)
    assert figures["n_in_training"] == 0 and "names of training samples" in figures["verdict"][-1]


def test_cpm_and_a_few_absent_references_give_nearly_the_same_scores():
    adata = cohort(0, platform="rnaseq")
    panel = frozen(adata)
    expected, references = panel.predict(adata)["score"], panel.contents.transform.references
    references = [name for name in references if name not in panel.markers]
    adata.X = adata.X / adata.X.sum(axis=1, keepdims=True) * 1e6
    np.testing.assert_allclose(panel.predict(adata)["score"], expected, atol=1e-5)
    table = panel.predict(without(adata, references[:2]))
    assert (table["score"] - expected).abs().mean() < 0.02 and "lack 2 of" in table.attrs["notes"][0]
    with pytest.raises(bf.InputError, match="--align"):
        panel.predict(without(adata, references[::2]))


def test_recalibration_equals_a_logistic_regression_on_the_old_score(panel):
    local = cohort(1, 900, shift=0.6)
    local = local[~cases(local) | (cases(local).cumsum() <= 110)]
    new, odds = panel.recalibrate(local), logit(panel.predict(local)[["score"]])
    expected = LogisticRegression(C=1e9).fit(odds, cases(local)).predict_proba(odds)[:, 1]
    table = new.predict(local)
    np.testing.assert_allclose(table["score"], expected, atol=0.005)
    assert not new.contents.waived
    assert table["in_training"].all() and new.predict(cohort(0))["in_training"].all()
    assert new.contents.performance["score"] == pytest.approx(roc_auc_score(cases(local), odds), abs=0.02)
    strict = panel.recalibrate(local, specificity=0.95).recalibrate(cohort(2, 400))
    assert strict.validate(cohort(3, 1000))["specificity"] == pytest.approx(0.95, abs=0.04)


def test_a_recalibrated_panels_figures_are_cross_validated(panel):
    noise = cohort(5, 30, shift=0)
    new = panel.recalibrate(noise, align=True)
    apparent = np.mean((new.predict(noise)["score"] - cases(noise)) ** 2)
    assert new.status == "no_signal" and new.contents.performance["brier"] > apparent + 1e-4
    with pytest.raises(bf.InputError, match="recalibrate"):
        panel.recalibrate(noise[:15])


@pytest.mark.parametrize("kind", ["multiclass", "continuous", "survival"])
def test_every_kind_recalibrates_with_covariates(kind):
    outcome, (adata, local) = (
        ("time", "event") if kind == "survival" else "label",
        (cohort(s, kind=kind) for s in (0, 1)),
    )
    for each in (adata, local):
        each.obs["age"] = np.random.default_rng(0).normal(60, 8, 200)
    new = frozen(adata, outcome, covariates="age").recalibrate(local, align=True)
    assert new.status == "signal" and 0.7 < new.contents.performance["calibration_slope"] < 1.2
    assert (new.contents.baseline is not None) == (kind == "survival")


def test_a_panel_that_moved_to_a_platform_scores_one_of_its_samples(panel, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    counts = cohort(1, 400, "rnaseq")
    counts = without(counts, ["rnaseq" + panel.markers[-1].removeprefix("array")])
    panel.save("panel.json")
    counts[:200].copy().write_h5ad("local.h5ad")
    main(
        [
            "recalibrate",
            "panel.json",
            "local.h5ad",
            "--outcome",
            "label",
            "--align",
            "--allow-absent",
            "--out",
            "new.json",
        ]
    )
    assert "cross-validated AUC" in capsys.readouterr().out
    new = bf.Panel.load("new.json")
    assert len(new.markers) == 3 and new.validate(counts[200:])["balanced_accuracy"] > 0.72
    assert new.predict(counts[300:301])["score"].item() == pytest.approx(new.predict(counts)["score"].iloc[300])
    assert json.loads(Path("panel.json").read_text())["markers"][0]["name"] == panel.markers[0]


def numbered(adata, platform, order=slice(None), symbols=True):
    adata = adata[:, order].copy()
    adata.var_names = [str(at + 1) for at in range(adata.n_vars)]
    adata.var = adata.var[["symbol"] * symbols].assign(platform=platform)
    return adata


def test_one_platforms_running_numbers_are_not_anothers():
    panel, backwards = frozen(numbered(cohort(0), "GPL887")), slice(None, None, -1)
    symbol = panel.contents.markers[0].symbol
    with pytest.raises(bf.InputError, match=rf"\({symbol}\).*from GPL1708, and the panel is from GPL887"):
        panel.validate(numbered(cohort(1), "GPL1708", backwards, symbols=False), align=True)
    same = panel.validate(numbered(cohort(1), "GPL887", symbols=False), align=True)
    other = panel.validate(numbered(cohort(1), "GPL1708", backwards), align=True)
    assert other["score"] == pytest.approx(same["score"]) and same["score"] > 0.85
    unknown = panel.validate(numbered(cohort(1), "ours", backwards, symbols=False), align=True)
    assert ["numbers alone" in " ".join(each["verdict"]) for each in (same, other, unknown)] == [False, False, True]
    by_symbol = cohort(1)
    by_symbol.var = by_symbol.var.set_index("symbol").rename_axis(None)
    assert "numbers alone" not in " ".join(panel.validate(by_symbol, align=True)["verdict"])
    moved = panel.recalibrate(numbered(cohort(1), "GPL1708", backwards), align=True)
    assert moved.validate(numbered(cohort(2), "GPL1708", backwards, symbols=False))["score"] > 0.85
    with pytest.raises(bf.InputError, match="panel is from GPL1708"):
        moved.validate(numbered(cohort(2), "GPL887", symbols=False))
    stacked = {
        name: bf.pp.stack({"rna": numbered(cohort(1), name, order), "protein": cohort(1, platform="ms")})
        for name, order in (("GPL887", slice(None)), ("GPL1708", backwards))
    }
    pooled = bf.pp.pool(stacked)
    assert pooled.shape == (400, 240) and (pooled.X[:200] == pooled.X[200:]).all()
    bare = {name: numbered(cohort(1), name, symbols=False) for name in ("GPL887", "GPL1708")}
    both = {name: bf.pp.stack({"rna": each, "protein": cohort(1, platform="ms")}) for name, each in bare.items()}
    assert set(bf.pp.pool(both).var["block"]) == {"protein"}
    with pytest.raises(bf.InputError, match="share no feature"):
        bf.pp.pool(bare)


def test_one_cohort_with_its_own_platform_and_class_names(panel, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    new = cohort(1, platform="other")
    expected = panel.validate(new, align=True)["score"]
    new.var.rename_axis("ID").rename(columns={"symbol": "Gene Symbol"})[["Gene Symbol"]].to_csv("genes.txt", sep="\t")
    new.var, new.obs["label"] = new.var[[]], np.where(cases(new), "ER+", "ER-")
    new.write_h5ad("GSE1_series_matrix.h5ad")
    panel.save("panel.json")
    command = "validate panel.json GSE1_series_matrix.h5ad --platforms GSE1=genes.txt --align --out out"
    with pytest.raises(SystemExit):
        main(command.split())
    assert "(--classes), in this order: 'case', 'control'" in " ".join(capsys.readouterr().err.split())
    main(f"{command} --relabel ER+=case ER-=control".split())
    assert json.loads(Path("out/summary.json").read_text())["score"] == pytest.approx(expected)


def test_a_rare_taxon_may_be_absent_from_a_cohort_when_the_level_is_removed():
    rng = np.random.default_rng(0)
    adata = cohort(0)
    loading = np.where(cases(adata), 1.0, 0)[:, None] + rng.normal(size=(200, 1))
    adata.X = adata.X - 8 + loading
    adata.X[:, 0] = np.where(rng.random(200) < 0.1, 0.3 + 4 * (rng.random(200) < 0.4), 0)
    training, new = adata[:150].copy(), adata[150:].copy()
    panel = frozen(training, include=adata.var_names[0], transform="none")
    assert panel.contents.transform.level and panel.contents.markers[0].low < -0.1
    new.X[:, 0] = 0
    assert len(panel.predict(new)) == 50
    markers = adata.var_names.get_indexer([term.name for term in panel.contents.markers])
    for column, value in ((0, 1), (markers, 0)):
        dead = new.copy()
        dead.X[:, column] = value
        with pytest.raises(bf.InputError, match="assay had failed"):
            panel.predict(dead)


def test_an_outcome_that_names_its_case_is_validated():
    panel = frozen(cohort(0), "label=case")
    assert panel.validate(cohort(1))["score"] == pytest.approx(frozen(cohort(0)).validate(cohort(1))["score"])
