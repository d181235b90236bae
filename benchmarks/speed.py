"""Every speed goal in one table: `python speed.py FOLDER`, where FOLDER is an environment with biofs 0.1.0 installed.

Needs BIOFS_TEST_DATA, R with glmnet, and an otherwise idle machine for about twenty minutes.
"""

import logging
import sys
from pathlib import Path

import biobank
import enet
import forward
import waits
from waits import Seconds

from biofs.base.threads import serial_blas


def rows(released):
    """The work, its rival, the goal, and the seconds of both."""
    with serial_blas():
        yield "Elastic-net CV, benchmark sets", "`cv.glmnet`", 40, waits.mean(enet.measure())
        for name, taken in enet.measure_tall().items():
            yield f"Elastic-net CV, {name}", "`cv.glmnet`", 15, Seconds(*taken)
    yield "`forward` and its evaluation, benchmark sets", "Binomial `cv.glmnet`", 10, waits.mean(forward.measure())
    for name, (*taken, peak, allowed) in biobank.measure(released / "python").items():
        yield f"StackFeat and its evaluation, {name} ({peak:.2f} GB of {allowed:.2f})", "0.1.0", 5, Seconds(*taken)
    yield "`biofs run`, benchmark sets", "0.1.0", 1.5, waits.mean(waits.runs(released / "biofs"))
    yield "The very first run", "0.1.0", 1.7, waits.first_run(released / "biofs")
    yield "`biofs predict`, a small file", "0.1.0", 1.5, waits.predict(released / "biofs")
    yield "`biofs info`, a small file", "0.1.0", 1.5, waits.info(released / "biofs")


def written(seconds):
    return f"{seconds:,.0f} s" if seconds >= 100 else f"{seconds:.2g} s" if seconds < 1 else f"{seconds:.1f} s"


if __name__ == "__main__":
    if len(sys.argv) != 2:
        raise SystemExit(__doc__)
    logging.disable(logging.WARNING)
    enet.print_header("Work", "Against", "biofs", "The other", "Faster by", "Goal")
    for work, rival, goal, taken in rows(Path(sys.argv[1], "bin")):
        enet.print_row(work, rival, written(taken.ours), written(taken.theirs), f"{taken.speedup:.1f}x", f"{goal}x")
