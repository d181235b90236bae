"""Clinical columns that came in among the features, known by their names or by being unlike the rest."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from biofs.base.types import Bools, Floats, Ints
from biofs.base.vocabulary import DEMOGRAPHICS, ENDPOINTS, OUTCOMES, SCORES, vocabulary
from biofs.kernels.dense import dense_columns
from biofs.outcomes import Outcome
from biofs.study.values import Values

WORDS = ENDPOINTS | SCORES | DEMOGRAPHICS
WORDS |= vocabulary(
    "survival followup futime fustat relapse recurrence progression death diagnosis score stage severity"
)
WORDS |= vocabulary("days months years duration outcome status label event")
# With any other word beside it, a name such as "sex hormone-binding globulin" may well be a feature's.
FILLERS = vocabulary(
    "at to of in per from since first last visit time total baseline overall free disease change percent pct day month "
    "year week weeks follow up onset sum sb cog grade value level raw delta"
)
CONTROLS = ("ERCC-0", "AFFX-Bio", "AFFX-Cre", "AFFX-r2-", "SIRV", "CON__", "REV__")  # spike-ins, contaminants, decoys
GENES = vocabulary("efs ttp")  # alone, these are gene symbols
FEWEST_FEATURES = 10  # fewer have nothing in common that a column could be unlike
MOST_SHARE = 0.25  # of the features, that can be set aside
EDGE, LEADING, PEERS, MOST_ROWS = 15, 20, 300, 2000
UNUSUAL, FAR, OTHER_KIND = 1, 2, 3
_TOKEN = re.compile(r"[^\W_]+")


def clinical_columns(values: Values, outcome: Outcome | None, outcome_names: Sequence[str]) -> Ints:
    """Their positions. Apart from names, only the table's edges and the features that would lead a panel are judged."""
    names, p = values.features.astype(str).tolist(), len(values.features)
    if p < FEWEST_FEATURES:
        return np.empty(0, dtype=np.intp)
    named, doubtful = named_columns(names, outcome_names)
    controls = [at for at, name in enumerate(names) if name.startswith(CONTROLS)]
    named = np.union1d(named, np.array(controls if len(controls) <= MOST_SHARE * p else [], np.intp))
    leading = named[:0]
    if outcome is not None:
        strength = np.abs(values.correlations.against(outcome.targets())).max(axis=1)
        leading = np.argsort(-strength, kind="stable")[:LEADING]
    suspects = np.unique(np.r_[0 : min(EDGE, p), max(p - EDGE, 0) : p, doubtful, leading])
    peers = np.unique(np.linspace(0, p - 1, PEERS).astype(np.intp))
    rows = slice(None, None, -(-values.X.shape[0] // MOST_ROWS))
    own, others = (dense_columns(values.X[:, columns][rows], slice(None)) for columns in (suspects, peers))
    strata = np.zeros(len(own), dtype=np.intp) if outcome is None else outcome.strata()[rows]
    is_odd_name = _odd_names([names[at] for at in suspects], [names[at] for at in peers])
    unlike = _unlikeness(own, others, strata)
    if is_odd_name is not None:  # a feature that is named like the rest is the assay's, however it behaves
        is_foreign = is_odd_name & (unlike >= UNUSUAL)
    else:
        is_exposed = np.isin(suspects, leading[:3]) & ((suspects < EDGE) | (suspects >= p - EDGE))
        is_foreign = unlike >= np.where(is_exposed, FAR, OTHER_KIND)
    is_foreign |= np.isin(suspects, doubtful) & (unlike >= UNUSUAL)
    return np.union1d(named, suspects[is_foreign] if is_foreign.sum() <= MOST_SHARE * p else named)


def named_columns(names: list[str], outcome_names: Sequence[str]) -> tuple[Ints, Ints]:
    """Those that are named like an endpoint or a score, or after the outcome; and those that hold such a word."""
    present = set(_TOKEN.findall(" ".join(names).casefold()))
    own = {word for name in outcome_names for word in _TOKEN.findall(name.casefold())} - OUTCOMES - FILLERS
    own = own if own <= present else set()
    sure: list[int] = []
    doubtful: list[int] = []
    for at, name in enumerate(names if own or WORDS & present else ()):
        tokens = {each for each in _TOKEN.findall(name.casefold()) if not each.isdigit()}
        is_derived = bool(own) and own <= tokens
        if tokens & WORDS or is_derived:
            is_plain = tokens <= WORDS | FILLERS | own and not tokens <= GENES and (tokens != own or len(own) > 1)
            (sure if is_plain or tokens & SCORES else doubtful).append(at)
    # A table with many such names is a clinical table, and meant to be one.
    return np.array(sure if len(sure) <= MOST_SHARE * len(names) else [], np.intp), np.array(doubtful[:PEERS], np.intp)


def _odd_names(names: list[str], peers: list[str]) -> Bools | None:
    """Which names break the pattern of the others; `None` if those follow none."""

    def skeleton(name: str) -> str:
        return re.sub(r"[\d.]+", "#", name)

    def is_prose(name: str) -> bool:
        return re.search(r"[a-z]{4}|\s", name) is not None

    usual, count = Counter(map(skeleton, peers)).most_common(1)[0]
    if count >= 0.75 * len(peers):
        return np.array([skeleton(name) != usual for name in names])
    if sum(map(is_prose, peers)) <= 0.1 * len(peers) and any(map(is_prose, names)):
        return np.array([is_prose(name) for name in names])
    return None


def _unlikeness(own: Floats, others: Floats, strata: Ints) -> Ints:
    """How unlike the others each of `own` is, from 0 to `OTHER_KIND`."""
    own, others = (np.where(each == 0, np.nan, each) for each in (own, others))  # zeros say nothing of the scale
    pool = np.sort(others[~np.isnan(others)])
    if len(pool) < 50:
        return np.zeros(own.shape[1], dtype=np.intp)
    is_whole = np.r_[0, (pool % 1 == 0).cumsum()]
    is_positive = (np.nanmin(others, axis=0, initial=1) < 0).mean() < 0.05
    # Linear values span decades, so they are compared as logs.
    is_linear = is_positive and np.quantile(pool, 0.99) > 10 * abs(np.quantile(pool, 0.25))
    centre, spread = _centre_and_spread(np.log(np.abs(others)) if is_linear else others, strata)
    centres, spreads = _centre_and_spread(np.log(np.abs(own)) if is_linear else own, strata)
    tail = min(4 / others.shape[1], 0.15)  # a few of the peers may be clinical columns themselves
    low, high, wide = (
        float(np.nanquantile(*each)) for each in ((centre, tail), (centre, 1 - tail), (spread, 1 - tail))
    )
    reach, found = (high - low) / 4 + wide, np.zeros(own.shape[1], dtype=np.intp)
    for at, column in enumerate(own.T):
        if len(known := column[~np.isnan(column)]) < max(5, len(column) / 5):
            continue
        start, stop = pool.searchsorted(known.min()), pool.searchsorted(known.max(), "right")
        start, stop = (start, stop) if stop - start >= 20 else (0, len(pool))
        whole_there, whole_here = (is_whole[stop] - is_whole[start]) / (stop - start), (known % 1 == 0).mean()
        is_other_kind = (whole_here == 1 and whole_there < 0.25 and len(np.unique(column)) > 1) or (
            whole_here < 0.5 and is_whole[-1] > 0.9 * len(pool) and whole_there > 0.8
        )
        distance = max(low - float(np.nanmax(centres[:, at])), float(np.nanmin(centres[:, at])) - high) / (reach or 1)
        width = spreads[at] / (wide or 1)
        is_negative = is_positive and (known < 0).mean() > 0.1
        is_far, is_unusual = distance > 4 or width > 8, distance > 1 or width > 2 or is_negative
        found[at] = OTHER_KIND if is_other_kind else FAR if is_far or (is_negative and is_linear) else is_unusual
    return found


def _centre_and_spread(values: Floats, strata: Ints) -> tuple[Floats, Floats]:
    """Each column's median in each stratum, and its spread about those. A true marker's shift changes neither much."""
    table = pd.DataFrame(values).groupby(strata)
    return table.median().to_numpy(), np.sqrt(table.var().mean().to_numpy())
