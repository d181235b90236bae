"""The transforms behind `transform="auto"`, applied to a whole AnnData."""

import logging
from collections.abc import Sequence

import numpy as np
from anndata import AnnData
from scipy import sparse

from biofs.base.errors import InputError, listing
from biofs.base.options import as_list
from biofs.base.types import Matrix
from biofs.kernels.dense import row_blocks
from biofs.pp.shared import editable
from biofs.scales import TRANSFORMS, detect_transform
from biofs.study import Request
from biofs.study.blocks import block_column, blocks_in, read_transform
from biofs.study.matrix import DECLARED, feature_positions, load_matrix
from biofs.study.scale import scale_name
from biofs.study.values import Values

log = logging.getLogger("biofs")


def transform(
    adata: AnnData, *, layer: str | None = None, keep: str | None = "untransformed", copy: bool = False
) -> AnnData | None:
    """Bring the values to the scale that `transform="auto"` would. Gaps and the samples' level stay as they are.

    The tools need no such step: they transform inside each training fold, and a frozen panel replays that. It is for
    plots and for other packages.

    Parameters
    ----------
    layer
        Layer to transform instead of `X`.
    keep
        Layer that receives the values as they were. `None` discards them.

    Returns
    -------
    The changed copy if `copy=True`, otherwise `None`. Replaces `X` or the layer and writes `.layers[keep]`. For `X` it
    sets `.uns["biofs_transform"] = "none"`, so that the tools take no second log.
    """
    return _apply(adata, "auto", None, layer, keep, copy)


def normalize_counts(
    adata: AnnData,
    *,
    references: str | Sequence[str] | None = None,
    layer: str | None = None,
    keep: str | None = "counts",
    copy: bool = False,
) -> AnnData | None:
    """Scale each sample's counts and take `log2(x + 1)`. Barely detected features become 0.

    A sample's size is its median ratio over steady, well-expressed features, or its total where there are none.

    Parameters
    ----------
    references
        Housekeeping features to scale by, as ids or gene symbols.
    layer, keep, copy
        As in `transform`.

    Returns
    -------
    As `transform` does. Also writes `.obs["size_factor"]`.
    """
    return _apply(adata, "counts", references, layer, keep, copy)


def log2(
    adata: AnnData, *, layer: str | None = None, keep: str | None = "intensities", copy: bool = False
) -> AnnData | None:
    """Take `log2(x + 1)` of linear intensities, with negative values raised to 0. Missing values stay missing.

    The parameters and the result are as in `transform`.
    """
    return _apply(adata, "log2", None, layer, keep, copy)


def _apply(
    adata: AnnData, name: str, references: str | Sequence[str] | None, layer: str | None, keep: str | None, copy: bool
) -> AnnData | None:
    adata = editable(adata, copy)
    X, declared = load_matrix(adata, layer), adata.uns.get(DECLARED) if layer is None else None
    blocks = blocks_in(adata, X, block_column(adata.var), may_split=True)
    if blocks and name != "auto":
        raise InputError(
            f"These data hold blocks on scales of their own ({listing(blocks)}), which one transform would spoil.",
            "Transform that block before stacking it, or use bf.pp.transform.",
        )
    if blocks:
        asked, name = Request(layer=layer, gaps="random"), "blocks"
        unfitted = read_transform(adata, asked, Values(X, adata.var_names, blocks), None)[0]
    elif name == "auto":
        name = scale_name(adata, name, layer, Values(X, adata.var_names))
    elif declared == "none" and detect_transform(X) == "none":
        raise InputError(
            "X is already transformed, and a second log would flatten it. "
            f"If it is not, delete adata.uns[{DECLARED!r}] first."
        )
    if name == "none":
        log.info("The values need no transform.")
        return adata if copy else None
    if keep is not None and keep in adata.layers and (keep == layer or not _same(X, load_matrix(adata, keep))):
        raise InputError(
            f"The layer {keep!r} is in use, so the untransformed values have nowhere to go. "
            "Name another layer with keep=, or discard them with keep=None."
        )
    names = [str(each) for each in as_list(references)]
    learnt = (unfitted if blocks else TRANSFORMS[name](feature_positions(adata.var, names))).fit(X)
    source, result = adata.X if layer is None else adata.layers[layer], learnt.apply(X)
    if sparse.issparse(source):
        result = type(source)(result)
    if name == "counts":
        adata.obs["size_factor"] = learnt.sizes(X)
    if keep is not None:
        adata.layers[keep] = source
    if layer is None:
        adata.X, adata.uns[DECLARED] = result, "none"
    else:
        adata.layers[layer] = result
    log.info(learnt.note())
    return adata if copy else None


def _same(first: Matrix, second: Matrix) -> bool:
    if sparse.issparse(first) != sparse.issparse(second):
        return False
    if sparse.issparse(first):
        return bool((first != second).nnz == 0)
    return all(np.array_equal(first[rows], second[rows], equal_nan=True) for rows in row_blocks(first))
