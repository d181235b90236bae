"""Findings on the matrix's scale, its empty samples and its feature names."""

import re
from collections.abc import Iterator

import numpy as np
from anndata import AnnData

from biofs.base.errors import listing
from biofs.scales import TRANSFORMS, Counts, Log2
from biofs.study.design import Design
from biofs.study.leaks import LOG_TOP, mixed_scales
from biofs.study.scale import scale_name
from biofs.study.settings import NOTE, PROBLEM, Finding
from biofs.study.values import Values

# A transform, and values of another kind that it suits all the same.
AS_GOOD = {("counts", "log2"), ("concentrations", "log2"), ("concentrations", "proportions"), ("none", "beta")}
AS_GOOD |= {("log", each) for each in ("log2", "concentrations", "proportions")}

_MONTH = r"(?:jan|feb|m[aä]r|mrz|apr|ma[iy]|jun|jul|aug|sept?|o[ck]t|nov|de[cz])"
DATES = re.compile(
    rf"^(?:\d\d?[-./ ] ?{_MONTH}(?:[-./ ]\d+)?|{_MONTH}[-/ ]\d\d|\d{{4}}-\d\d-\d\d(?:[ T]00:00:00)?"
    r"|\d\d?[/.]\d\d?[/.](?:19|20)\d\d|\d[.,]\d\dE\+\d\d)(?:[-._]\d)?$",
    re.IGNORECASE | re.MULTILINE,
)
DAY_NUMBERS = re.compile(r"^(?:3[6-9]|4\d)\d{3}$", re.MULTILINE)  # as spreadsheets store dates from 1998 to 2036


def scale(design: Design, values: Values) -> Iterator[Finding]:
    """A scale that `transform="auto"` handles is no finding; a transform that does not suit the values is."""
    chosen = design.settings.transform
    if not any(each.check == "mixed_scales" for each in design.settings.leaks):
        yield from mixed_scales(values, design.obs.index, fewest=1)
    # A declaration is trusted, unless raw counts were put back into X after it was made.
    layer = design.settings.layer
    is_trusted = chosen == scale_name(design.adata, "auto", layer, values) and (chosen, values.scale) != (
        "none",
        "counts",
    )
    is_trusted |= bool(design.settings.blocks) and design.settings.options()["transform"] == "auto"
    if is_trusted or chosen == values.scale or (chosen, values.scale) in AS_GOOD:
        return
    if values.scale == "none":
        if chosen == "ct" or (values.highest > LOG_TOP).any():
            return
        effect = "A second log flattens the differences, and negative values are lost."
    elif values.scale == "counts":
        effect = "Samples are not scaled, so their sequencing depth can pass for signal."
    elif values.scale == "ct":
        effect = "A marker that is called higher then has more cycles, and so less of the gene."
    else:
        effect = "Without a log, a few high values can decide which markers are chosen."
    yield Finding(
        "scale",
        NOTE,
        f"The values look like {TRANSFORMS[values.scale].suits}, but the transform is {chosen!r}. {effect}",
        f"Use transform={values.scale!r} (--transform {values.scale}), unless you know the scale to be otherwise.",
    )


def floored(design: Design, values: Values) -> Iterator[Finding]:
    if not isinstance(design.transform, Log2) or isinstance(design.transform, Counts):
        return
    below = np.asarray((values.X < 0).sum(axis=0)).ravel() / values.X.shape[0]
    if len(lost := np.flatnonzero(below > 0.25)):
        yield Finding(
            "floored",
            NOTE,
            f"Over a quarter of the values are negative in {len(lost):,} features "
            f"({listing(values.features[lost], 3)}). They are raised to 0, so any signal among them is lost.",
            "That suits a subtracted background. If these are from another assay, give it as a block (--block).",
        )


def empty_samples(design: Design, values: Values) -> Iterator[Finding]:
    samples, p = values.samples, values.X.shape[1]
    # Among a few features, or very sparse ones, a row of zeros is an ordinary result.
    empty = (samples["missing"] > 0.9 * p) | ((samples["nonzero"] == 0) & (samples["nonzero"].median() >= 20))
    if empty.any():
        yield Finding(
            "empty_samples",
            PROBLEM,
            f"Next to nothing was measured in {empty.sum():,} of the samples "
            f"({listing(design.obs.index[empty.to_numpy()], 3)}). They are scored as if they had been measured.",
            "Leave them out; in Python, biofs.pp.filter_samples does.",
        )


def date_names(adata: AnnData) -> Iterator[Finding]:
    found: list[str] = []
    for names in (adata.var_names, *([adata.var["symbol"].dropna()] if "symbol" in adata.var else [])):
        text = "\n".join(map(str, names.tolist()))
        dates = DATES.findall(text)
        days = DAY_NUMBERS.findall(text)
        # Among ids that are numbers anyway, such a number is an id.
        if days and len(re.findall(r"^\d+$", text, re.MULTILINE)) == len(days):
            dates += days
        found += dates if len(dates) <= len(names) / 2 else []
    if found := list(dict.fromkeys(found)):
        yield Finding(
            "date_names",
            NOTE,
            f"A spreadsheet seems to have turned gene names into dates or numbers: {listing(found)}. The score is "
            "unaffected, but such a marker cannot be identified: 1-Mar may be MARCH1 or MARC1.",
            "Export the table again from its source, with the names as text or with Ensembl or Entrez ids.",
        )
