import anndata
import numpy as np
import pandas as pd
import pytest
from sklearn.feature_selection import SelectKBest

import biofs as bf


@pytest.fixture
def adata():
    return bf.datasets.simulate(80, 800)


def test_methods_meet_the_folds_of_evaluate_and_random_panels_lose(adata, tmp_path):
    table = bf.tl.compare(adata, "label", [bf.StackFeat(n_iter=2), "anova", SelectKBest(k=10), "random"])
    assert table.index.tolist() == ["stackfeat", "anova", "SelectKBest", "random"]
    bf.tl.stackfeat(adata, "label", n_iter=2)
    bf.tl.evaluate(adata)
    figures = bf.get.run(adata).evaluation.figures
    assert figures.pop("metric") == table.loc["stackfeat", "metric"]
    assert table.loc["stackfeat", list(figures)].to_dict() == pytest.approx(figures, rel=1e-12)
    assert table.loc["anova", "stability"] == table.loc["SelectKBest", "stability"]
    # The same panels, but their models are tuned on 10 inner folds and on 5.
    assert table.loc["anova", "score"] == pytest.approx(table.loc["SelectKBest", "score"], abs=0.01)
    random = table.loc["random"]
    assert random["n_markers"] == round(figures["n_markers"])
    assert (
        random["difference_high"] < 0
        and random["p_value"] <= random["p_adjusted"]
        and random["p_value"] < 0.05
        and random["overlap"] < 0.2
    )
    adata.write_h5ad(tmp_path / "a.h5ad")
    pd.testing.assert_frame_equal(bf.get.comparison(anndata.read_h5ad(tmp_path / "a.h5ad"))[table.columns], table)


def test_methods_can_be_held_to_one_size(adata):
    table = bf.tl.compare(adata, "label", ["hcvr", "mrmr", "lasso", "elasticnet", "anova", "random"], n_markers=3)
    assert table["n_markers"].tolist() == [3] * 6


@pytest.mark.parametrize("kind", ["multiclass", "continuous", "survival"])
def test_every_kind_can_be_compared(kind):
    adata = bf.datasets.simulate(90, 60, kind=kind, shift=2)
    outcome = ("time", "event") if kind == "survival" else "label"
    table = bf.tl.compare(adata, outcome, {"net": "elasticnet", "floor": bf.MRMR(1)}, folds=3, repeats=1)
    assert table.loc["net", "score"] > table.loc["floor", "score"]
    panels = {"true": ["g1", "g13", "g25"], "noise": ["g2", "g3"]}
    table = bf.tl.compare_panels(adata, outcome, panels, folds=3, repeats=1)
    assert table.loc["noise", "difference"].lt(0).all() and table["model"].unique().tolist() == ["ensemble", "forest"]


def test_our_own_panel_gets_no_unfair_lead_unless_asked_for_and_labelled():
    adata = bf.datasets.simulate(60, 1000, 0, rng=1)
    bf.tl.select(adata, "label", "anova", key_added="run")
    panels = {"published": ["g1", "g2"], "ours": "run", "listed": bf.get.markers(adata).index[1:]}
    nested, paper = (
        bf.tl.compare_panels(adata, "label", panels, protocol=protocol, models="ensemble", repeats=2)
        for protocol in ("nested", "paper")
    )
    assert nested["optimistic"].tolist() == [False, False, True] and paper["optimistic"].tolist() == [False, True, True]
    assert nested.loc["ours", "score"] < 0.7 < 0.85 < paper.loc["ours", "score"]
    assert np.isnan(nested.loc["published", "p_value"])


def test_unknown_methods_and_features_are_named(adata):
    with pytest.raises(bf.InputError, match="Did you mean 'lasso'"):
        bf.tl.compare(adata, "label", ["laso"])
    with pytest.raises(bf.InputError, match="no feature 'TP53'"):
        bf.tl.compare_panels(adata, "label", {"published": ["g1", "TP53"]})
