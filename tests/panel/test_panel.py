import json
import math
import statistics

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import brier_score_loss, recall_score, roc_auc_score

import biofs as bf
from biofs.cli import main


def cohort(seed, scale="none", **options):
    adata, rng = bf.datasets.simulate(100, 120, rng=seed, **options), np.random.default_rng(seed)
    adata.X += 7
    adata.obs_names = f"c{seed}" + adata.obs_names
    adata.obs["age"], adata.obs["stage"] = rng.normal(60, 8, 100), rng.choice(["I", "II", "III"], 100)
    if scale != "none":
        adata.X = 2**adata.X
    if scale in ("counts", "shallow"):
        depth = rng.uniform(0.5, 2, (100, 1)) / (1 if scale == "counts" else 80)
        adata.X = rng.poisson(adata.X * depth).astype(np.float32)
    return adata


def frozen(adata, outcome="label", **options):
    bf.tl.stackfeat(adata, outcome, n_iter=2, n_markers=5, **options)
    return bf.Panel.from_adata(adata)


def by_hand(panel, sample):
    """One sample's scores from the JSON alone, as the manual describes."""
    transform, size = panel["transform"], 1
    if transform["name"] == "counts":
        counts = [sample[name] for name in transform["references"]]
        ratios = [count / level for count, level in zip(counts, transform["levels"], strict=False) if count > 0]
        size = sum(counts) / transform["library"] if transform["library"] else statistics.median(ratios)
    inputs = [(term, sample[term["name"]]) for term in panel["markers"]]
    if transform["name"] != "none":
        inputs = [(term, x if math.isnan(x) else math.log2(max(x, 0) / size + 1)) for term, x in inputs]
    for covariate in panel["covariates"]:
        value = sample[covariate["column"]]
        values = [value == level for level in covariate["levels"][1:]] if covariate["levels"] else [value]
        inputs += zip(covariate["terms"], values, strict=True)
    inputs = [(t, t["fill"] if math.isnan(x) else min(max(x, t["low"]), t["high"])) for t, x in inputs]
    linear = [
        intercept + sum(t["coefficients"][target] * (x - t["mean"]) / t["scale"] for t, x in inputs)
        for target, intercept in enumerate(panel["intercept"])
    ]
    if panel["outcome"]["kind"] in ("continuous", "survival"):
        return linear[0]
    chances = [1 / (1 + math.exp(-each)) for each in linear]
    return chances[0] if len(chances) == 1 else max(chances) / sum(chances)


@pytest.mark.parametrize(
    ("kind", "scale"),
    [
        *(("binary", scale) for scale in ("none", "log2", "counts", "shallow")),
        ("multiclass", "none"),
        ("continuous", "log2"),
        ("survival", "none"),
    ],
)
def test_a_saved_panel_scores_by_name_as_plain_arithmetic_does(tmp_path, kind, scale):
    outcome = ("time", "event") if kind == "survival" else "label"
    frozen(cohort(0, scale, kind=kind), outcome, covariates=["age", "stage"]).save(tmp_path / "panel.json")
    panel, plain, new = (
        bf.Panel.load(tmp_path / "panel.json"),
        json.loads((tmp_path / "panel.json").read_text()),
        cohort(1, scale, kind=kind),
    )
    if scale == "log2":
        new.X[3, 0] = np.nan
    scores = panel.predict(new[:, ::-1])
    expected = [by_hand(plain, sample) for sample in new.to_df().join(new.obs).to_dict("records")]
    np.testing.assert_allclose(scores["score"], expected, rtol=1e-4, atol=1e-5)
    assert not scores["in_training"].any() and scores["n_filled"].sum() == (scale == "log2")
    assert panel.validate(new)["score_low"] > panel.kind.chance


def test_a_real_cohort_through_the_command_line(shared_data, tmp_path, capsys):
    data, out = str(shared_data / "sets" / "mirna_tcga_breast.h5ad"), tmp_path / "scores.csv"
    main(
        [
            "run",
            data,
            "--outcome",
            "label",
            "--classes",
            "Her2",
            "LumA",
            "--where",
            "split=train",
            "--out",
            str(tmp_path),
        ]
    )
    main(
        [
            "predict",
            str(tmp_path / "panel.json"),
            data,
            "--where",
            "split=test",
            "--outcome",
            "label",
            "--out",
            str(out),
        ]
    )
    scores, adata = pd.read_csv(out, index_col=0), bf.read(data)
    plain = json.loads((tmp_path / "panel.json").read_text())
    expected = [by_hand(plain, sample) for sample in adata.to_df().loc[scores.index].to_dict("records")]
    np.testing.assert_allclose(scores["score"], expected, rtol=1e-6)
    label = adata.obs["label"][scores.index]
    auc = roc_auc_score(label[label != "Basal"] == "Her2", scores["score"][label != "Basal"])
    assert len(scores) == 70 and auc > 0.8 and f"External validation: AUC {auc:.2f}" in capsys.readouterr().out


@pytest.fixture(scope="module")
def panel():
    return frozen(cohort(0))


def test_validation_equals_scikit_learn_and_leaves_out_training_samples_under_any_name(panel):
    new = cohort(1)
    new.X[:10] = cohort(0).X[:10]
    scores, figures, cases = panel.predict(new), panel.validate(new), new.obs["label"][10:] == "case"
    assert scores["in_training"].tolist() == [True] * 10 + [False] * 90
    assert (figures["n_samples"], figures["n_in_training"]) == (90, 10)
    assert figures["score"] == pytest.approx(roc_auc_score(cases, scores["score"][10:]))
    assert figures["sensitivity"] == pytest.approx(recall_score(cases, scores["predicted"][10:] == "case"))
    assert figures["brier"] == pytest.approx(brier_score_loss(cases, scores["score"][10:]))
    with pytest.raises(bf.InputError, match="trained on all"):
        panel.validate(cohort(0))


def test_training_samples_are_known_after_rounding_and_namesakes_are_not_mistaken_for_them(panel):
    rounded, others = cohort(0), cohort(1)
    rounded.X, others.obs_names = rounded.X.round(1), rounded.obs_names
    assert panel.predict(rounded)["in_training"].all()
    assert not panel.predict(others)["in_training"].any()


@pytest.mark.parametrize("letters", [("", ""), ("A", "B")])
def test_new_samples_of_training_patients_do_not_validate(letters):
    first, second = cohort(0), cohort(1)
    first.obs["patient"], second.obs["Patient ID"] = np.arange(100), np.arange(70, 170)
    if letters[0]:
        first.obs["patient"] = first.obs["patient"].astype(str) + letters[0]
        second.obs["Patient ID"] = second.obs["Patient ID"].astype(str) + letters[1]
    panel = frozen(first)
    assert panel.validate(second)["n_samples"] == 70
    assert panel.validate(second, match_patients=False)["n_samples"] == 100


@pytest.mark.parametrize(("factor", "message"), [(365, "another scale.*'age'"), (np.nan, "no values for 'age'")])
def test_covariates_are_checked_too(factor, message):
    new = cohort(1)
    new.obs["age"] *= factor
    with pytest.raises(bf.InputError, match=message):
        frozen(cohort(0), covariates="age").predict(new)


def test_one_class_alone_is_a_fair_cohort_even_for_very_strong_markers():
    new = cohort(1, shift=15)
    scores = frozen(cohort(0, shift=15), transform="none").predict(new[new.obs["label"] == "control"])
    assert scores["predicted"].eq("control").all()


def test_a_cohort_that_lacks_a_class_validates_the_others():
    new = cohort(1, kind="multiclass")
    new = new[new.obs["label"] != "B"]
    panel = frozen(cohort(0, kind="multiclass"))
    scores = panel.predict(new)
    expected = roc_auc_score(new.obs["label"] == "A", scores["score_A"] / scores["score_C"])
    assert panel.validate(new)["score"] == pytest.approx(expected)


def test_a_missing_marker_is_named(panel):
    with pytest.raises(bf.InputError, match="lack 1 of the panel's 5 markers: 'g1'"):
        panel.predict(cohort(1)[:, 1:])


@pytest.mark.parametrize("targeted", [False, True])
@pytest.mark.parametrize(
    ("trained", "given"),
    [("none", "log2"), ("log2", "none"), ("counts", "none"), ("none", "counts"), ("none", "centred")],
)
def test_another_scale_gets_no_score(trained, given, targeted):
    panel = frozen(cohort(0, trained))
    new = cohort(1, given.replace("centred", "none"))
    new.X -= 7 * (given == "centred")
    needed = list(dict.fromkeys(panel.markers + panel.contents.transform.references))
    with pytest.raises(bf.InputError, match="another scale"):
        panel.predict(new[:, needed] if targeted else new)


def test_counts_need_their_references_and_named_ones_allow_a_targeted_assay():
    new, panel = cohort(1, "counts"), frozen(cohort(0, "counts"))
    with pytest.raises(bf.InputError, match="by which it scales counts"):
        panel.predict(new[:, panel.markers])
    panel = frozen(cohort(0, "counts"), references=["g5", "g15", "g35"])
    pd.testing.assert_frame_equal(panel.predict(new[:, [*panel.markers, "g5", "g15", "g35"]]), panel.predict(new))
    assert panel.predict(new[:1])["score"].iloc[0] == pytest.approx(panel.predict(new)["score"].iloc[0])


def test_a_score_from_another_model_is_not_frozen():
    adata = bf.tl.select(cohort(0), "label", "anova", copy=True)
    bf.tl.evaluate(adata, model="ensemble", repeats=1)
    with pytest.raises(bf.InputError, match="would not be its own"):
        bf.Panel.from_adata(adata)


def places(value, path=()):
    children = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else []
    return [place for name, child in children for place in [(*path, name), *places(child, (*path, name))]]


def test_any_damaged_panel_scores_or_gets_a_clear_error(panel, tmp_path):
    text, new = panel.contents.model_dump_json(), cohort(1)
    for path in places(json.loads(text)):
        for damage in (None, "counts", "survival", 0, 1e308, math.nan, [], [[]], {}):
            plain = part = json.loads(text)
            for name in path[:-1]:
                part = part[name]
            part[path[-1]] = damage
            (tmp_path / "panel.json").write_text(json.dumps(plain))
            try:
                assert np.isfinite(bf.Panel.load(tmp_path / "panel.json").predict(new)["score"]).all()
            except bf.InputError as error:
                assert len(str(error)) > 30


@given(st.binary(max_size=30) | st.sampled_from([b"[" * 100_000, b"[]", b"1", b'{"format_version": true}']))
def test_other_bytes_are_no_panel(tmp_path_factory, content):
    (path := tmp_path_factory.mktemp("panel") / "panel.json").write_bytes(content)
    with pytest.raises(bf.InputError, match="that biofs run"):
        bf.Panel.load(path)
