"""The table between two marker lines, as series matrices and SOFT files have it."""

from collections.abc import Iterator

from biofs.base.errors import InputError
from biofs.io import limits
from biofs.io.records import Record, Table, split
from biofs.io.streams import Line


def marker(text: str) -> str:
    """`begin` or `end` for a line such as `!sample_table_begin`, otherwise the empty text."""
    word = text[:60].strip('\t\r\n" ').lower()
    return word.rpartition("_")[2] if word.startswith("!") and word.endswith(("_table_begin", "_table_end")) else ""


def cut_off(source: str) -> InputError:
    return InputError(f"{source} is cut off: its table does not reach the end marker. Download it again.")


def marked_table(lines: Iterator[Line], source: str) -> Table:
    """The table that starts at the next line. Its records end at the end marker, which must be there."""

    def records() -> Iterator[Record]:
        for count, (number, text) in enumerate(lines):
            if count > limits.LINES:
                limits.enforce(count, limits.LINES, "lines in a table", source)
            if "!" in text[:2] and marker(text) == "end":
                return
            if not text.endswith("\n"):
                break
            if text.lstrip():
                yield number, text
        raise cut_off(source)

    rows = records()
    header = [name.strip() for name in split(str(next(rows, (0, ""))[1]), "\t")]
    while len(header) > 1 and not header[-1]:
        header.pop()
    return Table(source, header, rows)
