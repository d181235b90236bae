"""The bridge to R: its selectors, and its objects. R runs in a child process, and only when it is asked for."""

from biofs.r.convert import to_summarized_experiment
from biofs.r.selectors import Glmnet, Mrmre
from biofs.r.session import RError

__all__ = ["Glmnet", "Mrmre", "RError", "to_summarized_experiment"]
