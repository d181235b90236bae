"""Filling in the report's template."""

from functools import cache
from typing import Any

import jinja2
import pandas as pd
from anndata import AnnData

from biofs import get
from biofs.base.files import PathLike, atomic
from biofs.get import gene_symbols
from biofs.get._associations import association_count, association_test
from biofs.get._matrix import MOST_MARKERS
from biofs.get._verdict import HIGH_STABILITY, interval, share
from biofs.record.replay import study_of
from biofs.report.clinical import clinical
from biofs.report.figures import figures
from biofs.scales import TRANSFORMS
from biofs.study import same_data
from biofs.study.settings import REMOVED
from biofs.tl._associations import flaws

REFERENCES = {
    "interval": "Nadeau C, Bengio Y (2003). Inference for the generalization error. "
    "Machine Learning 52(3), 239–281. doi:10.1023/A:1024068626366",
    "index": "Nogueira S, Sechidis K, Brown G (2018). On the stability of feature selection algorithms. "
    "Journal of Machine Learning Research 18(174), 1–54.",
    "sequential": "Besag J, Clifford P (1991). Sequential Monte Carlo p-values. "
    "Biometrika 78(2), 301–304. doi:10.1093/biomet/78.2.301",
    "moderated": "Smyth GK (2004). Linear models and empirical Bayes methods for assessing differential expression in "
    "microarray experiments. Statistical Applications in Genetics and Molecular Biology 3(1), Article 3.",
    "tripod": "Collins GS, Reitsma JB, Altman DG, Moons KGM (2015). Transparent reporting of a multivariable "
    "prediction model for individual prognosis or diagnosis (TRIPOD): the TRIPOD statement. "
    "BMJ 350, g7594. doi:10.1136/bmj.g7594",
}
RUNNERS_UP, STRONGEST = 10, 20
TWIN_CORRELATION = 0.7


class Citations:
    """Numbers the references in the order in which a page cites them."""

    def __init__(self) -> None:
        self.cited: list[str] = []

    def __call__(self, reference: str) -> str:
        """The mark to put after a word, for a name in `REFERENCES` or a citation; nothing for the empty one."""
        if (text := REFERENCES.get(reference, reference)) and text not in self.cited:
            self.cited.append(text)
        return text and f" [{self.cited.index(text) + 1}]"


@same_data()
def write_report(
    adata: AnnData, path: PathLike, key: str | None = None, *, findings: pd.DataFrame | None = None
) -> None:
    """Write a run as one HTML file that holds no script and asks for nothing outside itself.

    Parameters
    ----------
    key
        The run; by default the only one, or else `"stackfeat"`.
    findings
        The table of `tl.check`, which is run if it is not given.
    """
    run, verdict = get.run(adata, key), get.verdict(adata, key)
    findings = get.findings(adata, key) if findings is None else findings
    substitutes = get.substitutes(adata, key, least=TWIN_CORRELATION)
    table = get.markers(adata, key, runners_up=RUNNERS_UP)
    table["symbol"] = gene_symbols(adata, list(table.index))
    if "with_twins" in substitutes:
        table["with_twins"] = substitutes.groupby("marker")["with_twins"].first().reindex(table.index)
        table["trades_places"] = (table["outer_frequency"] < HIGH_STABILITY) & (table["with_twins"] >= HIGH_STABILITY)
    rows = table.reset_index().to_dict("records")
    substitutes["symbol"] = gene_symbols(adata, list(substitutes["substitute"]))
    page = template("report.html.jinja").render(
        run=run,
        method=run.label,
        transforms=TRANSFORMS,
        blocks=get.blocks(adata, key).reset_index().to_dict("records") if run.settings.blocks else [],
        removed=REMOVED,
        statistics=run.shown_statistics,
        verdict=verdict,
        has_signal=run.status == "signal",
        performance=get.performance(adata, key) if run.evaluation else {},
        markers={row["feature"]: row for row in rows if row["selected"]},
        runners_up=[row for row in rows if not row["selected"]],
        substitutes=substitutes.to_dict("records"),
        twin_correlation=TWIN_CORRELATION,
        most_searched=MOST_MARKERS,
        sizes=get.sizes(adata, key).reset_index().to_dict("records") if run.evaluation else [],
        associations=_associations(adata, key),
        studies=get.studies(adata, key).reset_index().to_dict("records") if "n_studies" in run.performance else [],
        clinical=clinical(adata, key),
        figures=figures(adata, key),
        findings=findings.to_dict("records"),
        notes=list(dict.fromkeys(run.all_notes)),
        cite=Citations(),
        command=get.command(adata, key),
        python=get.python(adata, key),
    )
    with atomic(path) as draft:
        draft.write_text(page, "utf-8")


def _associations(adata: AnnData, key: str | None) -> dict[str, Any]:
    if flaws(get.run(adata, key).settings):
        return {}
    table = get.associations(adata, key)
    return {
        "count": association_count(table),
        "test": association_test(study_of(adata, get.run(adata, key))),
        "best": table.dropna(subset="p_value").head(STRONGEST).reset_index().to_dict("records"),
    }


def _number(value: Any, form: str = ".2f") -> str:
    return "–" if pd.isna(value) else format(value, form)


@cache
def template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("biofs.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": _number, "interval": interval, "share": share}
    return environment.get_template(name)
