"""Writes that either happen whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

import platformdirs

from biofs.base.errors import InputError

PathLike: TypeAlias = str | os.PathLike[str]

_drafts: set[str] = set()


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path of the same name, which replaces `path` when the block succeeds."""
    target = Path(path)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".biofs-") as folder:
            _drafts.add(folder)
            try:
                yield Path(folder, target.name)
                Path(folder, target.name).replace(target)
            finally:
                _drafts.discard(folder)
    except OSError as error:
        raise InputError(f"Cannot write {target}: {error.strerror or error}.") from error


def is_writable(path: Path) -> bool:
    """Whether a file could be made here, with any folders that it lacks."""
    parent = next(each for each in path.absolute().parents if each.exists())
    try:
        with tempfile.TemporaryFile(dir=parent):
            return not path.is_dir()
    except OSError:
        return False


def discard_drafts() -> None:
    """Remove every unfinished write, for a process that is about to exit without unwinding."""
    for folder in list(_drafts):
        shutil.rmtree(folder, ignore_errors=True)


def cache_folder() -> Path:
    """Where downloads and the folds of unfinished jobs are kept."""
    return Path(os.environ.get("BIOFS_CACHE") or platformdirs.user_cache_dir("biofs")).expanduser()
