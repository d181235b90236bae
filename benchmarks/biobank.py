"""A default StackFeat run with its evaluation on tall cohorts, against another release, in CPU seconds on one thread.

Whole runs take hours in 0.1.0, so pieces are timed and scaled up to the ten iterations that such a run takes. The other
release is charged only for its elastic nets, which flatters it. With --whole, our run is timed from start to finish.
"""

import argparse
import contextlib
import json
import logging
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
from anndata import AnnData
from cohorts import SHAPES, biobank

import biofs as bf
from biofs.base.progress import listening

ITERATIONS, FOLDS = 10, 10
OUTER_FOLDS, OUTER_SHARE = 10, 0.8


class Enough(Exception):
    """Ends an evaluation after its first fold."""


def timed(work, *arguments, **options):
    started = time.process_time()
    work(*arguments, **options)
    return time.process_time() - started


def nets_alone(adata):
    """From one CV on the rows of the run's training fold, and one on those of an outer fold's."""
    X, y = adata.X, adata.obs["label"].to_numpy()
    rows = (int(len(y) * share * (1 - 1 / FOLDS)) for share in (1, OUTER_SHARE))
    own, outer = (timed(bf.ElasticNetSelector().fit, X[:n], y[:n]) for n in rows)
    return ITERATIONS * FOLDS * (own + OUTER_FOLDS * outer)


def pieces(adata):
    """From a run of one iteration and the first fold of its evaluation.

    Every further iteration is charged for a selection score, which an outer fold works out for its last three only.
    """
    marks = []

    def listener(task, done, total):
        if task == "StackFeat iterations":
            marks.append(time.process_time())
        elif done and total == OUTER_FOLDS:
            raise Enough

    with listening(listener):
        run = timed(bf.tl.stackfeat, adata, "label", n_iter=1, n_jobs=1)
        iteration, started = marks[1] - marks[0], time.process_time()
        with contextlib.suppress(Enough):
            bf.tl.evaluate(adata, n_jobs=1)
    fold = time.process_time() - started
    return run + OUTER_FOLDS * fold + (ITERATIONS - 1) * iteration * (1 + OUTER_FOLDS * OUTER_SHARE)


def whole(adata):
    return timed(bf.tl.stackfeat, adata, "label", n_jobs=1) + timed(bf.tl.evaluate, adata, n_jobs=1)


def study(n, p, missing):
    X, y = biobank(n, p, missing=missing)
    return AnnData(X, pd.DataFrame({"label": y}).rename(index=str))


def peak_gb():
    """Linux's own count. That of `getrusage` starts from the parent's peak."""
    return int(re.search(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 2**20


def in_this_process(way, n, p, missing):
    logging.disable(logging.WARNING)
    work = {each.__name__: each for each in (nets_alone, pieces, whole)}[way]
    (nets_alone if work is nets_alone else pieces)(study(7000, 150, missing))  # loads the kernels
    print(json.dumps([work(study(n, p, missing)), peak_gb()]))


def in_child(python, way, *cohort):
    command = [python, "-c", f"import biobank; biobank.in_this_process{way.__name__, *cohort}"]
    one_thread = os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    done = subprocess.run(command, cwd=Path(__file__).parent, env=one_thread, check=True, stdout=subprocess.PIPE)
    return json.loads(done.stdout)


def measure(released, shapes=SHAPES, missing=0.0, way=pieces):
    """By cohort: our CPU seconds, those of the interpreter `released`, our peak GB, and the GB allowed."""
    taken = {}
    for n, p in shapes:
        ours, peak = in_child(sys.executable, way, n, p, missing)
        theirs, _ = in_child(Path(released).absolute(), nets_alone, n, p, missing)
        taken[f"{n:,} x {p:,}"] = ours, theirs, peak, 2.5 * 4 * n * p / 2**30 + 1
    return taken


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("released", help="a Python that has the other release installed")
    parser.add_argument("--missing", type=float, default=0.0, help="the share of values that are missing")
    parser.add_argument("--whole", action="store_true", help="time all of our run, on the smaller cohort alone")
    given = parser.parse_args()
    found = measure(
        given.released, SHAPES[:1] if given.whole else SHAPES, given.missing, whole if given.whole else pieces
    )
    print("| Cohort | biofs, s | Other release, s | Ratio | Peak GB | Allowed GB |\n|---|---|---|---|---|---|")
    for name, (ours, theirs, peak, allowed) in found.items():
        print(f"| {name} | {ours:,.0f} | {theirs:,.0f} | {theirs / ours:.1f}x | {peak:.2f} | {allowed:.2f} |")
