"""The kinds of outcome. Each owns its strata, targets, model and metric, so that nothing else branches on the kind."""

from biofs.outcomes.base import Outcome
from biofs.outcomes.classes import Binary, Multiclass
from biofs.outcomes.cohort import Cohort
from biofs.outcomes.continuous import Continuous
from biofs.outcomes.parse import KINDS, parse_outcome
from biofs.outcomes.survival import Survival

__all__ = ["KINDS", "Binary", "Cohort", "Continuous", "Multiclass", "Outcome", "Survival", "parse_outcome"]
