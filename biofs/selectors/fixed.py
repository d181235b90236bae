"""A panel that is given, not chosen."""

import numpy as np

from biofs.base.types import Matrix
from biofs.outcomes import Cohort
from biofs.selectors.base import Selector


class Fixed(Selector):
    """Always select these columns."""

    method = "fixed"

    def __init__(self, columns: tuple[int, ...] = ()) -> None:
        self.columns = columns

    def _select(self, X: Matrix, cohort: Cohort) -> None:
        self.order_ = np.array(self.columns, dtype=np.intp)
