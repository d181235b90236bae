import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.stats import binomtest
from sklearn.metrics import roc_curve
from statsmodels.duration.survfunc import SurvfuncRight

import biofs as bf
from biofs.get._held_out import ROC_GRID, calibration_curve, roc_curves


@pytest.fixture(scope="module")
def adata():
    adata = bf.datasets.simulate(100, 120, 6, shift=0.8)
    adata.X[:, 7] = -adata.X[:, 0] + 0.05 * np.random.default_rng(0).normal(size=100)
    adata.X[:, 9] = 1
    adata.var["symbol"] = ["TP53BP1", "TP53", *[""] * 118]
    bf.tl.stackfeat(adata, "label", n_iter=5)
    bf.tl.evaluate(adata)
    bf.tl.hcvr(adata, "label")
    return adata


def test_the_record_replays_every_iteration(adata):
    fitted, before = bf.StackFeat(n_iter=5).fit(adata.X, adata.obs["label"]), set()
    for step in fitted.history_:
        shown, panel = bf.get.iteration(adata, step.number), adata.var_names[step.panel].tolist()
        names, m = adata.var_names[step.total.features], step.m[0]
        assert shown.panel == panel and shown.summary["m"] == m
        assert set(shown.lists.index[shown.lists["top_weight"]]) == set(
            names[np.argsort(-abs(step.total.weights[0]))[:m]]
        )
        assert set(shown.lists.index[shown.lists["selected"]]) == set(panel)
        assert (set(shown.entered), set(shown.left)) == (set(panel) - before, before - set(panel))
        assert shown.features_per_fold == step.votes.per_fold[0].tolist()
        assert set(bf.get.survival(adata).index[bf.get.survival(adata)[step.number]]) == set(panel)
        history = bf.get.history(adata, "g21").loc[step.number]
        assert history["weight"] == pytest.approx(step.total.weights[0, names.get_loc("g21")])
        before = set(panel)


def test_effects_are_cohens_d(adata):
    table, cases = bf.get.markers(adata, runners_up=3), adata.obs["label"] == "case"
    t = stats.ttest_ind(adata[cases, table.index].X, adata[~cases, table.index].X).statistic
    np.testing.assert_allclose(table["effect"], t * np.sqrt(2 / 50), rtol=1e-4)
    assert (~table["selected"]).sum() == 3


def test_the_roc_curve_has_the_reported_area_and_the_confusion_its_sensitivity(adata):
    curve, figures, counts = bf.get.roc(adata), bf.get.performance(adata), bf.get.confusion(adata)
    area = np.trapezoid(curve["true_positive_rate"], curve["false_positive_rate"])
    assert area == pytest.approx(figures["score"], abs=0.004)
    assert counts.loc["case", "case"] / 50 == pytest.approx(figures["sensitivity"])
    bins = bf.get.calibration(adata)
    assert bins["n"].tolist() == [20] * 5 and bins["observed"].mean() == pytest.approx(0.5)


def test_curves_with_ties_equal_those_of_scikit_learn_and_scipy():
    random = np.random.default_rng(0)
    cases = random.random(80) < 0.5
    scores = (cases + random.normal(size=80)).round()
    table = pd.DataFrame({"repeat": 1, "fold": 1, "observed": np.where(cases, "a", "b"), "score_0": scores})
    expected = np.interp(ROC_GRID, *roc_curve(cases, scores)[:2])
    np.testing.assert_allclose(roc_curves(table, ["a"])["true_positive_rate"][1:], expected)
    ends = calibration_curve(table.assign(case=cases), 1).loc[0, ["observed_low", "observed_high"]]
    np.testing.assert_allclose(ends, binomtest(int(cases.sum()), 80).proportion_ci(method="wilson"), atol=1e-5)


def test_a_twin_is_a_free_substitute_and_makes_a_marker_stable(adata):
    adata = bf.tl.select(adata, "label", "mrmr", n_markers=6, copy=True)
    bf.tl.evaluate(adata, "mrmr")
    (row,) = bf.get.substitutes(adata, "mrmr", least=0.9).to_dict("records")
    assert {row["marker"], row["substitute"]} == {"g1", "g8"}
    assert row["correlation"] == pytest.approx(np.corrcoef(adata.X[:, 0], adata.X[:, 7])[0, 1], abs=1e-4)
    assert abs(row["swap_cost"]) < 0.01 and row["with_twins"] > row["outer_frequency"]
    assert bf.get.correlated(adata, "g1").index[0] == "g8"


def test_search_and_explanations(adata):
    assert bf.get.search(adata, "tp53").index.tolist() == ["g2", "g1"]
    assert bf.get.search(adata, "(").empty
    assert bf.get.explain(adata, "g10") == "Not in the panel: no fold ever chose it."
    assert bf.get.explain(adata, bf.get.run(adata).markers[0]).startswith("In the panel")
    assert "below the threshold" in bf.get.explain(adata, bf.get.features(adata, "hcvr").index[-1], "hcvr")
    assert bf.get.votes(adata, key="hcvr").query("kept").index.tolist() == bf.get.run(adata, "hcvr").markers


def test_kaplan_meier_equals_statsmodels():
    adata = bf.datasets.simulate(80, 30, kind="survival", shift=2)
    bf.tl.select(adata, ("time", "event"), "anova")
    bf.tl.evaluate(adata, repeats=1)
    curves = bf.get.kaplan_meier(adata).groupby("group")
    for _, curve in curves:
        members = adata.obs[adata.obs["time"].isin(curve["time"])]
        expected = SurvfuncRight(members["time"], members["event"])
        assert len(members) == 40
        np.testing.assert_allclose(curve.set_index("time")["survival"][expected.surv_times], expected.surv_prob)
    assert curves["time"].median().idxmin() == "high risk"


def test_the_python_recipe_repeats_the_run(adata):
    again = adata.copy()
    again.uns.clear()
    exec(bf.get.python(adata).replace("adata = ...", ""), {"adata": again})
    assert bf.get.performance(again) == bf.get.performance(adata)
