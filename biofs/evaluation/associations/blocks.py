"""The tests of several assays. Variances are moderated, and q-values found, within each."""

from collections.abc import Callable, Sequence

import numpy as np

from biofs.base.types import Array, Floats, Ints, Matrix
from biofs.evaluation.associations.base import Associations


class ByBlock(Associations):
    """`parts` are the tests of each block's ascending columns."""

    def __init__(self, parts: Sequence[tuple[Ints, Associations]]) -> None:
        self.parts, self.description = parts, f"{parts[0][1].description}, block by block"
        self.p_value, self.q_value = self.joined(lambda own: own.p_value), self.joined(lambda own: own.q_value)

    def _test(self, X: Matrix) -> None:
        """The parts come tested."""

    def joined(self, figure: Callable[[Associations], Floats]) -> Floats:
        order = np.concatenate([members for members, _ in self.parts]).argsort()
        return np.concatenate([figure(own) for _, own in self.parts])[order]

    def figures(self, values: Matrix, columns: Ints) -> dict[str, Array]:
        places = [np.flatnonzero(np.isin(columns, members)) for members, _ in self.parts]
        found = [
            own.figures(values[:, at], members.searchsorted(columns[at]))
            for at, (members, own) in zip(places, self.parts, strict=True)
            if len(at) or not len(columns)
        ]
        order = np.concatenate(places).argsort()
        return {name: np.concatenate([each[name] for each in found])[order] for name in found[0]}
