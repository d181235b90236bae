"""The figures that a run has, as images to embed, each with what to read from it."""

import base64
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from anndata import AnnData

from biofs import get, pl
from biofs.tl._associations import flaws

CAPTIONS = {
    "blocks": "The score of each block alone, and of the others without it, beside that of all the blocks together.",
    "studies": "Each study is scored by a panel that was chosen and fitted on the others. The open circle is what "
    "cross-validation in that study alone would have claimed.",
    "study_effects": "A marker that travels has the same sign in every study. I² is the share of the variation in its "
    "effect that lies between studies. These studies chose the markers, so expect smaller effects in a new one.",
    "roc": "Every cut-off trades missed cases against false alarms. The nearer a curve comes to the top left corner, "
    "the better; the diagonal is guessing.",
    "calibration": "Samples grouped by predicted probability. Points near the diagonal mean that the probabilities can "
    "be taken at face value, in a population with this study's share of cases.",
    "confusion": "How the samples of each class were classified, averaged over the repeats. Correct calls lie on the "
    "diagonal.",
    "predicted": "Each sample's prediction against its true value. Good predictions lie along the dotted line.",
    "kaplan_meier": "Samples split in half by the risk predicted while they were held out. The further apart the "
    "curves, the better. Ticks mark the end of follow-up without an event.",
    "gain": "What the covariates predict alone, and together with the markers.",
    "permutations": "The whole analysis, repeated with the outcome shuffled. A real signal stands to the right of "
    "the grey bars. Any covariates keep their link to the outcome, so what they predict earns no credit.",
    "sizes": "What smaller and larger panels achieve. Picking the best size from this curve makes its score a little "
    "optimistic.",
    "markers": "Dots are samples, bars the middle half, and black ticks the median. These samples chose the markers, "
    "so the groups differ more here than they will in new patients.",
    "stability": "How often each marker was chosen again. The dark bars are the guide to whether a similar cohort "
    "would find it too.",
    "decision_curve": "True positives per patient, less false positives weighted by how much they matter. The panel "
    "helps at the risks where its curve lies above both others.",
    "learning_curve": "The whole procedure with fewer training patients. Smaller training sets share fewer patients, "
    "which lowers their stability too.",
    "volcano": "Each dot is a feature: the higher, the clearer its association with the outcome. A panel need not take "
    "the highest, since they often repeat each other.",
    "survival": "A filled cell means that the feature was in the panel after that iteration.",
    "feature_count": "One elastic net chooses many features. The panel keeps those that are in the top m both by "
    "weight and by frequency.",
    "selection_score": "This score only tells StackFeat when to stop. It comes from the samples that chose the markers "
    "and is high even for random data, so never report it as performance.",
    "convergence": "How much the selection score changed at each iteration, and where the stop rules held.",
    "weights": "Every feature that any fold chose. Markers are both strong (above the horizontal line) and often "
    "chosen (on or right of the vertical one).",
    "size_curve": "In folds inside the selection, how well each fold's own first few markers predict the samples that "
    "it left out. This curve sets the panel's size, so it is optimistic, and no estimate of performance. Where a "
    "very small panel leads by less than the noise, a larger one is preferred.",
    "threshold": "The features that HCVR keeps at each correlation threshold. A score that chose the threshold is "
    "optimistic, and no estimate of performance.",
}


@dataclass(frozen=True)
class Image:
    name: str  # of its function in `pl`
    caption: str
    source: str  # a data URL


def figures(adata: AnnData, key: str | None) -> dict[str, list[Image]]:
    """The images of each part of the report."""
    run = get.run(adata, key)
    found, tables = (run.evaluation.figures, run.evaluation.tables) if run.evaluation else ({}, {})
    has = {"gain": "gain" in found, "permutations": "p_value" in found, "sizes": len(tables.get("sizes", ()))}
    parts = {
        "held_out": [*run.curves, *filter(has.get, has)],
        "markers": ["markers", *["stability"] * bool(found)] if run.markers else [],
        "associations": [] if flaws(run.settings) else ["volcano"],
        "studies": ["studies"] * ("studies" in tables) + ["study_effects"] * bool(run.settings.studies and run.markers),
        "blocks": ["blocks"] * ("blocks" in tables),
        "operating": ["decision_curve"] * ("calibration" in run.curves and run.status == "signal"),
        "learning": ["learning_curve"] * run.has_learning_curve,
        "selection": run.account.figures(),
    }
    with tempfile.TemporaryDirectory() as folder, with_browser_fonts():
        return {part: [_image(name, adata, key, Path(folder)) for name in names] for part, names in parts.items()}


def _image(name: str, adata: AnnData, key: str | None, folder: Path) -> Image:
    draw: Callable[..., object] = getattr(pl, name)
    draw(adata, key, save=folder / "figure.svg")
    return Image(name, CAPTIONS[name], data_url(folder / "figure.svg"))


def data_url(svg: Path) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.read_bytes()).decode()}"


@contextmanager
def with_browser_fonts() -> Iterator[None]:
    """They draw an SVG file's text, so it does not matter what matplotlib's lack."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield
