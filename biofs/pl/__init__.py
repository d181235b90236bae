"""Figures of a stored run. They draw what `get` returns.

Each function takes the AnnData and the run's `key`, and returns its Axes. These options are shared:

ax
    Draw into these Axes.
save
    Write the figure to this `.svg`, `.pdf` or `.png` file. A figure made only to be saved stays out of pyplot, so this
    works in any thread and without a display.
show
    Call `pyplot.show()` afterwards. A notebook shows an unsaved figure without it.
"""

from biofs.pl._comparison import comparison
from biofs.pl._held_out import calibration, confusion, kaplan_meier, predicted, roc
from biofs.pl._markers import markers, stability, weights
from biofs.pl._scores import gain, permutations, sizes
from biofs.pl._steps import convergence, feature_count, selection_score, survival, threshold
from biofs.pl._summary import summary

__all__ = [
    "calibration",
    "comparison",
    "confusion",
    "convergence",
    "feature_count",
    "gain",
    "kaplan_meier",
    "markers",
    "permutations",
    "predicted",
    "roc",
    "selection_score",
    "sizes",
    "stability",
    "summary",
    "survival",
    "threshold",
    "weights",
]
