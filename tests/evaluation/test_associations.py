"""Each feature's own test, against limma, coxph, scikit-learn and planted truths."""

import subprocess

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData, concat, read_h5ad
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats
from sklearn.metrics import roc_auc_score

import biofs as bf
from biofs.cli import main
from biofs.evaluation.associations.base import q_values
from biofs.study import same_data

N, P = 48, 120
AS_GIVEN = {"groups": None, "batch": None, "global_change": True, "gaps": "random"}
IN_R = """
suppressMessages({library(limma); library(survival)})
x <- as.matrix(read.csv("x.csv")); obs <- read.csv("obs.csv"); found <- list()
lim <- function(name, formula, values = x, about = obs, coef = 2, ...) {
  table <- topTable(eBayes(lmFit(t(values), model.matrix(formula, about)), ...), coef, Inf, sort.by = "none",
                    confint = length(coef) == 1)
  found[[paste(name, "p_value")]] <<- table$P.Value; found[[paste(name, "q_value")]] <<- table$adj.P.Val
  found[[paste(name, "log_fold_change")]] <<- table$logFC; found[[paste(name, "log_fold_change_low")]] <<- table$CI.L
}
lim("plain", ~ label); lim("adjusted", ~ label + age + sex + run); lim("paired", ~ label + pair + age)
lim("continuous", ~ age + run); lim("classes", ~ stage + age, coef = 2:3)
lim("repeated", ~ label, apply(x, 2, function(v) tapply(v, obs$twin, mean, na.rm = TRUE)),
    obs[match(sort(unique(obs$twin)), obs$twin), ])
lim("counts", ~ label, as.matrix(read.csv("logs.csv")), trend = TRUE)
cox <- function(name, formula) {
  fits <- lapply(seq_len(ncol(x)), function(j) summary(coxph(formula, cbind(obs, v = x[, j]))))
  found[[paste(name, "p_value")]] <<- sapply(fits, function(fit) fit$coefficients["v", 5])
  found[[paste(name, "log_hazard_ratio")]] <<- sapply(fits, function(fit) fit$coefficients["v", 1])
  fits
}
fits <- cox("cox", Surv(time, event) ~ v)
found[["cox likelihood_ratio_p_value"]] <- sapply(fits, function(fit) fit$logtest[3])
fits <- cox("cox_adjusted", Surv(time, event) ~ v + age + strata(run))
write.csv(data.frame(found, check.names = FALSE), "found.csv", row.names = FALSE)
"""
DESIGNS = {
    "plain": ("label", {}),
    "adjusted": ("label", {"covariates": ["age", "sex"], "batch": "run"}),
    "paired": ("label", {"groups": "pair", "covariates": "age"}),
    "continuous": ("age", {"batch": "run"}),
    "classes": ("stage", {"covariates": "age"}),
    "repeated": ("label", {"groups": "twin"}),
    "counts": ("label", {"layer": "counts"}),
    "cox": (("time", "event"), {}),
    "cox_adjusted": (("time", "event"), {"covariates": "age", "batch": "run"}),
}


def study():
    rng, at = np.random.default_rng(0), np.arange(N)
    X = rng.normal(size=(N, P)) * rng.uniform(0.5, 2, P) + rng.normal(size=(N // 2, P)).repeat(2, axis=0) + 8
    X[:, :10] += 2 * (at % 2)[:, None]
    X[:, ::3][rng.random((N, P // 3)) < 0.15] = np.nan
    obs = {
        "label": np.where(at % 2, "b_case", "a_control"),
        "pair": [f"p{each // 2}" for each in at],
        "twin": [f"t{each // 4}_{each % 2}" for each in at],
        "age": rng.normal(60, 10, N),
        "sex": rng.choice(["f", "m"], N),
        "run": rng.choice(["r1", "r2", "r3"], N),
        "stage": rng.permutation(np.resize(["i", "ii", "iii"], N)),
        "time": np.ceil(rng.exponential(8, N) / (1 + at % 2)),
        "event": (rng.random(N) < 0.7).astype(int),
    }
    counts = rng.negative_binomial(8, 8 / (8 + np.geomspace(15, 3000, P)), (N, P)).astype(float)
    return AnnData(X, pd.DataFrame(obs, [f"s{each}" for each in at]), layers={"counts": counts})


def table_of(adata, outcome="label", **options):
    options = AS_GIVEN | ({"classes": ["b_case", "a_control"]} if outcome == "label" else {}) | options
    return bf.tl.associations(adata, outcome, **options).loc[adata.var_names]


@pytest.fixture(scope="module")
def from_r(r_with, tmp_path_factory):
    adata, folder = study(), tmp_path_factory.mktemp("limma")
    logs = AnnData(adata.layers["counts"].copy())
    bf.pp.transform(logs)
    for name, table in {"x": adata.to_df(), "obs": adata.obs, "logs": logs.to_df()}.items():
        table.to_csv(folder / f"{name}.csv", index=False)
    subprocess.run([r_with("limma", "survival"), "-e", IN_R], cwd=folder, check=True)
    return pd.read_csv(folder / "found.csv")


@pytest.mark.parametrize("design", DESIGNS)
def test_the_tests_are_those_of_limma_and_coxph(from_r, design):
    outcome, options = DESIGNS[design]
    table, columns = table_of(study(), outcome, **options), from_r.filter(regex=f"^{design} ")
    assert f"{design} p_value" in columns
    if design == "classes":  # where values are missing, limma's F is only approximate
        table, columns = table[1::3], columns[["classes p_value"]][1::3]
    for name, expected in columns.items():
        np.testing.assert_allclose(table[name.split()[1]], expected, rtol=2e-3, atol=1e-5 * ("log_" in name))


def test_a_table_that_is_changed_does_not_change_the_next():
    adata = bf.datasets.simulate(40, 30)
    with same_data():
        expected = (first := bf.tl.associations(adata, "label")).copy()
        first["effect"] = 0
        assert bf.tl.associations(adata, "label").equals(expected)


def test_effects_and_own_scores():
    adata = study()
    table, cases = table_of(adata), (adata.obs["label"] == "b_case").to_numpy()
    by_age, by_time = table_of(adata, "age"), table_of(adata, ("time", "event"))
    for at in range(6):
        known = ~np.isnan(values := adata.X[:, at])
        assert table["auc"].iloc[at] == pytest.approx(roc_auc_score(cases[known], values[known]))
        t = stats.ttest_ind(values[known & cases], values[known & ~cases]).statistic
        assert table["effect"].iloc[at] == pytest.approx(
            t * np.sqrt(1 / cases[known].sum() + 1 / (~cases[known]).sum())
        )
        r = stats.pearsonr(values[known], adata.obs["age"][known])
        assert by_age[["effect", "effect_low", "effect_high"]].iloc[at].tolist() == pytest.approx(
            [r.statistic, *r.confidence_interval()]
        )
        (time, event), risk = adata.obs[["time", "event"]][known].to_numpy().T, values[known]
        first = (event[:, None] > 0) & ((time[:, None] < time) | ((time[:, None] == time) & (event == 0)))
        assert by_time["c_index"].iloc[at] == pytest.approx((risk[:, None] > risk)[first].mean())


def test_intervals_cover_a_planted_effect_and_large_groups_have_the_right_auc(monkeypatch):
    monkeypatch.setattr("biofs.evaluation.associations.linear.MOST_PAIRS", 100)
    rng, cases = np.random.default_rng(1), np.arange(300) < 100
    X = ((rng.normal(size=(300, 800)) + 2 * cases[:, None]) * rng.uniform(0.5, 2, 800)).round(1)
    table = table_of(AnnData(X, pd.DataFrame({"label": np.where(cases, "b_case", "a_control")}).rename(index=str)))
    assert 0.93 < ((table["effect_low"] < 2) & (table["effect_high"] > 2)).mean() < 0.97
    assert table["auc"].iloc[0] == pytest.approx(roc_auc_score(cases, X[:, 0]))


@pytest.mark.parametrize("design", ["adjusted", "repeated", "classes", "cox"])
def test_sparse_values_and_constant_features_change_nothing(design):
    (outcome, options), adata = DESIGNS[design], study()
    adata.X[adata.X < 8] = 0
    expected = table_of(adata, outcome, **options)
    flat = np.c_[np.full(N, 0.1), np.zeros(N), np.full(N, np.nan), np.r_[np.nan, np.full(N - 1, 0.1)]]
    for store in (np.array, sparse.csr_array):
        table = table_of(AnnData(store(np.c_[adata.X, flat]), adata.obs), outcome, **options)
        pd.testing.assert_frame_equal(table[:P], expected, rtol=1e-5)
        assert table[["effect", "p_value", "q_value"]][P:].isna().all(axis=None)


def test_cells_of_two_donors_are_not_replicates():
    rng, at = np.random.default_rng(2), np.arange(400)
    obs = pd.DataFrame({"label": np.where(at // 50 % 2, "b_case", "a_control"), "donor": at // 100}).rename(index=str)
    adata = AnnData(rng.normal(size=(400, 200)) + rng.normal(size=(8, 200)).repeat(50, axis=0), obs)
    assert (table_of(adata)["q_value"] < 0.05).sum() > 50
    assert (table_of(adata, groups="donor")["q_value"] < 0.05).sum() == 0


def test_depth_that_follows_the_outcome_makes_no_findings_among_low_counts():
    rng, cases = np.random.default_rng(4), np.arange(60) % 2
    counts = rng.poisson(np.outer(1 + 19 * cases, np.geomspace(0.2, 200, 600))).astype(float)
    obs = pd.DataFrame({"label": np.where(cases, "b_case", "a_control")}).rename(index=str)
    found = [
        (table_of(AnnData(store(counts), obs), global_change=admitted)["q_value"] < 0.05).sum()
        for store, admitted in ((np.array, True), (np.array, False), (sparse.csr_array, False))
    ]
    assert found[1] == found[2] < found[0] / 2


def test_an_unpaired_class_beside_paired_ones_is_found():
    rng, kinds = np.random.default_rng(3), np.array(["tumour", "normal"] * 15 + ["healthy"] * 15)
    X = rng.normal(size=(45, 50)) + 4 * np.c_[kinds == "tumour", kinds == "healthy", np.zeros((45, 48))]
    obs = pd.DataFrame({"kind": kinds, "who": np.r_[np.arange(30) // 2, 20:35]}).rename(index=str)
    table = table_of(AnnData(X, obs), "kind", groups="who")
    assert table.loc[table["q_value"] < 0.01, "target"].tolist() == ["tumour", "healthy"]


def test_repeating_a_patient_with_other_survival_times_adds_no_certainty():
    adata = study()
    twice = concat([adata, adata], index_unique="-")
    twice.obs = (
        twice.obs.assign(who=np.arange(2 * N) % N, time=twice.obs["time"] + np.arange(2 * N) // N / 2)
        .reset_index(drop=True)
        .rename(index=str)
    )
    once = table_of(adata, ("time", "event"))["statistic"].abs().mean()
    again = table_of(twice, ("time", "event"), groups="who")["statistic"].abs().mean()
    assert again == pytest.approx(once, rel=0.05)


def test_rare_features_make_no_findings_in_survival():
    rng = np.random.default_rng(5)
    obs = pd.DataFrame({"time": rng.exponential(size=200), "event": 1}).rename(index=str)
    X = rng.exponential(size=(200, 1500)) * (rng.random((200, 1500)) < 0.01)
    table = table_of(AnnData(X, obs), ("time", "event"), transform=None)
    assert np.nanmin(q_values(table["p_value"].to_numpy())) < 0.05 < table["q_value"].min()


@given(st.lists(st.floats(0, 1) | st.just(np.nan), min_size=1, max_size=30))
def test_q_values_are_benjamini_and_hochbergs(values):
    known = ~np.isnan(p_values := np.array(values))
    assert np.isnan(q_values(p_values)[~known]).all()
    np.testing.assert_allclose(q_values(p_values)[known], stats.false_discovery_control(p_values[known]), atol=1e-300)


def test_a_run_has_the_q_values_of_all_features_and_works_them_out_once(monkeypatch, tmp_path):
    from biofs.tl import _associations

    adata, calls, original = bf.datasets.simulate(40, 60, 4), [], _associations.associate
    expected = bf.tl.associations(adata, "label")
    monkeypatch.setattr(_associations, "associate", lambda *each, **more: calls.append(1) or original(*each, **more))
    list(zip(range(3), bf.tl.stackfeat_steps(adata, "label", n_jobs=1), strict=False))
    assert len(calls) == 1
    markers, columns = bf.get.markers(adata, runners_up=5), ["log_fold_change", "auc", "p_value", "q_value"]
    pd.testing.assert_frame_equal(markers[columns], expected.loc[markers.index, columns], check_index_type=False)
    drawn = {line.get_label(): line for line in bf.pl.volcano(adata, save=tmp_path / "v.svg").lines}["Marker"]
    assert sorted(drawn.get_xdata()) == pytest.approx(sorted(markers["log_fold_change"][markers["selected"]]))


def test_scanpy_reads_the_ranking(tmp_path):
    sc, adata = pytest.importorskip("scanpy"), study()
    bf.tl.rank_genes_groups(adata, "label", **AS_GIVEN)
    adata.write_h5ad(tmp_path / "ranked.h5ad")
    for name, sign in (("b_case", 1), ("a_control", -1)):
        ranked = sc.get.rank_genes_groups_df(read_h5ad(tmp_path / "ranked.h5ad"), name).set_index("names")
        expected = table_of(adata).loc[ranked.index]
        assert ranked["scores"].is_monotonic_decreasing
        np.testing.assert_allclose(ranked["logfoldchanges"], sign * expected["log_fold_change"], rtol=1e-5)
        np.testing.assert_allclose(ranked["pvals_adj"], expected["q_value"])
    merged = bf.tl.rank_genes_groups(
        adata, "stage", classes=[["ii", "iii"], "i"], groups=None, key_added="m", copy=True
    )
    assert set(merged.obs[merged.uns["m"]["params"]["groupby"]]) == set(merged.uns["m"]["names"].dtype.names)
    with pytest.raises(bf.InputError, match="compare classes"):
        bf.tl.rank_genes_groups(adata, "age")


def test_the_command_prints_the_best_and_writes_all(tmp_path, capsys):
    (adata := bf.datasets.simulate(40, 60, 4)).write_h5ad(data := tmp_path / "study.h5ad")
    main(["associations", str(data), "--outcome", "label", "--top", "2", "--out", str(tmp_path / "all.csv")])
    expected, words = bf.tl.associations(adata, "label"), capsys.readouterr().out.split()
    assert [name in words for name in expected.index[:3]] == [True, True, False]
    np.testing.assert_allclose(pd.read_csv(tmp_path / "all.csv")["q_value"], expected["q_value"])
