"""The study: matrix, outcome and design, checked once as they leave the AnnData."""

from biofs.study.load import Study, load_study
from biofs.study.settings import Settings

__all__ = ["Settings", "Study", "load_study"]
