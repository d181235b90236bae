"""A series from any of GEO's files."""

from pathlib import Path

from biofs.io.choice import choose
from biofs.io.geo.matrix import read_matrix
from biofs.io.geo.series import Series
from biofs.io.geo.soft import read_soft
from biofs.io.streams import format_of


def read_series(path: Path, platform: str | None, *, values: bool = True) -> Series:
    """Read a series matrix, a family or a DataSet. `values=False` is for when only the annotation is needed."""
    soft = format_of(path) == "soft"
    series = read_soft(path, platform, values=values) if soft else read_matrix(path, values=values)
    if platform:
        choose(platform, series.distinct("platform_id"), option="platform", what="platform", owner=path.name)
    return series
