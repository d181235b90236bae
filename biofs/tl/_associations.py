"""Each feature's own association with the outcome."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Unpack, cast
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from anndata import AnnData

from biofs.base.errors import InputError
from biofs.base.types import Floats, Ints, Matrix
from biofs.evaluation.associations import Associations, associate
from biofs.evaluation.associations.base import q_values
from biofs.evaluation.associations.blocks import ByBlock
from biofs.evaluation.associations.linear import Differences
from biofs.kernels.dense import column_means
from biofs.scales.blocks import PerBlock, columns_of_block
from biofs.scales.studies import PerStudy
from biofs.study import Study, StudyOptions, load_study
from biofs.study.blocks import block_labels
from biofs.study.settings import REMOVED, Finding, Settings
from biofs.tl._shared import announce, destination, split_options, with_options

MARKER_FIGURES = ("log_fold_change", "auc", "c_index")
HIGH_LOG_COUNT = 3
_tested: WeakKeyDictionary[Study, Associations] = WeakKeyDictionary()
_tables: WeakKeyDictionary[Study, pd.DataFrame] = WeakKeyDictionary()


@with_options()
def associations(adata: AnnData, outcome: str | Sequence[str], **options: Unpack[StudyOptions]) -> pd.DataFrame:
    """Test every feature on its own, allowing for patients, covariates and batch.

    Classes and measured outcomes get limma's moderated tests, and survival a Cox regression. Nothing is stored.

    Parameters
    ----------
    outcome
        Column of `obs`; for survival, the pair `("time", "event")`.
    {study}

    Returns
    -------
    A row per feature, the smallest p-value first: `effect` (Cohen's d, a correlation, or the log hazard ratio per SD)
    and `log_fold_change`, each with the `_low` and `_high` ends of a 95% interval; `auc`; `statistic`; `p_value`; and
    `q_value`, the false discovery rate over all features. Survival has `log_hazard_ratio` and `c_index` instead of the
    fold change and the AUC. With several classes the test is of all at once, and the other figures are for the
    `target` that differs most from the rest. A feature that does not vary has NaN.
    """
    study = load_study(adata, split_options(outcome, options)[0])
    announce(study.notes)
    return association_table(study)


@with_options()
def rank_genes_groups(
    adata: AnnData,
    outcome: str,
    *,
    key_added: str = "rank_genes_groups",
    copy: bool = False,
    **options: Unpack[StudyOptions],
) -> AnnData | None:
    """Store the :func:`associations` of each class against the rest, as `scanpy.tl.rank_genes_groups` would.

    Parameters
    ----------
    outcome
        Column of `obs` with the classes.
    {study}

    Returns
    -------
    The annotated copy if `copy=True`, otherwise `None`. Writes `.uns[key_added]`, for `sc.pl.rank_genes_groups`, its
    dot plot and heat map, and `sc.get.rank_genes_groups_df`. Where classes are merged or left out, also
    `.obs["{key_added}_class"]`.
    """
    study = load_study(adata := destination(adata, key_added, copy), split_options(outcome, options)[0])
    refuse_unsound(study.settings)
    classes = study.cohort.outcome
    if not classes.has_classes:
        raise InputError(f"Scanpy's plots compare classes, and this outcome is {classes.kind}. Use bf.tl.associations.")
    announce(study.notes)
    ranked = {}
    for code, name in enumerate(classes.names):
        sign = -1 if len(classes.target_names) == 1 and code == 0 else 1
        coefficient, error, p_values, adjusted = _contrast(tested(study), min(code, len(classes.target_names) - 1)).T
        ranked[name] = pd.DataFrame(
            {
                "names": study.features.to_numpy(dtype=object),
                "scores": np.nan_to_num(sign * coefficient / error).astype(np.float32),
                "logfoldchanges": np.nan_to_num(sign * coefficient).astype(np.float32),
                "pvals": np.nan_to_num(p_values, nan=1.0),
                "pvals_adj": np.nan_to_num(adjusted, nan=1.0),
            }
        ).sort_values("scores", ascending=False, kind="stable")
    column, labels = study.settings.outcome[0], pd.Series(classes.groups(), study.obs.index).reindex(adata.obs_names)
    if not labels.astype(object).equals(adata.obs[column].astype(object)):
        adata.obs[column := f"{key_added}_class"] = labels
    params = {"groupby": column, "reference": "rest", "method": "moderated t-test", "use_raw": False}
    adata.uns[key_added] = {
        "params": params | {"layer": study.settings.layer, "corr_method": "benjamini-hochberg"},
        **{
            field: pd.DataFrame({name: table[field].to_numpy() for name, table in ranked.items()}).to_records(
                index=False
            )
            for field in ranked[classes.names[0]]
        },
    }
    return adata if copy else None


def _contrast(found: Associations, target: int) -> Floats:
    """One class against the rest: features x (coefficient, error, p-value, q-value)."""
    if isinstance(found, ByBlock):
        return found.joined(lambda own: _contrast(own, target))
    own = cast(Differences, found).contrasts[target]
    return np.column_stack([own.coefficient, own.error, p_values := own.p_value(), q_values(p_values)])


def tested(study: Study, transformed: Matrix | None = None) -> Associations:
    """The tests of a study's features, which are done once however often a run is stored or shown."""
    if study not in _tested:
        is_usable = transformed is not None and not _levelled_counts(study) and study.studies is None
        X: Matrix = transformed if is_usable else _values(study)
        parts = [
            (members, associate(columns_of_block(X, members), study.cohort, trend=_is_counted(study, name)))
            for name, members in (study.values.blocks or {"": np.arange(X.shape[1])}).items()
        ]
        _tested[study] = ByBlock(parts) if len(parts) > 1 else parts[0][1]
    return _tested[study]


def _is_counted(study: Study, block: str) -> bool:
    return study.studies is None and study.settings.of_block(block).transform == "counts"


def _levelled_counts(study: Study) -> list[int]:
    """The positions of the blocks (one, if there are none) that are counts whose level is removed."""
    each = enumerate(study.values.blocks or [""])
    return [at for at, name in each if _is_counted(study, name) and study.settings.of_block(name).level in REMOVED]


def _values(study: Study, columns: Ints | None = None) -> Matrix:
    """As the selector sees them. But depth distorts only low counts, so the others are just scaled, as is usual."""
    values = study.fitted_transform.apply(study.X, columns)
    if isinstance(study.fitted_transform, PerStudy):  # a fold change must not be in standard deviations
        return values * study.fitted_transform.units()[slice(None) if columns is None else columns].astype(values.dtype)
    if not (counted := _levelled_counts(study)):
        return values
    if isinstance(plain := study.fitted_transform, PerBlock):
        parts = (replace(part, level=None) if part and at in counted else part for at, part in enumerate(plain.parts))
        plain = replace(plain, parts=tuple(parts))
    scaled = replace(plain, level=None).apply(study.X, columns)
    is_high = column_means(scaled, np.arange(scaled.shape[1])) > HIGH_LOG_COUNT
    return scaled * is_high + values * ~is_high


def flaws(settings: Settings) -> list[Finding]:
    """The leaks that would flatter a feature's own test too."""
    return [each for each in settings.leaks if each.check != "outcome_in_features"]


def refuse_unsound(settings: Settings) -> None:
    for leak in flaws(settings):
        raise InputError(f"These features cannot be tested fairly. {leak.finding}", leak.advice)


def association_table(study: Study) -> pd.DataFrame:
    """Made once for a study, since a report both lists it and draws it."""
    if study not in _tables:
        _tables[study] = _table(study)
    return _tables[study].copy()


def _table(study: Study) -> pd.DataFrame:
    refuse_unsound(study.settings)
    found, X, outcome = tested(study), _values(study), study.cohort.outcome
    table = found.table(X, np.arange(X.shape[1])).set_axis(study.features.rename("feature"))
    target = table.pop("target")
    if len(outcome.target_names) > 1:
        table.insert(0, "target", pd.Categorical.from_codes(target, list(outcome.target_names)))
    if "symbol" in study.adata.var:
        table.insert(0, "symbol", study.adata.var["symbol"].astype(object).fillna("").astype(str).to_numpy())
    if study.values.blocks:
        table.insert(0, "block", np.asarray(block_labels(study.values), dtype=object))
    return table.sort_values("p_value", kind="stable")


def marker_figures(study: Study, columns: Ints, target: Ints) -> pd.DataFrame:
    """What a run's table of markers takes from their associations, besides p and q."""
    table = tested(study).table(_values(study, columns), columns, target)
    return table[table.columns.intersection(MARKER_FIGURES)]


def significance(study: Study, tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """The p-value and q-value of each feature that a run lists."""
    lists = [tables[name]["feature"] for name in ("markers", "features") if name in tables]
    found, listed = tested(study), np.unique(np.concatenate(lists)).astype(np.intp)
    return pd.DataFrame({"feature": listed, "p_value": found.p_value[listed], "q_value": found.q_value[listed]})
