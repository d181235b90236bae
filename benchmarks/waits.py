"""How long the commands keep a user waiting, beside another release: `python waits.py PATH/TO/ITS/biofs`.

Each figure is the median wall time of fresh processes, the two releases taking turns. Both have their bytecode
compiled, as after an install, and their kernels too unless it says otherwise.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import geometric_mean, median
from typing import NamedTuple

from sets import NAMES, set_file

OURS = Path(sys.executable).with_name("biofs")
SMALL = "metab_gastric"
REPEATS = 3


class Seconds(NamedTuple):
    ours: float
    theirs: float

    @property
    def speedup(self) -> float:
        return self.theirs / self.ours


Timer = Callable[..., float]


@contextmanager
def _timers(other: str | Path) -> Iterator[list[Timer]]:
    """For each release, a function that times one of its commands in a folder of its own."""
    with tempfile.TemporaryDirectory() as root:
        # Bytecode goes outside both installations, which may be read-only. It stays for the next call.
        shared = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(Path(root).with_name("biofs-bytecode"))}

        def timer(program: str | Path) -> Timer:
            folder = tempfile.mkdtemp(dir=root)

            def timed(*arguments: object, is_first: bool = False) -> float:
                environment = os.environ | shared | {"BIOFS_CACHE": folder}
                environment |= {"NUMBA_CACHE_DIR": tempfile.mkdtemp(dir=root)} if is_first else {}
                command, started = [Path(program).absolute(), *map(str, arguments)], time.perf_counter()
                done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
                if done.returncode:
                    raise SystemExit(done.stderr)
                return time.perf_counter() - started

            return timed

        yield [timer(OURS), timer(other)]


def _side_by_side(timers: list[Timer], arguments: list[object], repeats: int, is_first: bool = False) -> Seconds:
    for timed in timers:  # to compile what this job needs, and to have its files in memory
        timed(*arguments)
    turns = [[timed(*arguments, is_first=is_first) for timed in timers] for _ in range(repeats)]
    return Seconds(*map(median, zip(*turns, strict=True)))


def _run(name: str) -> list[object]:
    return ["run", set_file(name), "--outcome", "label", "--out", "run", "--overwrite"]


def runs(other: str | Path, names: tuple[str, ...] = NAMES, repeats: int = REPEATS) -> dict[str, Seconds]:
    """`biofs run` with its defaults and its report, on each benchmark set as it is stored."""
    with _timers(other) as timers:
        return {name: _side_by_side(timers, _run(name), repeats) for name in names}


def first_run(other: str | Path, name: str = SMALL, repeats: int = 1) -> Seconds:
    """`biofs run` with no kernel compiled yet."""
    with _timers(other) as timers:
        return _side_by_side(timers, _run(name), repeats, is_first=True)


def predict(other: str | Path, name: str = SMALL, repeats: int = REPEATS) -> Seconds:
    """`biofs predict`, each release with its own panel."""
    with _timers(other) as timers:
        for timed in timers:
            timed(*_run(name))
        return _side_by_side(timers, ["predict", "run", set_file(name), "--out", "scores.csv", "--overwrite"], repeats)


def info(other: str | Path, name: str = SMALL, repeats: int = REPEATS) -> Seconds:
    """`biofs info`."""
    with _timers(other) as timers:
        return _side_by_side(timers, ["info", set_file(name)], repeats)


def mean(every: dict[str, Seconds]) -> Seconds:
    """The geometric mean of each release's seconds."""
    return Seconds(*map(geometric_mean, zip(*every.values(), strict=True)))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        raise SystemExit(__doc__)
    rows = {f"`biofs run`, {name}": seconds for name, seconds in runs(sys.argv[1]).items()}
    rows["`biofs run`, geometric mean"] = mean(rows)
    for title, measure in (("The very first run", first_run), ("`biofs predict`", predict), ("`biofs info`", info)):
        rows[title] = measure(sys.argv[1])
    print("| Work | This release | The other | Faster by |\n|---|---|---|---|")
    for title, seconds in rows.items():
        print(f"| {title} | {seconds.ours:.2f} s | {seconds.theirs:.2f} s | {seconds.speedup:.2f}x |")
