"""A selector's parameters as plain JSON values, and back, with no pickle."""

from functools import cache
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.discovery import all_estimators

from biofs.base.errors import InputError


@cache
def _known_estimators() -> dict[str, type]:
    return dict(all_estimators())


def encode(value: Any) -> Any:
    """scikit-learn's own estimators are kept by name. Other objects leave only a description."""
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list | tuple | np.ndarray):
        return [encode(each) for each in value]
    if isinstance(value, dict) and all(isinstance(name, str) for name in value):
        return {name: encode(each) for name, each in value.items()}
    if isinstance(value, BaseEstimator):
        name, params = type(value).__name__, value.get_params(deep=False)
        if _known_estimators().get(name) is type(value):
            return {"$estimator": name, "params": encode(params)}
    return {"$object": getattr(value, "__name__", type(value).__name__)}


def decode(value: Any) -> Any:
    if isinstance(value, list):
        return [decode(each) for each in value]
    if not isinstance(value, dict):
        return value
    if "$object" in value or "$estimator" in value:
        if value.get("$estimator") not in _known_estimators():
            raise InputError(
                f"This run used a Python object ({value.get('$object') or value['$estimator']}) that a record cannot "
                "hold. Pass the same selector again: bf.tl.evaluate(adata, selector=...)."
            )
        return _known_estimators()[value["$estimator"]](**decode(value["params"]))
    return {name: decode(each) for name, each in value.items()}
