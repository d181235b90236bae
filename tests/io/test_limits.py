import gzip
import subprocess
import sys

import openpyxl
import pytest

from biofs.base.errors import InputError
from biofs.io import limits, read


@pytest.mark.parametrize("filler", [b"\0", b"\n", b"g,1,2\n"])
def test_a_gzip_without_end(filler, tmp_path):
    member = gzip.compress(filler * (2**22 // len(filler)))
    (tmp_path / "a.gz").write_bytes(gzip.compress(b"gene,S1,S2\n") + member * 40)
    with pytest.raises(InputError, match="expands to more than 500 times"):
        read(tmp_path / "a.gz")


@pytest.mark.parametrize("limit", ["VALUES", "LINES", "LINE_LENGTH", "BYTES", "WORDS"])
def test_each_limit(limit, tmp_path, monkeypatch):
    (tmp_path / "a.csv").write_text("gene,S1,S2,S3\n" + "".join(f"g{number},1,.,2\n" for number in range(20)))
    assert read(tmp_path / "a.csv").shape == (2, 20)
    monkeypatch.setattr(limits, limit, 10)
    with pytest.raises(InputError, match=r"more than 10 .*the limit"):
        read(tmp_path / "a.csv")


def test_a_far_away_cell(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = "x"
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match="cells in a worksheet"):
        read(tmp_path / "a.xlsx")


def test_a_methylation_array_is_within_the_limits():
    assert limits.VALUES > 900_000 * 1_000
    assert limits.LINES > 900_000
    assert limits.LINE_LENGTH > 900_000 * 25
    assert limits.BYTES > 900_000 * 1_000 * 25


def test_import_is_light():
    heavy = {"GEOparse", "rdata", "python_calamine", "biofs.io.geo.download"}
    code = f"import sys, biofs.io; sys.exit(bool({heavy} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
