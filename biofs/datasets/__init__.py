"""Example data, and simulated studies with known answers."""

from biofs.datasets.examples import leukemia, spambase
from biofs.datasets.simulation import simulate

__all__ = ["leukemia", "simulate", "spambase"]
