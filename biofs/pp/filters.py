"""Keeping some features, or some samples, without looking at the outcome."""

import logging
from numbers import Real

from anndata import AnnData

from biofs.base.errors import InputError, unknown
from biofs.base.options import fraction, whole
from biofs.base.types import Bools
from biofs.kernels.dense import tally
from biofs.outcomes.columns import labels, spelt
from biofs.pp.shared import editable, require_one_block
from biofs.study.annotation import column_name
from biofs.study.matrix import DECLARED, load_matrix, require_anndata

log = logging.getLogger("biofs")


def filter_counts(
    adata: AnnData,
    *,
    min_count: float = 10,
    min_samples: int | None = None,
    layer: str | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Keep the features that reach `min_count` in at least `min_samples` samples.

    Parameters
    ----------
    min_count
        The default suits bulk sequencing and pseudobulk; use 1 for single cells.
    min_samples
        By default a tenth of the samples, but at least 2. Keep it at or below the size of the smallest class, or a
        feature that only that class expresses is lost.
    layer
        Layer to judge by instead of `X`.

    Returns
    -------
    The filtered copy if `copy=True`, otherwise `None`.
    """
    require_one_block(adata)
    if not isinstance(min_count, Real) or not float(min_count) > 0:
        raise InputError(f"min_count must be above 0, not {min_count!r}.")
    adata = editable(adata, copy)
    if layer is None and adata.uns.get(DECLARED) == "none":
        raise InputError("X is already transformed, so it holds no counts. Name the layer that does with layer=.")
    least = max(2, adata.n_obs // 10) if min_samples is None else whole("min_samples", min_samples)
    _, _, detected = tally(load_matrix(adata, layer), 0, min_count)
    rule = f"reaches {min_count:g} in {least:,} samples"
    adata._inplace_subset_var(_kept(detected >= least, "feature", rule, "Lower min_count or min_samples."))
    return adata if copy else None


def filter_missing(
    adata: AnnData, *, max_missing: float = 0.2, layer: str | None = None, copy: bool = False
) -> AnnData | None:
    """Keep the features that are missing (NaN) in at most the share `max_missing` of the samples.

    `layer`, `copy` and the result are as in `filter_counts`.
    """
    require_one_block(adata)
    most = fraction("max_missing", max_missing, zero=True)
    adata = editable(adata, copy)
    _, missing, _ = tally(load_matrix(adata, layer), 0)
    rule = f"is missing in at most {most:.0%} of the samples"
    adata._inplace_subset_var(_kept(missing / adata.n_obs <= most, "feature", rule, "Raise max_missing."))
    return adata if copy else None


def filter_samples(
    adata: AnnData,
    *,
    min_counts: int = 0,
    min_features: int = 1,
    max_missing: float = 0.5,
    layer: str | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Drop failed samples.

    Parameters
    ----------
    min_counts
        The least total of a sample; 0 for no limit.
    min_features
        The fewest values that are neither 0 nor missing.
    max_missing
        The largest share of missing values.
    layer
        Layer to judge by instead of `X`.

    Returns
    -------
    The filtered copy if `copy=True`, otherwise `None`.
    """
    require_one_block(adata)
    least_total, least = whole("min_counts", min_counts, 0), whole("min_features", min_features, 0)
    most = fraction("max_missing", max_missing, zero=True)
    adata = editable(adata, copy)
    totals, missing, detected = tally(load_matrix(adata, layer), 1)
    passes = ((totals >= least_total) | (least_total == 0)) & (detected >= least) & (missing / adata.n_vars <= most)
    advice = "Lower min_counts or min_features, or raise max_missing."
    adata._inplace_subset_obs(_kept(passes, "sample", "passes the limits", advice))
    return adata if copy else None


def _kept(passes: Bools, what: str, rule: str, advice: str) -> Bools:
    if not passes.any():
        raise InputError(f"No {what} {rule}, so none would be left. {advice}")
    log.info("Kept each %s that %s: %s of %s.", what, rule, f"{passes.sum():,}", f"{len(passes):,}")
    return passes


def where(adata: AnnData, *conditions: str) -> AnnData:
    """A copy with the samples that meet each `"column=value"`. Values for one column are alternatives."""
    require_anndata(adata)
    wanted: dict[str, list[str]] = {}
    for condition in conditions:
        column, equals, value = condition.partition("=")
        if not equals:
            raise InputError(f"--where takes COLUMN=VALUE, not {condition!r}.")
        wanted.setdefault(column_name(adata.obs, column), []).append(spelt(value))
    for column, values in wanted.items():
        text = labels(adata.obs[column])
        present = {label.casefold(): label for label in text.dropna().unique()}
        for value in values:
            if value.casefold() not in present:
                raise unknown(f"sample whose {column!r} is", value, present.values())
        adata = adata[text.isin([present[value.casefold()] for value in values]).to_numpy()]
    return adata.to_memory(copy=True)
