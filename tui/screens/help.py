"""The keys, and the ideas behind the views."""

from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.widgets import Static

from biofs.tui.screens.dialogs import Reading
from biofs.tui.text import KEY, plain

KEYS = {
    "← →": "Step. Past the last iteration, → computes one more.",
    "Home End": "Jump to the first or last step. End finishes a paused run.",
    "space": "Play or pause.",
    "1 to 9, 0": "Change the view.",
    "↑ ↓ enter": "Move in a list, and open that marker. Tab changes lists.",
    "/": "Find a feature by id or symbol: why is it in, or out?",
    "e  p": "Evaluate on held-out patients; add a permutation test.",
    "c": "Compare with other methods on the same folds.",
    "o  g  l": "Set an operating point; pick subgroups; get a learning curve.",
    "v": "Validate the panel in a new cohort.",
    "s  x": "Save the run with its report; export the markers as CSV.",
    "r": "Show the command and the Python that repeat the run.",
    "n": "Start a new run on the same data.",
    "esc": "Cancel the work in progress, or close a dialog.",
    "t  q": "Switch between dark and light; quit.",
}
IDEAS = {
    "StackFeat": "Each iteration shuffles the samples into folds and fits an elastic net on each. Over all folds so "
    "far, features are ranked by weight (the mean coefficient, in which opposite signs cancel) and by count (how many "
    "folds chose them). The panel is the features in the top m of both lists; by default, a toss-up "
    "goes the way of most resamples of the iterations, and the next best features fill it to a size that the "
    "folds' held-out samples choose. Inner r is the correlation of their outcome with the folds' predictions.",
    "HCVR": "A feature is relevant if its correlation with the outcome reaches the threshold. It loses a vote to each "
    "stronger feature that it resembles, and is kept if it wins the vote. Cross-validation picks the threshold.",
    "Forward": "Each step adds the feature that most lowers a ridge regression's loss; its gain is that share of the "
    "loss. Folds that repeat the steps pick the smallest size that predicts about as well as the best.",
    "Selection score": "StackFeat stops when this levels off. The samples that score the panel also chose it, so it "
    "is high even on noise. Never report it as performance.",
    "Held-out score": "The whole selection is repeated without some patients, who are then scored. Report this one.",
    "Across seeds": "The same patients, shuffled anew. It shows whether another seed would give the same panel.",
    "Across patients": "How often a marker is chosen when some patients are left out. This is the harder test, and "
    "the better guide to the next cohort.",
}


class Help(Reading):
    DEFAULT_CLASSES = "dialog large"
    BINDINGS = [("question_mark", "close")]  # noqa: RUF012

    def __init__(self) -> None:
        super().__init__("Help")

    def body(self) -> ComposeResult:
        for entries, classes in ((KEYS, "entry"), (IDEAS, "entry idea")):
            for term, meaning in entries.items():
                with Horizontal(classes=classes):
                    yield Static(plain(term, KEY), classes="term")
                    yield Static(plain(meaning), classes="meaning")
