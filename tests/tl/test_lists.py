"""include=, exclude=, candidates=, the fixed list, and copies of a feature."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.feature_selection import SelectKBest, SelectPercentile

import biofs as bf
from biofs.cli import main
from biofs.evaluation.scope import Scope
from biofs.kernels.correlations import Correlations
from biofs.selectors.adapted import as_selector
from biofs.study import Request, load_study
from biofs.tl._shared import procedure_on

QUICK = [bf.StackFeat(n_iter=1), "forward", "hcvr", "mrmr", "lasso", "anova", SelectKBest(k=4)]


@pytest.fixture
def adata():
    """The markers are g1, g21 and g41. g2 is g1 with a little noise, and has its symbol."""
    adata = bf.datasets.simulate(80, 60, 3, shift=1.6, correlation=0)
    adata.X[:, 1] = adata.X[:, 0] + 0.05 * adata.X[:, 1]
    adata.var["symbol"] = ["IL6", "IL6", *(f"S{number}" for number in range(3, 61))]
    return adata


def markers(adata, method="anova", **options):
    bf.tl.select(adata, "label", method, key_added="run", n_jobs=1, **options)
    return bf.get.run(adata, "run").markers


@pytest.mark.parametrize("method", QUICK, ids=str)
def test_every_method_follows_the_lists_and_chooses_what_adds_to_the_included(adata, method):
    before = adata.X.copy()
    found = markers(adata, method, include=["g1", "S7"], exclude="S21", n_markers=3)
    assert found == ["g1", "g7", "g41"] and bf.Panel.from_adata(adata).markers == found
    assert bf.get.run(adata).params["n_markers"] == 3
    assert {"g41"} <= set(markers(adata, method, candidates=["g41", "g5", "g6", "g8"])) <= {"g41", "g5", "g6", "g8"}
    np.testing.assert_array_equal(adata.X, before)


@pytest.mark.parametrize("storage", [np.array, sparse.csr_matrix])
def test_the_outer_folds_follow_the_lists_and_stability_is_about_what_was_open(adata, storage):
    adata.X = storage(adata.X)
    markers(adata, "random", include=["g1", "g21"], candidates=[f"g{n}" for n in range(50, 56)], n_markers=5)
    bf.tl.evaluate(adata, n_jobs=1)
    often = adata.var["run_outer_frequency"]
    assert often[["g1", "g21"]].eq(1).all() and often["g50":"g55"].sum() == pytest.approx(3) and often.sum() < 5.01
    assert abs(bf.get.performance(adata)["stability"]) < 0.2
    assert bf.get.sizes(adata).index.tolist() == [2, 3, 5, 8]
    assert "to include" in bf.get.explain(adata, "g1") and "candidates" in bf.get.explain(adata, "g41")


def test_a_symbol_excludes_all_its_features_and_absent_names_are_counted(adata):
    assert {"g1", "g2"}.isdisjoint(markers(adata, exclude=["IL6", "XIST"]))
    assert "1 of the 2 names in exclude= are not in the data: 'XIST'." in bf.get.run(adata).notes
    markers(adata, exclude="g2")
    assert bf.get.substitutes(adata).empty


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_list_can_be_a_file(adata, tmp_path, encoding):
    (file := tmp_path / "list.csv").write_text(
        '# published\r\nGene symbol,weight\r\n"S21",2\r\n\r\ng5\t1\r\n', encoding
    )
    assert markers(adata, "fixed", include=file) == ["g21", "g5"]
    assert markers(adata, "fixed", include=["g9", str(file)]) == ["g9", "g21", "g5"]


def test_counts_are_scaled_by_features_that_are_no_candidates():
    rng = np.random.default_rng(0)
    adata = bf.datasets.simulate(40, 200, 0)
    adata.X = rng.poisson(200 * rng.uniform(0.3, 3, (40, 1)), (40, 200)).astype(np.float32)
    seen = []
    for options in ({}, {"candidates": ["g3", "g4"]}):
        markers(adata, **options)
        seen.append(bf.get.values(adata, ["g3"])[0])
    assert seen[0].equals(seen[1]) and len(bf.Panel.from_adata(adata).contents.transform.references) > 2


def test_a_fixed_list_is_scored_and_frozen_with_a_warning(adata, tmp_path, capsys):
    adata.write_h5ad(data := tmp_path / "study.h5ad")
    command = f"run {data} --outcome label --method fixed --include g1 S21 --jobs 1 --out {tmp_path / 'out'}"
    assert not main(command.split())
    panel = bf.Panel.load(tmp_path / "out" / "panel.json")
    assert panel.markers == ["g1", "g21"] and "flatters the score" in " ".join(panel.contents.verdict)
    same = bf.tl.compare_panels(adata, "label", {"list": panel.markers}, models=["ridge"], folds=5, repeats=2, n_jobs=1)
    assert panel.contents.performance["score"] == pytest.approx(same["score"].iloc[0])
    assert "--include g1 g21" in bf.get.command(bf.read(tmp_path / "out" / "run.h5ad"))


def test_a_list_that_a_run_chose_from_these_samples_is_called_optimistic(adata):
    chosen = markers(adata)
    for key in ("first", "again"):
        bf.tl.select(adata, "label", "fixed", include=chosen, key_added=key)
        bf.tl.evaluate(adata, key, n_jobs=1, repeats=1)
        assert "optimistic: most of the given list is what the F statistic chose" in bf.get.verdict(adata, key)[1]


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("fixed", {}, "needs its list"),
        ("anova", {"include": "IL6"}, "symbol of 'g1', 'g2'"),
        ("anova", {"exclude": "IL66"}, "IL66"),
        ("anova", {"include": "g1", "exclude": "IL6"}, "both included and excluded"),
        ("mrmr", {"include": ["g1", "g3"], "n_markers": 2}, "leaves no place"),
        ("anova", {"candidates": []}, "names no feature"),
        ("anova", {"candidates": np.ones(60, bool)}, "not a mask"),
        ("anova", {"candidates": "g1", "exclude": "g1"}, "Every feature is excluded"),
    ],
)
def test_mistakes_in_the_lists_are_named(adata, method, options, message):
    with pytest.raises(bf.InputError, match=message):
        markers(adata, method, **options)


@pytest.mark.parametrize("method", ["anova", "elasticnet", "hcvr", bf.StackFeat(n_iter=1)], ids=str)
def test_copies_of_a_feature_take_one_place(adata, method):
    adata.X[:, 1:4] = adata.X[:, :1] * [1, 1, -2]
    assert set(markers(adata, method, n_markers=3)) == {"g1", "g21", "g41"}


def test_copies_can_be_let_in_and_a_short_panel_is_said_to_be(adata):
    adata.X[:, 1:4] = adata.X[:, :1]
    few = {"candidates": ["g1", "g2", "g3", "g21"], "n_markers": 4}
    assert len(markers(adata, duplicates=True, **few)) == 4 and "fewer than" not in str(bf.get.run(adata).notes)
    for method in ("anova", "mrmr", "forward", "rfe"):
        assert len(markers(adata, method, **few)) == 2 and "fewer than the 4 asked" in bf.get.run(adata).notes[-1]


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.lists(st.integers(0, 5), min_size=1, max_size=12), st.booleans())
def test_the_copies_are_the_columns_that_an_earlier_one_equals(sources, is_sparse):
    originals = np.random.default_rng(0).normal(size=(12, 6)).clip(0)
    originals[0, :3] = np.nan
    X = sparse.csr_array(originals[:, sources]) if is_sparse else originals[:, sources]
    assert Scope().copies(Correlations(X)).tolist() == [
        at for at, source in enumerate(sources) if source in sources[:at]
    ]


@pytest.mark.parametrize("method", ["stackfeat", "hcvr", "forward", SelectPercentile(percentile=10)])
@pytest.mark.filterwarnings("ignore")
def test_a_fold_without_its_constant_features_chooses_as_a_run_with_them_does(method):
    adata = bf.datasets.simulate(60, 100, 4, rng=1)
    adata.X[:, ::2] = 0
    study = load_study(adata, Request("label", transform="none", global_change=True))
    procedure, panels = procedure_on(study, as_selector(method)), []
    for compact in (False, True):
        choice = procedure.start(study.X, study.cohort, 0, 1, compact)
        choice.selector.fit(choice.X, choice.cohort)
        panels.append(choice.panel.tolist())
    assert panels[0] == panels[1] != [] and choice.X.shape[1] == (50 if isinstance(method, str) else 100)
