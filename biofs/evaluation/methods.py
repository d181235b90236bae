"""Every selection method, by name."""

from typing import Any

from sklearn.base import clone

from biofs.base.errors import unknown
from biofs.r.selectors import Glmnet, Mrmre
from biofs.selectors.adapted import Adapted, require_selector
from biofs.selectors.base import Selector
from biofs.selectors.elasticnet import ElasticNetSelector
from biofs.selectors.filters import Anova, MutualInformation, RandomPanel
from biofs.selectors.hcvr import HCVR
from biofs.selectors.lasso import LassoSelector, StabilitySelection
from biofs.selectors.mrmr import MRMR
from biofs.selectors.stackfeat import StackFeat
from biofs.selectors.wrappers import ForwardSelection, Genetic, RecursiveElimination

METHODS: dict[str, type[Selector]] = {
    selector.method: selector
    for selector in (
        StackFeat,
        HCVR,
        MRMR,
        LassoSelector,
        ElasticNetSelector,
        StabilitySelection,
        Anova,
        MutualInformation,
        RecursiveElimination,
        ForwardSelection,
        Genetic,
        RandomPanel,
        Glmnet,
        Mrmre,
    )
}
DEFAULT_METHODS = ("stackfeat", "hcvr", "mrmr", "lasso", "elasticnet", "anova", "random")


def as_selector(method: Any, *, n_markers: int | None = None) -> Selector:
    """An unfitted biofs selector.

    Parameters
    ----------
    method
        A name in `METHODS`, a biofs selector, or any scikit-learn selector or Pipeline of them. It is not changed.
    n_markers
        The panel size to hold it to; by default its own.
    """
    selector: Selector
    if isinstance(method, str):
        if (name := method.strip().casefold()) not in METHODS:
            raise unknown("method", method, METHODS)
        selector = METHODS[name]()
    elif isinstance(method, Selector):
        selector = clone(method)
    else:
        require_selector(method)
        selector = Adapted(method)
    if n_markers is not None:
        selector.set_params(n_markers=n_markers)
    return selector
