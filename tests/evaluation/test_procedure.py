"""A fold's scores by panel size, against fitting each size on its own."""

import numpy as np
import pytest

import biofs as bf
from biofs.base.options import stream
from biofs.evaluation.choice import Choice
from biofs.evaluation.procedure import SIZES, Procedure
from biofs.outcomes import Cohort, Continuous
from biofs.outcomes.model import InnerFold, fit_model
from biofs.scales import Transform


@pytest.mark.parametrize("is_nested", [True, False])
def test_each_size_is_scored_with_its_own_inner_panels(is_nested, monkeypatch):
    if not is_nested:
        plain = Choice.inner_panels
        monkeypatch.setattr(Choice, "inner_panels", lambda *given: [(t, p[::-1]) for t, p in plain(*given)])
    rng = np.random.default_rng(0)
    X, train, test = rng.normal(size=(90, 14)), np.arange(60), np.arange(60, 90)
    cohort = Cohort(Continuous(X[:, :3].sum(axis=1) + rng.normal(size=90), ("y",)))
    procedure, known = Procedure(bf.Forward(), Transform(), by_size=True), cohort.take(train)
    choice, expected = procedure.start(X[train], known, 1, 1), []
    choice.selector.fit(choice.X, choice.cohort)
    for size in SIZES[:6]:
        inner = [InnerFold(rows, X[train][:, columns]) for rows, columns in choice.inner_panels(size)]
        markers = X[:, choice.panel_of(size)]
        expected.append(
            cohort.take(test).score(fit_model(markers[train], known, stream(1), inner).predict(markers[test]))
        )
    assert procedure.test(X, cohort, (train, test), 1, 1).size_scores[:6] == pytest.approx(expected)
