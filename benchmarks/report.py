"""What figures and report add to `biofs run` on all_bcrabl, in fresh processes and with their imports."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

RUNS = 3


def clocks() -> np.ndarray:
    """Wall time, and the CPU time of this process and its finished children."""
    return np.array([time.perf_counter(), sum(os.times()[:4])])


def timed_run(data: str, out: str) -> None:
    """Do `biofs run`, and leave beside its results the seconds that went into matplotlib, figures and report."""
    import biofs
    from biofs.cli import main

    # The run needs these with or without a report.
    _ = biofs.tl.check, biofs.tl.evaluate, biofs.results.save, biofs.get.command
    started = clocks()
    write_report = biofs.report.write_report
    importing = clocks() - started

    def timed(*args, **options):
        started = clocks()
        write_report(*args, **options)
        np.save(Path(out, "seconds.npy"), importing + clocks() - started)

    biofs.report.write_report = timed
    main(["run", data, "--outcome", "label", "--out", out])


def measure(data: Path) -> np.ndarray:
    """For each clock, the seconds without the report and those that it adds."""
    with tempfile.TemporaryDirectory() as out:
        started = clocks()
        done = subprocess.run([sys.executable, __file__, data, out], capture_output=True, text=True)
        if done.returncode:
            raise SystemExit(done.stderr)
        total, added = clocks() - started, np.load(Path(out, "seconds.npy"))
        return np.c_[total - added, added]


if __name__ == "__main__" and len(sys.argv) > 1:
    timed_run(*sys.argv[1:])
elif __name__ == "__main__":
    data = Path(os.environ.get("BIOFS_TEST_DATA", ""), "sets", "all_bcrabl.h5ad")
    if not data.is_file():
        raise SystemExit("Set BIOFS_TEST_DATA to the folder of real test data.")
    medians = np.median([measure(data) for _ in range(RUNS)], axis=0)
    print(f"| `biofs run` on all_bcrabl (median of {RUNS}) | Without the report | Figures and report | Added |")
    print("|---|---|---|---|")
    for clock, (rest, added) in zip(("Wall time", "CPU time"), medians, strict=True):
        print(f"| {clock} | {rest:.1f} s | {added:.2f} s | {added / rest:.0%} |")
