"""Bootstrap samples as counts of each patient, so that one sort of the samples serves them all."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from biofs.base.types import Array, Floats, Ints
from biofs.kernels.dense import blocks
from biofs.kernels.panel import count_pairs

CACHED = 64  # blocks this much smaller than usual stay in cache


def draw(people: int, count: int, rng: np.random.Generator) -> Array:
    """How often each of so many people is in each of `count` bootstrap samples: people x count."""
    copies = np.empty((count, people), dtype=np.uint8)
    for rows in blocks(count, CACHED * people):
        drawn = rng.integers(people, size=copies[rows].shape)
        drawn += np.arange(0, drawn.size, people)[:, None]
        copies[rows] = np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape)
    return copies.T


@dataclass(frozen=True)
class Resamples:
    copies: Array  # people x resamples
    person: Ints  # of each sample

    @classmethod
    def once(cls, n_samples: int) -> Self:
        """The samples as they are."""
        return cls(np.ones((n_samples, 1), dtype=np.uint8), np.arange(n_samples))

    def take(self, rows: Ints) -> Self:
        return type(self)(self.copies, self.person[rows])

    def every(self, step: int, first: int) -> Self:
        return type(self)(self.copies[:, first::step], self.person)

    def rows(self) -> Iterator[Ints]:
        """Each resample's samples, in their order."""
        return (np.arange(len(self.person)).repeat(each[self.person]) for each in self.copies.T)

    def parts(self) -> Iterator[Array]:
        """`copies`, a few resamples at a time."""
        each = blocks(self.copies.shape[1], min(4 * len(self.person), 100_000))
        return (np.ascontiguousarray(self.copies[:, some]) for some in each)

    def sums(self, values: Floats, bins: Ints, n_bins: int) -> Iterator[Floats]:
        """For each part, the sums of each row of `values` over the samples in each bin: rows x bins x resamples."""
        places = (bins + n_bins * np.arange(len(values))[:, None]).ravel(), np.tile(self.person, len(values))
        summing = sparse.csc_array((values.ravel(), places), shape=(len(values) * n_bins, len(self.copies)))
        summing.eliminate_zeros()
        return ((summing @ part).reshape(len(values), n_bins, -1) for part in self.parts())


def concordance(time: Floats, event: Floats, risk: Floats, batch: Ints | None, resamples: Resamples) -> Floats:
    """Harrell's index in each resample, from the pairs of one batch; NaN where there are none."""
    n = len(time)
    samples = np.zeros((n, 5), dtype=np.intp)
    rank, step = np.sort(risk).searchsorted(risk), 2 * np.sort(-time).searchsorted(-time) + (event > 0)
    if batch is not None:
        rank, step = np.unique(rank - n * batch.astype(np.intp), return_inverse=True)[1], step + batch * np.intp(2 * n)
        samples[:, 0] = batch
    samples[:, 1], samples[:, 2], samples[:, 3], samples[:, 4] = step, event > 0, rank, resamples.person
    samples, shares = samples[step.argsort()], []
    for copies in resamples.parts():
        found = np.zeros((2, copies.shape[1]))
        count_pairs(samples, copies, np.zeros((n + 2, copies.shape[1]), dtype=np.int32), found)
        shares.append(found[0] / np.where(found[1], found[1], np.nan))
    return np.concatenate(shares)
