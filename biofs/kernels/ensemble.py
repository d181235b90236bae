"""The StackFeat paper's four classifiers, compiled: scikit-learn's overhead would cost more than the selection.

Each takes standardised training rows with a 0/1 outcome, and gives the probability of 1 for each test row. The compiled
parts take a row for each feature, and no array is made in them, since that is slow to compile.
"""

import numpy as np
from scipy.special import expit

from biofs.base.types import Floats, Ints
from biofs.kernels.linking import entry_kernel, kernel
from biofs.kernels.logistic import logistic_paths

TREES = 50
NEIGHBOURS = 3
_QUERIES = 8  # test rows that share one read of the training rows


@kernel
def _partition(rows: Ints, start: int, end: int, values: Floats, cut: float) -> int:
    middle = start
    for position in range(start, end):
        row = rows[position]
        rows[position] = rows[middle]
        rows[middle] = row
        middle += values[row] <= cut
    return middle


@kernel
def _random_split(
    train: Floats, y: Floats, rows: Ints, cases: float, features: Ints, rng: np.random.Generator
) -> tuple[int, float]:
    """The best by Gini of one random cut on each of sqrt(k) random features that vary; -1 if none varies."""
    k = len(features)
    tries = max(1, int(np.sqrt(k)))
    best_feature, best_cut, best_purity = -1, 0.0, -1.0
    for drawn in range(k):
        pick = drawn + int(rng.random() * (k - drawn))
        feature = int(features[pick])
        features[pick] = features[drawn]
        features[drawn] = feature
        values, low, high = train[feature], np.inf, -np.inf
        for row in rows:
            low, high = min(low, values[row]), max(high, values[row])
        if high - low < 1e-7:
            continue
        cut = low + rng.random() * (high - low) * (1 - 1e-7)
        left, left_cases = 0.0, 0.0
        for row in rows:
            goes_left = values[row] <= cut
            left += goes_left
            left_cases += goes_left * y[row]
        purity = left_cases**2 / left + (cases - left_cases) ** 2 / (len(rows) - left)
        if purity > best_purity:
            best_feature, best_cut, best_purity = feature, cut, purity
        tries -= 1
        if tries == 0:
            break
    return best_feature, best_cut


def extra_trees(train: Floats, y: Floats, test: Floats, trees: int, rng: np.random.Generator) -> Floats:
    """Extremely randomised trees. Only the branches that a test row enters are grown."""
    rows, queries, features = np.arange(len(train)), np.arange(len(test)), np.arange(train.shape[1])
    nodes, total = np.empty((trees + len(test), 4), np.int64), np.zeros(len(test))
    nodes[:trees] = 0, len(train), 0, len(test)
    _grow(train.T.copy(), y, test.T.copy(), rows, queries, features, nodes, trees, rng, total)
    return total / trees


@entry_kernel
def _grow(
    train: Floats,
    y: Floats,
    test: Floats,
    rows: Ints,
    queries: Ints,
    features: Ints,
    nodes: Ints,
    waiting: int,
    rng: np.random.Generator,
    total: Floats,
) -> None:
    """`nodes` is a stack of `waiting` nodes, each a range of `rows` and a range of `queries`."""
    while waiting:
        waiting -= 1
        start, end, first, last = nodes[waiting, 0], nodes[waiting, 1], nodes[waiting, 2], nodes[waiting, 3]
        cases = 0.0
        for row in rows[start:end]:
            cases += y[row]
        feature, cut = -1, 0.0
        if 0 < cases < end - start:
            feature, cut = _random_split(train, y, rows[start:end], cases, features, rng)
        if feature < 0:
            for query in queries[first:last]:
                total[query] += cases / (end - start)
            continue
        middle = _partition(rows, start, end, train[feature], cut)
        between = _partition(queries, first, last, test[feature], cut)
        for child in ((start, middle, first, between), (middle, end, between, last)):
            if child[3] > child[2]:
                nodes[waiting, 0], nodes[waiting, 1], nodes[waiting, 2], nodes[waiting, 3] = child
                waiting += 1


def naive_bayes(train: Floats, y: Floats, test: Floats) -> Floats:
    log_odds = np.zeros(len(test))
    for label, sign in ((0, -1.0), (1, 1.0)):
        _add_log_density(train[y == label].T.copy(), test.T.copy(), sign, log_odds)
    return np.asarray(expit(log_odds))


@entry_kernel
def _add_log_density(members: Floats, test: Floats, sign: float, log_odds: Floats) -> None:
    count = members.shape[1]
    for query in range(len(log_odds)):
        log_odds[query] += sign * np.log(count)
    for j in range(len(members)):
        mean, variance = 0.0, 1e-9
        for value in members[j]:
            mean += value / count
        for value in members[j]:
            variance += (value - mean) * (value - mean) / count
        for query in range(len(log_odds)):
            gap = test[j, query] - mean
            log_odds[query] -= sign * 0.5 * (np.log(variance) + gap * gap / variance)


def nearest_neighbours(train: Floats, y: Floats, test: Floats) -> Floats:
    share = np.zeros(len(test))
    _vote(train.T.copy(), y, test.T.copy(), min(NEIGHBOURS, len(train)), np.empty((_QUERIES, len(train))), share)
    return share


@entry_kernel
def _vote(train: Floats, y: Floats, test: Floats, count: int, distances: Floats, share: Floats) -> None:
    for first in range(0, len(share), _QUERIES):
        shares = share[first : first + _QUERIES]
        for j in range(len(train)):
            for query in range(len(shares)):
                values, own, summed = train[j], test[j, first + query], distances[query]
                for i in range(len(values)):
                    summed[i] = (summed[i] if j else 0.0) + (values[i] - own) * (values[i] - own)
        for query in range(len(shares)):
            for _ in range(count):
                nearest, least = 0, np.inf
                for i in range(len(y)):
                    if distances[query, i] < least:
                        nearest, least = i, distances[query, i]
                shares[query] += y[nearest] / count
                distances[query, nearest] = np.inf


def logistic(train: Floats, y: Floats, test: Floats) -> Floats:
    width = train.shape[1] + 1
    columns, penalties, coefficients = np.ones((width, len(train))), np.ones((1, width)), np.zeros(width)
    columns[1:], penalties[0, 0] = train.T, 0.0
    logistic_paths(columns, y, penalties, np.full(1, width), coefficients.reshape(1, 1, -1))
    return np.asarray(expit(coefficients[0] + test @ coefficients[1:]))


def ensemble(train: Floats, y: Floats, test: Floats, rng: np.random.Generator) -> Floats:
    """The mean of the four classifiers' probabilities."""
    train, y, test = (np.ascontiguousarray(each, dtype=np.float64) for each in (train, y, test))
    if train.shape[1] == 0 or y.min() == y.max():
        return np.full(len(test), y.mean())
    total = extra_trees(train, y, test, TREES, rng) + logistic(train, y, test)
    return (total + naive_bayes(train, y, test) + nearest_neighbours(train, y, test)) / 4
