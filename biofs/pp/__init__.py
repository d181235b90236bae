"""Preparing data: transforms, filters, probes to genes and cells to donors. None of them looks at the outcome."""

from biofs.pp.cells import pseudobulk
from biofs.pp.filters import filter_counts, filter_missing, filter_samples, where
from biofs.pp.pooling import pool
from biofs.pp.probes import collapse_probes
from biofs.pp.scales import log2, normalize_counts, transform
from biofs.pp.stacking import stack, unstack

__all__ = [
    "collapse_probes",
    "filter_counts",
    "filter_missing",
    "filter_samples",
    "log2",
    "normalize_counts",
    "pool",
    "pseudobulk",
    "stack",
    "transform",
    "unstack",
    "where",
]
