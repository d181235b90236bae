"""A file's content as bytes or lines: unpacked, within the limits, and known by what it holds."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from math import inf
from pathlib import Path
from typing import Any, BinaryIO, Literal, TypeAlias

from biofs.base.errors import InputError
from biofs.io import limits

Line: TypeAlias = tuple[int, str]  # its number, from 1, and its text with the line ending
Format: TypeAlias = Literal[
    "h5ad", "biom", "parquet", "archive", "workbook", "rds", "rda", "web page", "series matrix", "soft", "table"
]

GZIP = b"\x1f\x8b"
_UNPACKERS: dict[bytes, Callable[[BinaryIO], Any]] = {GZIP: gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
_SIGNATURES: dict[Format, bytes] = {
    "h5ad": rb"\x89HDF|MuData \(format",
    "workbook": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "parquet": rb"PAR1",
    "archive": rb"(?s).{257}ustar(\0| +\0)",
    "biom": rb'(?s)\s*\{.*"(format_url|matrix_type|rows)"',
    "rda": rb"RD[XAB][23]\r?\n",
    "rds": rb"X\n\0\0\0|A\r?\n[23]\r?\n",
    "web page": rb"(?is)\s*(<\?xml.*?)?<((!doctype|html|head|body|script)\b|!--)",
    "soft": rb"(?i)\s*\^(DATABASE|SERIES|PLATFORM|SAMPLE|DATASET|Annotation)\b",
    "series matrix": rb'(?is)\s*"?!(series|sample)_',
}
_CHUNK = 2**20
_BLOCK = 2**23
_AHEAD = 2**24  # bytes from which the encoding is told
_TRIAL = 2**19  # packed bytes over which the expansion is judged


@dataclass(frozen=True)
class Member:
    """A file in an archive."""

    name: str
    content: bytes

    def open(self, mode: Literal["rb"]) -> BinaryIO:
        return io.BytesIO(self.content)


File: TypeAlias = Path | Member


class _Unpacked(io.RawIOBase):
    """The content of a compressed file, which refuses to grow past the limits."""

    def __init__(self, packed: BinaryIO, unpack: Callable[[BinaryIO], Any], name: str) -> None:
        self.trial = min(packed.seek(0, io.SEEK_END), _TRIAL)
        packed.seek(0)
        self.packed, self.content, self.name = packed, unpack(packed), name
        self.produced = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            count = int(self.content.readinto(buffer))
        except EOFError:
            raise InputError(f"{self.name} is cut off. Download or copy it again.") from None
        except (OSError, zlib.error, lzma.LZMAError) as error:
            raise InputError(f"{self.name} is damaged ({error}). Download or copy it again.") from None
        self.produced += count
        limits.enforce_expansion(self.produced, max(self.packed.tell(), self.trial), self.name)
        return count


@contextmanager
def open_bytes(path: File, *, trial: bool = True) -> Iterator[BinaryIO]:
    """Open a file, unpacking it if it is compressed."""
    with path.open("rb") as file:
        start, size = file.read(8), file.seek(0, io.SEEK_END)
        file.seek(0)
        unpack = next((opener for magic, opener in _UNPACKERS.items() if start.startswith(magic)), None)
        if unpack is None:
            limits.enforce(size, limits.BYTES, "bytes", path.name)
            yield file
            return
        # Unpacking is far quicker than parsing, so a trial finds an endless file at once.
        content = _Unpacked(file, unpack, path.name)
        while trial and file.tell() < _TRIAL and content.read(_CHUNK):
            pass
        yield io.BufferedReader(_Unpacked(file, unpack, path.name), 2**16)


class Lines(Iterator[Line]):
    """The lines of a text, one at a time or many at once."""

    def __init__(self, text: io.TextIOBase, name: str) -> None:
        self._text, self._name, self._count = text, name, 0
        self._each = self._walk()

    def __iter__(self) -> Iterator[Line]:
        return self._each

    def __next__(self) -> Line:
        return next(self._each)

    def _walk(self) -> Iterator[Line]:
        while line := self._text.readline(limits.LINE_LENGTH + 1):
            self._count += 1
            if len(line) > limits.LINE_LENGTH or "\0" in line:
                self._refuse(line, self._count)
            yield self._count, line

    def block(self) -> Line:
        """Many whole lines, with the number of the first. At the end the text is empty."""
        first, text = self._count + 1, self._text.read(min(_BLOCK, limits.LINE_LENGTH))
        text += self._text.readline(limits.LINE_LENGTH + 1)
        self._count += text.count("\n")
        if len(last := text[text.rfind("\n", 0, -1) + 1 :]) > limits.LINE_LENGTH or "\0" in text:
            self._refuse(last, first + text.count("\n", 0, text.find("\0")))
        return first, text

    def _refuse(self, line: str, number: int) -> None:
        limits.enforce(len(line), limits.LINE_LENGTH, "characters in one line", self._name)
        raise InputError(f"{self._name} is damaged, or in no format that biofs reads: line {number:,} is not text.")


@contextmanager
def open_lines(path: File, *, geo: bool = False) -> Iterator[Lines]:
    """Open a text file as numbered lines.

    GEO's own files end lines with a line feed alone, and a stray byte in a protocol is no reason to refuse them.
    """
    with open_bytes(path) as stream:
        if geo:
            yield Lines(io.TextIOWrapper(stream, "utf-8-sig", "replace", newline="\n"), path.name)
            return
        ahead = io.BufferedReader(stream, _AHEAD)  # type: ignore[type-var]
        try:
            yield Lines(io.TextIOWrapper(ahead, _encoding(ahead.peek())), path.name)
        except UnicodeError:
            raise InputError(
                f"{path.name} is not text in one of UTF-8, UTF-16 and Windows-1252. Save it as 'CSV UTF-8' or as "
                ".xlsx. biofs also reads .h5ad, .rds, .rda and GEO's files."
            ) from None


def _encoding(start: bytes) -> str:
    from charset_normalizer import from_bytes

    if len(start) == _AHEAD:  # end on a whole character
        start = start[: (start.rfind(b"\n") + 1) // 2 * 2]
    # Tables are no prose, so the library is to take the first encoding that fits, and not the most natural.
    found = from_bytes(start, steps=1, chunk_size=1, threshold=inf, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    return "utf-8-sig" if found is None or found.encoding == "utf_8" else found.encoding


def whole_content(path: File) -> bytes:
    """For a format that must be held in memory to be read."""
    content = io.BytesIO()
    with open_bytes(path) as stream:
        while chunk := stream.read(2**24):
            content.write(chunk)
            limits.enforce(content.tell(), limits.WORKBOOK_BYTES, "bytes", path.name)
    return content.getvalue()


def last_bytes(path: Path) -> bytes:
    """The end of the content. Getting there proves that a compressed file is whole."""
    tail = b""
    with open_bytes(path) as stream:
        while chunk := stream.read(_CHUNK):
            tail = (tail + chunk)[-4096:]
    return tail


def format_of(path: File) -> Format:
    """Tell the format from the content, since suffixes lie."""
    with open_bytes(path, trial=False) as stream:
        start = stream.read(4096).removeprefix(b"\xef\xbb\xbf")
        kind: Format = next((name for name, signature in _SIGNATURES.items() if re.match(signature, start)), "table")
        if stream.seekable() and kind == "workbook" and _is_plain_zip(stream):
            return "archive"
        return "biom" if stream.seekable() and kind == "h5ad" and _is_biom(stream) else kind


def _is_plain_zip(stream: BinaryIO) -> bool:
    """What cannot be opened is left to the reader of workbooks to explain; likewise below."""
    with suppress(zipfile.BadZipFile, ValueError, RuntimeError), zipfile.ZipFile(stream) as archive:
        return {"[Content_Types].xml", "content.xml"}.isdisjoint(archive.namelist())
    return False


def _is_biom(stream: BinaryIO) -> bool:
    import h5py

    with suppress(Exception), h5py.File(stream) as file:  # h5py raises many kinds
        return "observation/matrix" in file
    return False
