"""Checks on a new cohort: is it on the panel's scale, and has the panel seen it before?"""

import hashlib
from collections.abc import Iterable

import numpy as np

from biofs.base.errors import InputError
from biofs.base.types import Floats, Matrix
from biofs.model.transform import SCALES, detect_transform, stored_values
from biofs.panel.schema import FrozenTransform

FEATURES_TO_TELL_SCALE = 100
SPREAD_SAMPLES, SPREAD_FACTOR = 10, 4
TELLING_DIGITS = 10  # values with fewer digits than this between them can be equal by chance
ADVICE = (
    "Give the data as the panel's training data were given. If they are, and the difference is real, "
    "use check_scale=False (--no-check-scale)."
)


def require_same_kind_of_values(transform: FrozenTransform, X: Matrix) -> None:
    if transform.name == "counts" == transform.detected:
        is_other = any(((part < 0) | (part > np.floor(part))).any() for part in stored_values(X))
    else:
        is_other = X.shape[1] >= FEATURES_TO_TELL_SCALE and detect_transform(X) != transform.detected
    if is_other:
        raise InputError(
            f"These data are on another scale than the panel's: they look like {SCALES[detect_transform(X)]}, and it "
            f"was trained on {SCALES[transform.detected]}. {ADVICE}"
        )


def require_same_range(standardised: Floats) -> None:
    """Refuse markers that, taken together, sit far from their training values. 0 and 1 are the training mean and SD."""
    if not standardised.size:
        return
    distance = float(np.median(np.abs(np.median(standardised, axis=0))))
    spread = float(np.median(standardised.std(axis=0))) if len(standardised) >= SPREAD_SAMPLES else 1.0
    if distance > 2 + 3 / np.sqrt(len(standardised)):
        fault = f"lie {distance:.3g} standard deviations from their training means"
    elif not 1 / SPREAD_FACTOR < spread < SPREAD_FACTOR:
        fault = f"have {spread:.2g} times their training spread"
    else:
        return
    raise InputError(f"These data are on another scale than the panel's: the markers typically {fault}. {ADVICE}")


def name_digests(names: Iterable[str]) -> list[str]:
    return [hashlib.sha256(str(name).encode()).hexdigest()[:10] for name in names]


def value_digests(names: Iterable[str], raw: Floats) -> list[str]:
    """Digests that know a sample by its markers' values under any name, where those values are telling enough."""
    keys = []
    for name, row in zip(names, raw.astype(np.float32), strict=True):
        spelt = [f"{value + 0:.5g}" for value in row]
        is_telling = sum(len(each.strip("-0.").replace(".", "")) for each in spelt if each != "nan") >= TELLING_DIGITS
        keys.append(" ".join(spelt if is_telling else [str(name), *spelt]))
    return name_digests(keys)
