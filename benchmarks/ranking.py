"""Every function, estimator, plot, command and screen, ranked by how far its time is from what its arithmetic needs.

The floor is counted in four units that are timed in the same run: a pass over the matrix (its product with a vector),
a bootstrap (drawing 1,000 resamples of the patients and summing over each), a figure (one line as SVG) and a table (to
build and sort a small DataFrame). The counts are rough, so the order says where to look and a ratio under about 10 says
little. The inputs are simulated, and times are CPU seconds on one thread. Commands run within this process, so without
the start-up that waits.py times. R's selectors are left out.
"""

import argparse
import asyncio
import inspect
import io
import logging
import re
import tempfile
import time
import tracemalloc
from contextlib import redirect_stderr, redirect_stdout
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from enet import print_header, print_row, seconds
from matplotlib.figure import Figure

import biofs as bf
from biofs.base.threads import serial_blas
from biofs.cli import main
from biofs.selectors.registry import HOMES, METHODS
from tui import view_costs

SHAPES = {"small": (110, 800), "large": (1500, 2000)}
WARM_UP = (60, 40)  # to load and compile
KINDS = ("binary", "multiclass", "continuous", "survival")
WIDE_PANEL = 600
READING, TRAINING_SETS = 10, 10  # passes to check and fingerprint a study; outer folds
PATH = 100  # passes for a path of penalties: one for each, shared by the folds
FORWARD = 6 * 2 + 30  # six training sets are standardised, and share each step
PASSES = {
    "anova": 2,
    "elasticnet": PATH,
    "fixed": 1,
    "forward": FORWARD,
    "genetic": 1000,
    "hcvr": 6 * 20,
    "ipss": 200 * PATH // 6,
    "lasso": PATH,
    "meta": 4,
    "mrmr": 12,
    "mutual_info": 200,
    "random": 1,
    "rfe": 1000,
    "sfs": 1000,
    "stability": 100 * PATH // 6,
    "stackfeat": 30 * PATH,
}
# What a getter needs beyond a table: passes, and bootstraps.
GETTER_NEEDS = {
    **dict.fromkeys(["values", "distributions", "correlated", "study_effects", "pooled_effects"], (READING, 0)),
    **dict.fromkeys(["design", "findings", "associations"], (2 * READING, 0)),
    **dict.fromkeys(["subgroups", "validation_size", "learning_verdict"], (READING, 1)),
    **dict.fromkeys(["operating_point", "decision_curve"], (READING, 4)),
    "operating_points": (READING, 16),
    "substitutes": (READING + 20, 0),
}
GETTER_RUNS = {
    **dict.fromkeys(["cutoffs", "history", "iteration", "iterations", "survival"], "stackfeat"),
    **dict.fromkeys(["kept", "sweep", "votes"], "hcvr"),
    **dict.fromkeys(["studies", "study_effects", "pooled_effects"], "pooled"),
    "blocks": "stacked",
    "comparison": "compared",
    "kaplan_meier": "survival",
}
PLOT_RUNS = {
    **GETTER_RUNS,
    **dict.fromkeys(["weights", "feature_count", "selection_score", "convergence"], "stackfeat"),
    "threshold": "hcvr",
    "predicted": "continuous",
    **dict.fromkeys(["gain", "permutations"], "tested"),
}
SCREEN_RUNS = {
    "binary": (
        "Opening",
        "Steps",
        "Stability",
        "Marker",
        "Performance",
        "Alternatives",
        "Clinic",
        "Learning",
        "Volcano",
    ),
    "stackfeat": ("Iterations",),
    "hcvr": ("Thresholds",),
    "pooled": ("Studies",),
    "stacked": ("Blocks",),
}


def outcome_of(kind):
    return ("time", "event") if kind == "survival" else "label"


class Inputs:
    """Studies of one shape, each made when it is first wanted."""

    def __init__(self, shape):
        self.shape, self.study, self.run = shape, cache(self._study), cache(self._run)
        self.panel = cache(lambda kind: bf.Panel.from_adata(self.run(kind)))
        self.files, self._folder = cache(self._files), tempfile.TemporaryDirectory()

    def file(self, ending):
        """A path that is still free."""
        return Path(tempfile.mkdtemp(dir=self._folder.name), f"file.{ending}")

    def _files(self):
        files = {"study": self.file("h5ad"), "new": self.file("h5ad"), "run": self.file("run")}
        bf.io.write_h5ad(self.study("binary"), files["study"])
        bf.io.write_h5ad(self.study("binary", True), files["new"])
        bf.results.save(self.run("binary"), files["run"])
        return files

    def _study(self, kind, is_new=False):
        n, p = self.shape
        adata = bf.datasets.simulate(2 * n, p, 8, shift=0.8, kind=kind, rng=77)[int(is_new) :: 2].copy()
        adata.obs["sex"] = np.random.default_rng(0).choice(["f", "m"], n)
        return adata

    def _run(self, name):
        adata = self.study(name if name in KINDS else "binary").copy()
        if name == "pooled":
            adata = bf.pp.pool({study: adata[at::3] for at, study in enumerate("abc")})
        if name == "stacked":
            adata = bf.pp.stack({block: adata[:, at::2].copy() for at, block in enumerate("ab")})
        if name == "compared":
            bf.tl.compare(adata, "label", methods=["anova", "random"], n_jobs=1)
            return adata
        options = {"covariates": "sex"} if name == "tested" else {}
        bf.tl.select(adata, outcome_of(name), name if name in HOMES else "forward", n_jobs=1, **options)
        if name not in HOMES:
            bf.tl.evaluate(adata, n_jobs=1, permutations=3 * (name == "tested"))
        if name == "binary":
            bf.tl.learning_curve(adata, n_jobs=1)
        return adata

    def units(self):
        """The seconds of a pass, a bootstrap, a figure and a table."""
        X, rng = self.study("binary").X, np.random.default_rng(0)
        vector, scores = np.ones(X.shape[1], X.dtype), rng.random(len(X))
        works = (
            lambda: X @ vector,
            lambda: [scores[rng.integers(len(X), size=(10, len(X)))].sum(axis=1) for _ in range(100)],
            lambda: Figure().subplots().plot(scores[:50])[0].figure.savefig(io.BytesIO(), format="svg"),
            lambda: pd.DataFrame(dict.fromkeys("abcdefgh", scores[:50])).set_index("a").sort_values("b"),
        )
        return np.array([seconds(lambda work=work: [work() for _ in range(5)]) / 5 for work in works])


def tools(inputs):
    """Each job is a name, a function that prepares the call, and the passes and bootstraps that it needs."""

    def on_study(function, *more, kind="binary", **options):
        return lambda: partial(function, inputs.study(kind).copy(), outcome_of(kind), *more, **options)

    def on_run(function, kind):
        return lambda: partial(function, inputs.run(kind).copy(), n_jobs=1)

    def first_step(*given, **options):
        return next(bf.tl.stackfeat_steps(*given, **options))

    nested, panels = TRAINING_SETS * FORWARD, {"given": inputs.study("binary").var_names[:5].tolist()}
    yield "tl.outcomes", lambda: partial(bf.tl.outcomes, inputs.study("binary")), 0, 0
    yield "tl.check", on_study(bf.tl.check), 2 * READING, 0
    yield "tl.rank_genes_groups", on_study(bf.tl.rank_genes_groups), 2 * READING, 0
    yield "tl.stackfeat", on_study(bf.tl.stackfeat, n_jobs=1), READING + PASSES["stackfeat"], 0
    yield "tl.stackfeat_steps", on_study(first_step, n_jobs=1), READING + 20 * PATH, 0
    yield "tl.hcvr", on_study(bf.tl.hcvr, n_jobs=1), READING + PASSES["hcvr"], 0
    yield "tl.compare", on_study(bf.tl.compare, ["forward", "anova"], n_jobs=1), nested + 200, 0
    yield (
        "tl.compare_panels",
        on_study(bf.tl.compare_panels, panels, models=["ridge"], repeats=1, n_jobs=1),
        2 * READING,
        0,
    )
    yield "tl.learning_curve", on_run(bf.tl.learning_curve, "binary"), 2 * nested, 0
    for kind in KINDS:
        tests = 40 if kind == "survival" else READING  # a Cox regression takes several steps
        yield f"tl.associations, {kind}", on_study(bf.tl.associations, kind=kind), READING + tests, 0
        yield f"tl.select, {kind}", on_study(bf.tl.select, "forward", kind=kind), READING + tests + FORWARD, 0
        yield f"tl.evaluate, {kind}", on_run(bf.tl.evaluate, kind), READING + nested, 0


def getters(inputs):
    def prepare(function, run):
        adata = inputs.run(run)
        markers = adata.var_names[adata.var["planted"]].tolist() if "planted" in adata.var else []
        known = {"adata": adata, "outcome": "label", "column": "sex", "text": "1", "number": 1, "name": "score"}
        known |= {"features": markers, "feature": markers[0]} if markers else {}
        lazy = {"record": bf.get.run, "figures": bf.get.performance}
        needed = [name for name, each in inspect.signature(function).parameters.items() if each.default is each.empty]
        given = [lazy[name](adata) if name in lazy else known[name] for name in needed if name != "options"]
        return partial(function, *given, **({"specificity": 0.9} if function is bf.get.operating_point else {}))

    for name in bf.get.__all__:
        if inspect.isfunction(function := getattr(bf.get, name)):
            call = partial(prepare, function, GETTER_RUNS.get(name, "binary"))
            yield f"get.{name}", call, *GETTER_NEEDS.get(name, (0, 0))
    yield "get.subgroups, survival", partial(prepare, bf.get.subgroups, "survival"), READING, 4


def panels(inputs):
    def on_new(method, kind):
        return lambda: partial(getattr(inputs.panel(kind), method), inputs.study(kind, True))

    def saved(panel):
        with tempfile.TemporaryDirectory() as folder:
            panel.save(file := Path(folder, "panel.json"))
            return bf.Panel.load(file)

    def wide(kind):
        adata = inputs.study(kind).copy()
        bf.tl.select(adata, outcome_of(kind), "anova", n_markers=WIDE_PANEL)
        return partial(bf.Panel.from_adata, adata)

    n, p = inputs.shape
    gram = n * WIDE_PANEL * min(n, WIDE_PANEL) / (n * p) / 8  # in passes, which wait for memory
    yield "Panel.save and load", lambda: partial(saved, inputs.panel("binary")), 0, 0
    yield "Panel.predict", on_new("predict", "binary"), 2, 0
    for kind in KINDS:
        bootstraps = 4 if kind in ("survival", "binary") else 3 if kind == "multiclass" else 1
        fits = {"binary": 100, "multiclass": 300}.get(kind, 30)
        yield f"Panel.from_adata, {kind}", lambda kind=kind: partial(bf.Panel.from_adata, inputs.run(kind)), READING, 0
        yield f"Panel.from_adata, {kind}, {WIDE_PANEL} markers", partial(wide, kind), READING + fits * gram, 0
        yield f"Panel.validate, {kind}", on_new("validate", kind), 2 * READING, bootstraps
        yield f"Panel.recalibrate, {kind}", on_new("recalibrate", kind), 2 * READING, 0


def estimators(inputs):
    def prepare(method):
        selector, adata = METHODS[method](), inputs.study("binary")
        selector.set_params(**dict.fromkeys({"n_jobs"} & selector.get_params().keys(), 1))
        return partial(selector.fit, adata.X, adata.obs["label"])

    for method in HOMES:
        if not method.startswith("r:"):
            yield f"estimator {method}", partial(prepare, method), PASSES.get(method, PATH), 0


def plots(inputs):
    def prepare(name):
        given = ["sex"] * (name == "subgroups")
        return partial(getattr(bf.pl, name), inputs.run(PLOT_RUNS.get(name, "binary")), *given, save=inputs.file("svg"))

    for name in bf.pl.__all__:
        needs = GETTER_NEEDS.get({"markers": "values", "volcano": "associations"}.get(name, name), (0, 0))
        yield f"pl.{name}", partial(prepare, name), *needs, 4 if name in ("summary", "markers") else 1


def commands(inputs):
    def quietly(line):
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            main(line.format(**inputs.files(), out=inputs.file("out")).split())

    def prepare(line):
        inputs.files()
        return partial(quietly, line)

    selection = READING + PASSES["stackfeat"]
    for line, *needs in (
        ("info {study}", 3 * READING, 0, 0),
        ("geo {study} --out {out}.h5ad", READING, 0, 0),
        ("run {study} --outcome label --jobs 1 --out {out}", (1 + TRAINING_SETS) * selection, 4, 16),
        ("compare {study} --outcome label --jobs 1 --methods forward lasso", TRAINING_SETS * (FORWARD + PATH), 0, 0),
        ("review {run} --jobs 1 --specificity 0.9", 2 * READING, 16, 0),
        ("associations {study} --outcome label", 3 * READING, 0, 0),
        ("predict {run} {new} --out {out}.csv", READING, 0, 0),
        ("validate {run} {new} --outcome label --out {out}", 3 * READING, 4, 4),
        ("recalibrate {run} {new} --outcome label --out {out}.json", 3 * READING, 0, 0),
    ):
        yield f"biofs {line.split()[0]}", partial(prepare, line), *needs


def screens(inputs):
    """The first sight of each view of a saved run. Drawing a screen counts as a figure."""

    @cache
    def first_sights(run):
        bf.io.write_h5ad(inputs.run(run), path := inputs.file("h5ad"))
        return asyncio.run(view_costs(path))

    def sight(run, view):
        return Part(first_sights(run).get(view, np.nan))

    for run, views in SCREEN_RUNS.items():
        for view in views:
            yield f"screen {view}", lambda run=run, view=view: partial(sight, run, view), READING, 0, 1


class Part(NamedTuple):
    """What a job returns if only a part of its time counts."""

    seconds: float


JOBS = (tools, getters, panels, estimators, plots, commands, screens)


def timed(prepare, trace):
    """Seconds, and with `trace` the most megabytes that a further call held."""
    call, started = prepare(), time.process_time()
    result = call()
    taken = result.seconds if isinstance(result, Part) else time.process_time() - started
    if not trace:
        return taken, np.nan
    call = prepare()
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return taken, peak / 2**20


def measure(shapes=SHAPES, only="", trace=False):
    """A row for each job and shape, the furthest from its floor first. A job that does not apply has no time."""
    rows = []
    for size, shape in ({"warm-up": WARM_UP} | shapes).items():
        inputs = Inputs(shape)
        units = inputs.units()
        for name, prepare, *needs in (job for jobs in JOBS for job in jobs(inputs)):
            if re.search(only, name):
                try:
                    taken, peak = timed(prepare, trace)
                except bf.InputError:
                    taken = peak = np.nan
                rows.append((name, size, taken, units @ [*(*needs, 0)[:3], 5], peak))
    table = pd.DataFrame(rows, columns=["job", "input", "seconds", "floor", "megabytes"])
    table = table[table["input"] != "warm-up"]
    return table.assign(ratio=table["seconds"] / table["floor"]).sort_values("ratio", ascending=False)


def print_ranking(only):
    print_header("Job", "Input", "Time", "Floor", "Ratio")
    for row in measure(only=only).itertuples():
        print_row(row.job, row.input, *(f"{1e3 * t:,.1f} ms" for t in (row.seconds, row.floor)), f"{row.ratio:,.0f}")


def print_growth(only):
    shapes = {"usual": (200, 2000), "samples": (2000, 2000), "features": (200, 20_000)}
    table = measure(shapes, only, trace=True).pivot(index="job", columns="input").dropna()
    print_header("Job", "At 200 x 2,000", "10 times the samples: time, memory", "10 times the features")
    for job, row in table.iterrows():
        taken, peak = row["seconds"], row["megabytes"]
        grown = [f"{taken[to] / taken['usual']:.1f}x, {peak[to] / peak['usual']:.1f}x" for to in list(shapes)[1:]]
        print_row(job, f"{1e3 * taken['usual']:,.0f} ms, {peak['usual']:.1f} MB", *grown)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a regular expression for the jobs' names")
    parser.add_argument("--growth", action="store_true", help="time and memory at ten times the usual size")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    with serial_blas():
        (print_growth if arguments.growth else print_ranking)(arguments.only)
