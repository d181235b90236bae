"""Whether a table's samples are its rows or its columns."""

from collections.abc import Callable, Iterator, Sequence
from typing import Literal, TypeAlias, get_args

from biofs.io import names

Orientation: TypeAlias = Literal["samples-in-rows", "samples-in-columns"]
ORIENTATIONS: tuple[Orientation, ...] = get_args(Orientation)


def tell_orientation(
    header: Sequence[str],
    row_names: Sequence[Sequence[str]],
    *,
    annotation: Sequence[str],
    in_sheet: Callable[[Sequence[str]], int],
    has_text_rows: bool,
) -> Orientation | None:
    """The first clue that points one way only, or `None` if the names cannot tell.

    `row_names` are the columns that might name the rows, the first column first. The shape is no clue: a panel of
    40 metabolites on 2,000 people is as real as 2,000 genes on 40.
    """
    for rows, columns in _clues(header, row_names, annotation, in_sheet, has_text_rows):
        if rows != columns:
            return "samples-in-rows" if rows else "samples-in-columns"
    return None


def _clues(
    header: Sequence[str],
    row_names: Sequence[Sequence[str]],
    annotation: Sequence[str],
    in_sheet: Callable[[Sequence[str]], int],
    has_text_rows: bool,
) -> Iterator[tuple[bool, bool]]:
    """Pairs of (speaks for rows, speaks for columns), the surest first."""
    corner, across, down = header[0], header[1:], row_names[0]
    yield bool(names.positions(across, annotation)), bool(names.positions(down, annotation))
    # Row numbers meet numeric sample ids by chance, so the match must be most of its side.
    yield (
        any(2 * in_sheet(column) > len(column) for column in row_names),
        2 * in_sheet(across) > len(across),
    )
    yield names.look_like_features(across), any(map(names.look_like_features, row_names))
    yield names.look_like_samples(down), names.look_like_samples(across)
    yield (
        any(names.says(names.OF_SAMPLES, name) for name in across),
        any(names.says(names.OF_SAMPLES, name) for name in down),
    )
    yield False, has_text_rows
    yield max(map(in_sheet, row_names)) > 1, in_sheet(across) > 1
    yield False, any(names.says(names.OF_FEATURES, name) for name in across[:12])
    yield names.says(names.OF_SAMPLES, corner), names.says(names.FEATURE_ID, corner)
    yield bool(names.positions([corner], annotation)), False
