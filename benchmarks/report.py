"""What figures and report add to `biofs run` on all_bcrabl, in fresh processes and with their imports."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

RUNS = 3


def timed_run(data: str, out: str) -> None:
    """Do `biofs run`, and leave beside its results the seconds that went into matplotlib, figures and report."""
    import biofs
    from biofs.cli import main

    # The run needs these with or without a report.
    _ = biofs.tl.check, biofs.tl.evaluate, biofs.results.save, biofs.get.command
    started = time.perf_counter()
    write_report = biofs.report.write_report
    importing = time.perf_counter() - started

    def timed(*args, **options):
        started = time.perf_counter()
        write_report(*args, **options)
        Path(out, "seconds").write_text(str(importing + time.perf_counter() - started))

    biofs.report.write_report = timed
    sys.argv = ["biofs", "run", data, "--outcome", "label", "--out", out]
    main()


def measure(data: Path) -> tuple[float, float, int]:
    with tempfile.TemporaryDirectory() as out:
        started = time.perf_counter()
        subprocess.run([sys.executable, __file__, data, out], check=True, capture_output=True)
        total, added = time.perf_counter() - started, float(Path(out, "seconds").read_text())
        return total - added, added, Path(out, "report.html").stat().st_size


if __name__ == "__main__" and len(sys.argv) > 1:
    timed_run(*sys.argv[1:])
elif __name__ == "__main__":
    data = Path(os.environ.get("BIOFS_TEST_DATA", ""), "sets", "all_bcrabl.h5ad")
    if not data.is_file():
        raise SystemExit("Set BIOFS_TEST_DATA to the folder of real test data.")
    rest, added, size = map(statistics.median, zip(*(measure(data) for _ in range(RUNS)), strict=True))
    print(f"| `biofs run` on all_bcrabl (median of {RUNS}) | Without the report | Figures and report | Added | File |")
    print("|---|---|---|---|---|")
    print(f"| Wall time | {rest:.1f} s | {added:.2f} s | {added / rest:.0%} (at most 25%) | {size / 1000:.0f} kB |")
