"""The panel's model, against the same steps in scikit-learn."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss, mean_squared_error, roc_curve
from sklearn.model_selection import cross_val_predict
from sklearn.preprocessing import scale

from biofs.outcomes import Binary, Cohort, Continuous, Multiclass, Survival
from biofs.outcomes.model import InnerFold, Models, fit_model

PENALTIES = [1, 3, 10, 30, 100, 300, 1000]


def markers_and_measurement(signal):
    rng = np.random.default_rng(1)
    X = rng.normal(3, 2, size=(70, 8))
    return X, signal * scale(X)[:, :3].sum(axis=1) + rng.normal(size=70)


def fitted_with_folds(X, cohort):
    return fit_model(X, cohort, np.random.default_rng(0)), cohort.folds(5, np.random.default_rng(0))


def test_the_penalty_of_a_regression_has_the_least_cross_validated_error():
    chosen = []
    for signal in (0, 0.2, 0.5, 5):
        X, y = markers_and_measurement(signal)
        model, folds = fitted_with_folds(X, Cohort(Continuous(y, ("y",))))
        best = min(PENALTIES, key=lambda p: mean_squared_error(y, cross_val_predict(Ridge(p), scale(X), y, cv=folds)))
        assert model.penalty == best
        np.testing.assert_allclose(model.predict(X)[:, 0], Ridge(best).fit(scale(X), y).predict(scale(X)), atol=1e-6)
        chosen.append(best)
    assert len(set(chosen)) == 4


@pytest.mark.parametrize(("signal", "heavy"), [(0.3, True), (2, False)])
def test_the_penalty_and_youdens_threshold_come_from_out_of_fold_probabilities(signal, heavy):
    X, measured = markers_and_measurement(signal)
    y = (measured > np.sort(measured)[-24]).astype(int)
    model, folds = fitted_with_folds(X, Cohort(Binary(y, ("control", "case"))))
    models = {p: LogisticRegression(C=1 / p, solver="newton-cholesky", tol=1e-10) for p in PENALTIES}
    risks = {p: cross_val_predict(m, scale(X), y, cv=folds, method="predict_proba")[:, 1] for p, m in models.items()}
    best = min(PENALTIES, key=lambda p: log_loss(y, risks[p]))
    assert model.penalty == best and (best > 1) == heavy
    expected = models[best].fit(scale(X), y).predict_proba(scale(X))[:, 1:]
    np.testing.assert_allclose(model.predict(X), expected, atol=1e-5)
    false, true, cuts = roc_curve(y, risks[best], drop_intermediate=False)
    at = (true - false).argmax()
    assert model.threshold == pytest.approx(cuts[at : at + 2].mean(), abs=1e-5)


def test_covariates_and_batch_are_barely_penalised_and_batch_is_left_out_of_predictions():
    X, y = markers_and_measurement(0.25)
    age, batch = np.linspace(20, 80, 70)[:, None], np.arange(70) % 2
    X[:, 0] += 3 * batch
    y += age[:, 0] / 20 + 4 * batch
    model, _ = fitted_with_folds(X, Cohort(Continuous(y, ("y",)), covariates=age, batch=batch))
    # A column divided by the root of its penalty has that penalty in Ridge(1).
    kept = np.c_[scale(X) / np.sqrt(model.penalty), scale(age)]
    ridge = Ridge(1).fit(np.c_[kept, (np.eye(2)[batch] - 0.5) / np.sqrt(0.01)], y)
    assert 1 < model.penalty < 1000
    np.testing.assert_allclose(model.predict(np.c_[X, age])[:, 0], ridge.intercept_ + kept @ ridge.coef_[:9], atol=1e-6)


def test_a_wild_value_counts_as_the_trainings_extreme_and_a_missing_one_as_its_median():
    X, y = markers_and_measurement(1)
    X[0, 1] = np.nan
    model, _ = fitted_with_folds(X, Cohort(Continuous(y, ("y",))))
    given = np.repeat([[1e6], [-1e6], [np.nan]], 8, axis=1)
    np.testing.assert_allclose(model.predict(given), model.predict(np.nanquantile(X, [1, 0, 0.5], axis=0)), atol=1e-6)


def outcomes_of(y):
    return (
        Binary((y > np.median(y)).astype(int), ("a", "b")),
        Multiclass(y.argsort().argsort() % 3, ("a", "b", "c")),
        Continuous(y, ("y",)),
        Survival(np.c_[np.exp(-y), np.arange(len(y)) % 4 > 0], ("t", "e")),
    )


@pytest.mark.parametrize("n", [30, 600])
def test_paths_over_sizes_and_penalties_equal_scikit_learns_single_fits(n):
    rng = np.random.default_rng(0)
    X, widths, grid = rng.normal(size=(n, 110)), np.array([2, 9, 9, 45, 96, 111]), np.array([300, 10, 0.5])
    design, penalties = np.c_[np.ones(n), X], np.outer(grid, np.arange(111) > 0)
    binary, _, measured, _ = outcomes_of(3 * X[:, 0] + rng.normal(size=n) + 5)
    for outcome in (binary, measured):
        for width, fits in zip(widths, outcome.ridge_paths(design, penalties, widths), strict=True):
            for p, fit in zip(grid, fits, strict=True):
                model = Ridge(p) if outcome is measured else LogisticRegression(C=1 / p, solver="newton-cg", tol=1e-9)
                model.fit(X[:, : width - 1], outcome.values)
                expected = np.r_[model.intercept_, model.coef_.ravel(), np.zeros(111 - width)]
                np.testing.assert_allclose(fit[:, 0], expected, atol=1e-5)


def test_more_markers_than_samples_are_fitted_in_as_many_directions_as_samples(monkeypatch):
    rng = np.random.default_rng(0)
    design, penalties = np.c_[np.ones(24), rng.normal(size=(24, 80))], np.r_[0, 1, 0.01, np.full(78, 3.0)]
    design[5] = design[4]
    for outcome in outcomes_of(design[:, 3] + rng.normal(size=24)):
        solve, widths = type(outcome)._ridge_paths, []
        direct = solve(outcome, design, penalties[None], np.array([81]))[0, 0]
        with monkeypatch.context() as patch:
            patch.setattr(type(outcome), "_ridge_paths", lambda *a, s=solve, w=widths: w.extend(a[-1]) or s(*a))
            np.testing.assert_allclose(outcome.ridge(design, penalties), direct, atol=1e-7)
        assert widths == [3 + 24]


def test_a_step_that_overshoots_is_shortened():
    # From the fit of two columns, a full Newton step along the third runs far past the minimum.
    x = np.r_[np.linspace(-3, 3, 60), -3, -3, -3]
    design, y = np.c_[np.ones(63), x, np.arange(63) >= 61], (x > 0) | (np.arange(63) >= 62)
    fit = Binary(y * 1, ("a", "b")).ridge_paths(design, np.array([[0, 1e-3, 1e-3]]), np.array([2, 3]))[1, 0, :, 0]
    expected = LogisticRegression(C=1e3, solver="newton-cg", tol=1e-10).fit(design[:, 1:], y)
    np.testing.assert_allclose(fit, np.r_[expected.intercept_, expected.coef_[0]], rtol=1e-3)


@pytest.mark.parametrize("has_covariates", [False, True])
def test_sizes_that_share_their_folds_score_as_panels_fitted_alone(has_covariates):
    X, y = markers_and_measurement(0.5)
    rng = np.random.default_rng(0)
    age = (y + rng.normal(size=70))[:, None] if has_covariates else None
    for outcome in outcomes_of(y):
        cohort = Cohort(outcome, covariates=age, batch=np.arange(70) % 2)
        folds = enumerate(cohort.folds(5, rng))
        inner = [InnerFold(test, X[:, rng.permutation(8)[: 4 + at]]) for at, (_, test) in folds]
        models = Models(X, cohort, rng, inner, [6, 0, 2])
        for panel in (np.array([7, 0]), np.arange(6), np.arange(0)):
            alone = fit_model(X[:, panel], cohort, rng, [InnerFold(t, x[:, : len(panel)]) for t, x in inner])
            inputs = cohort.with_covariates(X[:, panel])
            np.testing.assert_allclose(models.fit(panel).predict(inputs), alone.predict(inputs), atol=1e-6)
            brief = models.fit(panel, only_to_score=True).predict(inputs)
            assert cohort.score(brief) == pytest.approx(cohort.score(alone.predict(inputs)))
