"""The transforms that bring a matrix to the scale on which markers are chosen. Each is one class."""

from biofs.scales.base import Transform
from biofs.scales.bounded import Beta, Ct
from biofs.scales.counts import Counts
from biofs.scales.detection import detect_transform
from biofs.scales.gaps import Gaps
from biofs.scales.level import Level
from biofs.scales.logs import Concentrations, Log, Log2, Proportions

TRANSFORMS = {each.name: each for each in (Counts, Log2, Log, Concentrations, Proportions, Beta, Ct, Transform)}

__all__ = ["TRANSFORMS", "Counts", "Gaps", "Level", "Log2", "Transform", "detect_transform"]
