import subprocess

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import r2_score, roc_auc_score

from biofs import InputError
from biofs.outcomes import Binary, Cohort, Continuous, Multiclass, Survival, parse_outcome


def parse(values, **options):
    return parse_outcome(pd.DataFrame({"y": values}), **options)


@pytest.mark.parametrize(
    ("control", "case"),
    [
        ("control", "AML"),
        ("NEG", "BCR/ABL"),
        ("pre_transplant", "post_transplant"),
        ("nonspam", "spam"),
        ("non-responder", "responder"),
        ("normal", "abnormal"),
        ("healthy", "non-small cell lung cancer"),
        ("no_metastasis", "metastasis"),
        ("ER-", "ER+"),
        ("control", "pre-eclampsia"),
        ("healthy", "untreated RA"),
        ("Neurotypical", "Autistic"),
        ("typically developing", "ASD"),
        (0, 1),
        (False, True),
    ],
)
def test_the_case_is_what_is_no_control_word_even_when_it_is_commoner(control, case):
    outcome, _ = parse([control] * 3 + [case] * 5)
    assert outcome.names == (str(control), str(case))
    assert outcome.values.tolist() == [0] * 3 + [1] * 5


@pytest.mark.parametrize("classes", [("A", "B"), ("B", "A"), ("M", "F"), ("F", "M")])
def test_otherwise_the_case_is_the_rarer_class(classes):
    assert parse([classes[0]] * 5 + [classes[1]] * 3)[0].names == classes


def test_spellings_merge_and_missing_labels_are_left_out():
    outcome, rows = parse(["Tumor", " tumor ", "Tumor", None, "NA", "", "normal"])
    assert (outcome.names, rows.tolist(), outcome.values.tolist()) == (("normal", "Tumor"), [0, 1, 2, 6], [1, 1, 1, 0])


@pytest.mark.parametrize("case", [["a", "B"], "a,b"])
def test_classes_merge_and_leave_others_out(case):
    outcome, rows = parse(list("abcd"), classes=[case, "c"])
    assert (outcome.names, rows.tolist(), outcome.values.tolist()) == (("c", "a + b"), [0, 1, 2], [1, 1, 0])


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        (["a"] * 4, {}, "only one class"),
        ([1, 2, 3, 4], {}, "classes or a measurement"),
        (["case", "control"], {"classes": ["cases", "control"]}, "Did you mean 'case'"),
        (list("abc"), {"kind": "binary"}, "3 classes"),
        (list("abc"), {"classes": ["a", "a"]}, "twice"),
        ([*range(20), ">89"], {}, "'>89'"),
        ([0.5, 1.5, 2.5, np.inf], {}, "'inf'"),
        ([f"s{i}" for i in range(60)], {}, "the limit is 50"),
        ([1.5, 2.5, 3.5], {"kind": "survival"}, "two columns"),
    ],
)
def test_bad_outcomes_name_their_cause(values, options, message):
    with pytest.raises(InputError, match=message):
        parse(values, **options)


def test_events_coded_1_and_2_are_not_guessed():
    with pytest.raises(InputError, match="means the event"):
        parse_outcome(pd.DataFrame({"time": [1, 2], "status": [1, 2]}))


@given(st.integers(0, 10_000))
def test_metrics_equal_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    codes, scores = rng.permutation(30) % 3, rng.integers(1, 5, (30, 3)).astype(float)
    scores /= scores.sum(axis=1, keepdims=True)
    binary = Binary(codes // 2, ("a", "b"))
    assert binary.score(scores[:, :1]) == pytest.approx(roc_auc_score(codes // 2, scores[:, 0]))
    assert Multiclass(codes, tuple("abc")).score(scores) == pytest.approx(
        roc_auc_score(codes, scores, multi_class="ovr")
    )
    assert Continuous(scores[:, 1], ("y",)).score(scores[:, :1]) == pytest.approx(r2_score(scores[:, 1], scores[:, 0]))


def test_a_score_that_only_knows_the_batch_earns_nothing():
    batch, y = np.repeat([0, 1], 10), np.array([0] * 8 + [1] * 2 + [0] * 2 + [1] * 8)
    outcome, predictions = Binary(y, ("a", "b")), batch[:, None].astype(float)
    assert (outcome.score(predictions), outcome.score(predictions, batch)) == (0.8, 0.5)
    details = outcome.details(predictions, 0.5, batch)
    assert details["sensitivity_within_batches"] + details["specificity_within_batches"] == pytest.approx(1)
    assert Continuous(y * 1.0, ("y",)).score(predictions, batch) == pytest.approx(0)


def test_ridge_models_equal_scikit_learn():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(50, 4))
    y, design, penalties = X[:, 0] + rng.normal(size=50), np.c_[np.ones(50), X], np.array([0.0, 3, 3, 3, 3])
    for outcome, model in [
        (Continuous(y, ("y",)), Ridge(3)),
        (Binary((y > 0).astype(int), ("a", "b")), LogisticRegression(C=1 / 3, tol=1e-10)),
    ]:
        model.fit(X, outcome.values)
        expected = np.r_[model.intercept_, model.coef_.ravel()]
        np.testing.assert_allclose(outcome.ridge(design, penalties)[:, 0], expected, atol=1e-5)


def test_survival_equals_r(r_with, tmp_path):
    rscript = r_with("survival")
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80, 2))
    time, event = np.round(5 * rng.exponential(np.exp(-X[:, 0]))), rng.random(80) < 0.7
    pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "time": time, "event": event * 1}).to_csv(tmp_path / "d.csv")
    script = """library(survival); d <- read.csv("d.csv"); s <- Surv(d$time, d$event)
        cat(coef(coxph(s ~ a + b, d)), concordance(s ~ a, d, reverse = TRUE)$concordance,
            resid(coxph(s ~ 1)))"""
    printed = subprocess.run([rscript, "-e", script], cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    a, b, concordance, *residuals = map(float, printed.split())
    outcome = Survival(np.c_[time, event], ("time", "event"))
    np.testing.assert_allclose(outcome.ridge(np.c_[np.ones(80), X], np.zeros(3))[1:, 0], [a, b], atol=1e-5)
    assert outcome.score(X[:, :1]) == pytest.approx(concordance, abs=1e-6)
    np.testing.assert_allclose(outcome.targets()[:, 0], 0.5 * np.array(residuals) / np.std(residuals), atol=1e-5)


def test_a_perfect_score_from_few_people_still_has_an_interval():
    few, many = (Binary(np.arange(2), ("a", "b")).least_interval(1.0, [n, n]) for n in (5, 100))
    assert 0.6 < few[0] < 0.75 < 0.97 < many[0] < 1 == few[1]


@given(st.integers(0, 10_000), st.integers(2, 10), st.booleans())
def test_folds_partition_the_samples_keep_patients_whole_and_hold_both_classes(seed, wanted, grouped):
    rng = np.random.default_rng(seed)
    groups = np.r_[0:6, rng.integers(0, 25, 44)]
    y = np.r_[0, 0, 0, 1, 1, 1, rng.random(44) < 0.2].astype(int)
    cohort = Cohort(Binary(y, ("a", "b")), groups if grouped else None)
    folds = cohort.folds(wanted, rng)
    assert len(folds) == min(wanted, *cohort.people().values())
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(50))
    for train, test in folds:
        assert sorted([*train, *test]) == list(range(50))
        assert set(y[test]) == {0, 1}
        assert not grouped or not set(groups[train]) & set(groups[test])


def test_folds_are_balanced_on_class_and_batch():
    y, batch = np.arange(60) % 2, np.arange(60) // 20
    for _, test in Cohort(Binary(y, ("a", "b")), batch=batch).folds(5, np.random.default_rng(0)):
        assert np.bincount(2 * batch[test] + y[test]).tolist() == [2] * 6


def test_fold_scores_average_to_the_pooled_r2_even_when_a_fold_barely_varies():
    rng = np.random.default_rng(0)
    y = np.r_[rng.normal(0, 0.01, 57), 5, 6, 7]
    predictions, cohort = y[:, None] + rng.normal(0, 0.5, (60, 1)), Cohort(Continuous(y, ("y",))).with_fixed_spread()
    scores = [cohort.take(test).score(predictions[test]) for _, test in cohort.folds(5, rng)]
    assert np.mean(scores) == pytest.approx(r2_score(y, predictions))


def test_few_events_leave_a_wide_interval():
    assert Survival(np.ones((40, 2)), ("time", "event")).least_interval(1.0, [3])[0] < 0.7
