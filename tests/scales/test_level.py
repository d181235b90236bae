"""A sample's overall level and its share of non-detects earn no credit."""

import numpy as np
import pytest
import traps_real
import traps_values as traps
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.metrics import roc_auc_score

import biofs as bf
from biofs.scales import Gaps, Level, Transform
from biofs.scales.limits import floor_of


def select(adata, **options):
    bf.tl.select(adata, "label", "anova", n_markers=5, **options)
    return bf.get.run(adata)


def new_score(adata, **options):
    """In the samples after the first 80."""
    select(training := adata[:80].copy(), **options)
    scores = bf.Panel.from_adata(training).predict(adata[80:], match_patients=False)["score"]
    return roc_auc_score(adata.obs["label"][80:] == "case", scores)


LARGE = {
    "depth": lambda shift: traps.logged_counts(0, shift, n=500),
    "sparse depth": lambda shift: traps.logged_counts(0, shift, 1.5, n=500),
    "loading": lambda shift: traps.loaded(0, shift, lambda logs: 1000 * 2**logs, n=500),
    "narrow loading": lambda shift: traps.loaded(0, shift, lambda logs: logs + 8, n=500, p=40),
}


@pytest.mark.parametrize("trap", LARGE.values(), ids=LARGE)
def test_the_level_earns_nothing_unless_admitted_and_markers_beside_it_are_found(trap):
    assert new_score(trap(0), global_change=True) > 0.8
    assert new_score(trap(0)) < 0.6
    assert new_score(trap(1.5)) > 0.85


def test_the_verdict_and_the_check_name_an_admitted_global_change():
    adata = traps.loaded(0, 0, lambda logs: logs + 8)
    assert select(adata, global_change=True).settings.global_change
    bf.tl.evaluate(adata, repeats=1)
    assert any("global_change" in sentence for sentence in bf.get.verdict(adata))
    found = [bf.tl.check(adata, "label", global_change=each).set_index("check") for each in (True, False)]
    assert [each.loc["level", "level"] for each in found] == ["problem", "note"]


@pytest.mark.parametrize(("p", "moving"), [(12, 12), (30, 22), (92, 60)])
def test_a_targeted_panel_in_which_most_features_move_keeps_its_signal(p, moving):
    draw = traps.Draw(1, 0, p=p)
    draw.logs[:, :moving] += 0.8 * draw.case
    select(adata := draw.study(draw.logs + 8))
    np.testing.assert_array_equal(bf.get.values(adata, adata.var_names)[0], adata.X)


def test_tidy_log_data_are_left_alone_and_their_panels_need_only_their_markers():
    for seed in range(8):
        adata = bf.datasets.simulate(60, 40 + 60 * seed, rng=seed)
        assert select(adata).settings.level == "kept"
    panel = bf.Panel.from_adata(adata)
    assert len(panel.predict(adata[:, panel.markers])) == 60


@pytest.mark.parametrize("name", ["Three times as deep, as raw counts", "A higher detection limit, as missing values"])
def test_a_panel_replays_the_level_from_few_features_and_can_be_scored_by_hand(name, tmp_path):
    select(adata := traps.TRAPS[name](0, 1.5))
    bf.Panel.from_adata(adata).save(tmp_path / "panel.json")
    panel = bf.Panel.load(tmp_path / "panel.json")
    frozen, values = panel.contents.transform, bf.get.values(adata)[0]
    needed = list({*panel.markers, *frozen.references, *frozen.level.references})
    assert len(needed) <= 125
    terms = panel.contents.markers
    linear = panel.contents.intercept[0] + sum(t.coefficients[0] * (values[t.name] - t.mean) / t.scale for t in terms)
    scores = panel.predict(adata[:, needed])["score"]
    np.testing.assert_allclose(scores, 1 / (1 + np.exp(-linear)), atol=1e-5)
    assert panel.predict(adata[:1, needed])["score"].iloc[0] == pytest.approx(scores.iloc[0], abs=1e-6)
    spare = [each for each in frozen.level.references if each not in {*panel.markers, *frozen.references}]
    fewer = panel.predict(adata[:, [each for each in needed if each not in spare[::10]]])["score"]
    assert np.corrcoef(fewer, scores)[0, 1] > 0.98
    with pytest.raises(bf.InputError, match="level"):
        panel.predict(adata[:, [each for each in needed if each not in spare]])


def test_a_stored_run_keeps_its_level_when_it_is_evaluated():
    adata = traps.loaded(0, 0, lambda logs: logs + 8)
    scores = []
    for admitted in (True, False):
        select(adata, global_change=admitted)
        bf.tl.evaluate(adata, repeats=1)
        scores.append(bf.get.performance(adata)["score"])
    assert scores[0] > 0.85 and scores[1] < 0.65


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.integers(3, 40), st.integers(1, 120), st.floats(0, 0.95), st.booleans())
def test_zeros_and_gaps_stay_and_storage_makes_no_difference(seed, n, p, zeros, strict):
    rng = np.random.default_rng(seed)
    X = rng.gamma(3, 2, (n, p)) * (rng.random((n, p)) > zeros)
    X[rng.random((n, p)) < 0.05] = np.nan
    dense, stored = (Transform(level=Level(strict=strict)).fit(each).apply(each) for each in (X, sparse.csr_array(X)))
    kept = (dense != 0).any(axis=0)
    assert sparse.issparse(stored) and not dense[X == 0].any()
    assert np.array_equal(np.isnan(dense[:, kept]), np.isnan(X[:, kept]))
    np.testing.assert_allclose(stored.toarray(), dense, atol=1e-6)


def test_a_new_samples_loading_changes_nothing_and_one_wild_reference_little():
    X = traps.Draw(0, 0).logs + 10
    transform = Transform(level=Level()).fit(X)
    np.testing.assert_allclose(transform.apply(X + 2), transform.apply(X), atol=0.01)
    wild = X.copy()
    wild[:, transform.level.references[50]] += 1000
    assert np.median(np.abs(transform.apply(wild) - transform.apply(X))) < 0.1


@pytest.mark.parametrize("limit", [-np.inf, -2])
def test_a_protein_that_only_cases_have_is_found_beside_heavier_loading(limit):
    draw = traps.Draw(0, 0)
    logs = draw.logs + draw.loading(1.5)
    logs[:, 0] = np.where(draw.is_case, draw.rng.normal(2, 0.7, 80), np.nan)
    run = select(draw.study(np.where(logs > limit, logs + 20, np.nan)))
    assert run.settings.level == "strict" and run.markers[0] == "f0"


@pytest.mark.parametrize(
    "trap",
    [
        "Proteins, a higher detection limit",
        "Other proteins, a higher limit",
        "Metabolites, a higher detection limit",
        "NMR, a higher limit",
        "NMR, a limit that is often higher",
        "Stool metabolites, a higher limit",
        "Olink, a higher limit in place of what lies below",
        "Beta values, 0.05 lower and cut at 0",
    ],
)
def test_a_higher_detection_limit_in_a_real_matrix_earns_nothing(shared_data, trap):
    null = [traps_real.run(trap, seed, False) for seed in range(100, 104)]
    scores = [each["score"] for each in null if each["status"] != "unsound"]
    assert len(scores) >= 3 and np.mean(scores) < 0.62
    assert traps_real.run(trap, 100, True)["score"] > 0.7


@pytest.mark.parametrize("stand_in", [np.nan, 0, 17.5])
def test_what_only_the_controls_could_detect_is_never_chosen(stand_in):
    draw = traps.Draw(0, 1.5)
    logs = 20 + draw.logs
    adata = draw.study(np.where(draw.is_case[:, None] & (logs < 17.5), stand_in, logs))
    is_faint = (logs[~draw.is_case] < 17.5).mean(axis=0) > 0.15
    assert is_faint[adata.var_names.get_indexer(select(adata, global_change=True).markers)].any()
    bf.tl.select(adata, "label", "anova", n_markers=100)
    chosen = adata.var_names.get_indexer(bf.get.run(adata).markers)
    assert not is_faint[chosen].any() and len(set(chosen[:5]) & set(draw.planted)) >= 4


def test_a_feature_that_is_left_out_says_so_and_does_not_spoil_a_panel_that_includes_it():
    draw = traps.Draw(0, 1.5)
    logs = 20 + draw.logs
    adata = draw.study(np.where(draw.is_case[:, None] & (logs < 17.5), np.nan, logs))
    faint = adata.var_names[np.abs(logs.mean(axis=0) - 17.5).argmin()]
    select(adata)
    assert "only some samples could detect" in bf.get.explain(adata, faint)
    assert "could detect" not in bf.get.explain(adata, adata.var_names[logs.mean(axis=0).argmax()])
    assert any(f"without effect on the score: '{faint}'" in note for note in select(adata, include=faint).notes)
    assert roc_auc_score(draw.is_case, bf.Panel.from_adata(adata).predict(adata)["score"]) > 0.9


@pytest.mark.parametrize("missing", [0, 0.05])
def test_many_markers_that_fall_below_all_other_values_are_no_detection_limit(missing):
    draw = traps.Draw(0, 0, p=1000)
    ratios = draw.rng.normal(size=(80, 1000))
    ratios[:, :40] -= 2.5 * draw.case
    run = select(draw.study(np.where(draw.lost(missing, missing), np.nan, ratios)))
    assert run.settings.level == "kept" and all(int(name[1:]) < 40 for name in run.markers)


def test_a_feature_that_is_hardly_ever_detected_does_not_take_on_the_level():
    draw = traps.Draw(0, 0)
    logs = 20 + draw.logs + draw.loading(2)
    logs[2:, 0] = np.nan
    values = Transform(gaps=Gaps("undetected"), level=Level()).fit(logs).apply(logs)
    assert np.ptp(values[2:, 0]) == 0 and np.ptp(values[:, 1] - logs[:, 1]) > 1


def test_a_chance_tie_among_rounded_values_is_no_limit():
    values = np.arange(200.0)[:, None].repeat(4, axis=1) + np.array([1, 1, 0, 1])
    values[:3, 0], values[:20, 1], values[50:53, 3] = 1, 1, 7.5
    fills = np.array([np.nan, np.nan, np.nan, 7.5])
    np.testing.assert_array_equal(floor_of(values, fills), [np.nan, 1, 0, 7.5])
