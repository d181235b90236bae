"""GEO's formats when they are awkward or broken, and downloads from a loopback server."""

import gzip
import io
import os
import tarfile
from pathlib import Path

import geo_server
import numpy as np
import pytest

from biofs.base.errors import InputError
from biofs.base.progress import listening
from biofs.io import ChoiceNeeded, read
from biofs.io.geo import download
from biofs.io.geo.archive import stub
from biofs.io.symbols import tidy_symbols

VALUES = np.array([[1.5, 2, 3], [4, np.nan, 6], [7, 8, np.nan]], np.float32)
PROBES = ["007", "NA", "1.10"]
DISEASE = {"disease": ["a", "b", "a"]}
MATRIX = geo_server.series_matrix(VALUES, DISEASE, probes=PROBES)
NAME = "GSE1_series_matrix.txt.gz"
PLATFORM = "!platform_table_begin\nID\tSymbol\n007\tA///B\nna\tC\n7\tWRONG\n!platform_table_end\n"


def sample(number, rows, platform="GPL1"):
    return (
        f"^SAMPLE = GSM{number}\n!Sample_characteristics_ch1 = bmi:2{number}\n!Sample_platform_id = {platform}\n"
        f"!Sample_data_row_count = {len(rows)}\n!sample_table_begin\nID_REF\tVALUE\tCALL\n"
        + "".join(f"{probe}\t{value}\tP\n" for probe, value in rows.items())
        + "!sample_table_end\n"
    )


FAMILY = (
    "^SERIES = GSE1\n!Series_sample_id = GSM1\n!Series_sample_id = GSM2\n^PLATFORM = GPL1\n"
    + PLATFORM
    + sample(1, {"007": 1, "NA": 2})
    + sample(2, {"1.10": 3, "NA": "null", "007": 5})
)


def rnaseq(*supplements, titles=("lung A1", "lung A2", "lung B1")):
    return geo_server.series_matrix(np.empty((3, 0)), DISEASE, titles=titles, supplements=supplements)


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(download, "WAITS", (0, 0))
    with geo_server.serving(monkeypatch) as running:
        running.add(NAME, MATRIX)
        yield running


@pytest.fixture
def local(tmp_path, server):
    def load(text, **options):
        (tmp_path / "file.txt").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read(tmp_path / "file.txt", **options)

    yield load
    assert not server.requests


def cached():
    files = Path(os.environ["BIOFS_CACHE"]).rglob("*")
    return sorted(path.name for path in files if path.is_file() and path.suffix != ".sha256")


@pytest.mark.parametrize(
    "text",
    [
        MATRIX,
        MATRIX.replace("sample 2", "sample\r2").replace("made-up", "made\rup"),
        MATRIX.replace("sample 2", 'the 5" one'),
        MATRIX.replace("\n", "\r\n"),
        MATRIX.replace("\n", " \n"),
        MATRIX.replace('"', ""),
        MATRIX.replace("\t\t", "\tnull\t").rstrip(),
        MATRIX.encode().replace(b"made-up", b"5 \xb5g"),
    ],
    ids=["clean", "carriage return", "quote", "CRLF", "spaces", "unquoted", "null", "Latin-1"],
)
def test_awkward_matrices(text, local):
    adata = local(text)
    np.testing.assert_array_equal(adata.X, VALUES)
    assert list(adata.var_names) == PROBES
    assert adata.obs.disease.to_dict() == {"GSM1": "a", "GSM2": "b", "GSM3": "a"}


def test_columns_meet_samples_by_accession(local):
    np.testing.assert_array_equal(
        local(MATRIX.replace('F"\t"GSM1"\t"GSM2"', 'F"\t"GSM2"\t"GSM1"')).X, VALUES[[1, 0, 2]]
    )


def test_a_sample_that_lacks_a_characteristic(local):
    ragged = '!Sample_characteristics_ch1\t"age: 50"\t"Title: Dr"\t"Age:61"\n!Sample_platform_id'
    obs = local(MATRIX.replace("!Sample_platform_id", ragged)).obs
    np.testing.assert_array_equal(obs.age, [50, np.nan, 61])
    assert (obs.title["GSM2"], obs["Title (characteristic)"]["GSM2"]) == ("sample 2", "Dr")


@pytest.mark.parametrize("text", [MATRIX, FAMILY], ids=["matrix", "family"])
def test_no_cut_goes_unnoticed(text, local):
    for length in range(0, len(text) - 1, 3):
        with pytest.raises(InputError):
            local(text[:length])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (MATRIX[:-35], "cut off"),
        (MATRIX.replace('"NA"\t2.0\t\t8.0\n', ""), "2 rows but declares 3"),
        (MATRIX.replace("8.0", "eight"), r"'eight' where a number belongs: row 12 \('NA'\), column 4 \('GSM3'\)"),
        (MATRIX.replace('\t"disease: b"', ""), "2 cells for 3 samples"),
        (MATRIX.replace('F"\t"GSM1"', 'F"\t"GSM9"'), "one column for each sample"),
        (MATRIX + MATRIX, "more than one table"),
        (FAMILY[: FAMILY.index("^SAMPLE = GSM2")], "lacks the samples 'GSM2'"),
        ("^PLATFORM = GPL1\n" + PLATFORM, "--platform"),
    ],
    ids=lambda value: value if len(value) < 30 else "",
)
def test_broken_files(text, cause, local):
    with pytest.raises(InputError, match=cause):
        local(text)


def test_family_is_assembled_by_id(local):
    adata = local(FAMILY)
    np.testing.assert_array_equal(adata.X, [[1, 2, np.nan], [5, np.nan, 3]])
    assert adata.var.symbol.to_dict() == {"007": "A /// B", "NA": "C", "1.10": ""}
    assert list(adata.obs.bmi) == [21, 22]


def test_family_on_two_platforms(local):
    text = FAMILY + sample(3, {"x": 9}, "GPL2")
    with pytest.raises(ChoiceNeeded, match="'GPL1', 'GPL2'"):
        local(text)
    assert local(text, platform="gpl2").to_df().to_dict() == {"x": {"GSM3": 9}}
    assert [set(local(text, platform=each).var["platform"]) for each in ("GPL1", "GPL2")] == [{"GPL1"}, {"GPL2"}]


def test_gene_assignment():
    assert tidy_symbols("NM_1 // A // one; two // 1p // 1 /// NM_2 // A // x /// NM_3 // B // y") == "A /// B"
    assert tidy_symbols("---") == ""


def test_stubs():
    assert list(map(stub, ["GSE14520", "GSE1000", "GSE781", "GPL96"])) == ["GSE14nnn", "GSE1nnn", "GSEnnn", "GPLnnn"]


@pytest.mark.parametrize("platform", ["GPL1.annot.gz", "GPL1.txt"])
def test_download_then_offline(server, platform):
    server.add(platform, "^PLATFORM = GPL1\n" + PLATFORM)
    reports = []
    with listening(lambda *report: reports.append(report)):
        online = read(" gse1")
    size = len(server.files[geo_server.address(NAME)])
    assert (f"Downloading {NAME}", size, size) in reports
    next(Path(os.environ["BIOFS_CACHE"]).rglob(platform)).write_text("damaged")
    read("GSE1")
    server.stop()
    for adata in online, read("GSE1"):
        np.testing.assert_array_equal(adata.X, VALUES)
        assert list(adata.var.symbol) == ["A /// B", "C", ""]


def test_values_come_even_when_symbols_do_not(server, caplog):
    server.fail("acc.cgi", body=geo_server.CAPTCHA)
    assert read("GSE1").shape == (3, 3)
    assert "CAPTCHA" in caplog.text
    assert cached() == [NAME, "index.html"]


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"body": geo_server.CAPTCHA}, "wants a browser"),
        ({"body": b"<html>GSE1 is currently private</html>"}, "still private"),
        ({"body": b"<html>Welcome to the hotel</html>"}, "web page without the data"),
        ({"status": 404}, "private, withdrawn, mistyped"),
        ({"status": 403}, "answered 403"),
        ({"status": 503}, "answered 503"),
        ({"cut": True}, "transfer .* was cut off"),
        ({"stall": True}, "did not answer"),
        ({"status": 302, "headers": {"Location": "/geo/loop/_series_matrix/matrix/"}}, "redirects"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.parametrize(("part", "kept"), [("/matrix/", []), ("_series_matrix", ["index.html"])])
def test_failures_leave_no_bad_file(server, monkeypatch, fault, cause, part, kept):
    monkeypatch.setattr(download, "TIMEOUT", (5, 0.1 if "stall" in fault else 5))
    server.fail(part, **fault)
    with pytest.raises(InputError, match=cause):
        read("GSE1")
    assert cached() == kept
    server.faults.clear()
    monkeypatch.setattr(download, "TIMEOUT", (5, 5))
    assert read("GSE1").shape == (3, 3)


@pytest.mark.parametrize(
    "body", [gzip.compress(MATRIX.encode())[:-20], gzip.compress(MATRIX[:-40].encode()), b"Busy", b""], ids=range(4)
)
def test_bad_content_in_a_complete_transfer(server, body):
    server.fail("_series_matrix", body=body)
    with pytest.raises(InputError, match=r"cut off|did not give"):
        read("GSE1")
    assert cached() == ["index.html"]


@pytest.mark.parametrize("damage", [lambda _: b"", lambda whole: whole[:-7], lambda whole: whole.replace(b"1", b"2")])
@pytest.mark.parametrize("name", ["index.html", NAME, "GSE1_counts.csv"])
def test_a_file_damaged_in_the_cache_is_fetched_again(server, name, damage):
    server.add(NAME, gzip.compress(rnaseq("GSE1_counts.csv").encode(), 0))
    server.add("GSE1_counts.csv", "gene,A1,A2,B1\ng1,1,2,3\ng2,4,5,6\ng3,7,8,9\n")
    before = read("GSE1", supplement="GSE1_counts.csv").to_df()
    (file,) = Path(os.environ["BIOFS_CACHE"]).rglob(name)
    file.write_bytes(damage(file.read_bytes()))
    server.requests.clear()
    assert read("GSE1", supplement="GSE1_counts.csv").to_df().equals(before)
    assert len(server.requests) == 1


def test_a_folder_without_a_matrix_is_asked_for_again(server):
    server.fail("/matrix/", body=geo_server.index("/geo/series/GSEnnn/GSE1/matrix/", []), times=1)
    with pytest.raises(InputError, match="no series matrix"):
        read("GSE1")
    assert read("GSE1").shape == (3, 3)


def test_a_platform_without_a_table_is_not_called_cut_off(server, caplog):
    server.add("GPL1.txt", "^PLATFORM = GPL1\n")
    assert read("GSE1").shape == (3, 3)
    assert "GEO offers no table" in caplog.text
    assert sum("acc.cgi" in path for path in server.requests) == 1


def test_forbidden_counts_leave_the_supplements(server):
    server.add(NAME, rnaseq("GSE1_counts.csv"))
    server.fail("rnaseq_counts", status=403)
    with pytest.raises(ChoiceNeeded, match="supplementary"):
        read("GSE1")


def test_a_supplement_whose_folder_is_absent(server):
    server.add(NAME, rnaseq("GSE1_counts.csv"))
    with pytest.raises(InputError, match=r"answered 403.*does not exist"):
        read("GSE1", supplement="GSE1_counts.csv")


def test_a_supplement_with_an_escaped_name(server):
    server.add(NAME, rnaseq("GSE1_T+N counts.csv"))
    server.add("GSE1_T+N counts.csv", "gene,A1,A2,B1\ng1,1,2,3\ng2,4,5,6\n")
    assert read("GSE1", supplement="GSE1_T+N counts.csv").shape == (3, 2)


def test_the_archive_of_samples_joins_by_accession(server):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as archive:
        for number in (3, 1, 2):
            entry = tarfile.TarInfo(f"GSM{number}_tube.counts.txt.gz")
            entry.size = len(content := gzip.compress(f"g1\t{number}\ng2\t0\ng3\t7\n".encode()))
            archive.addfile(entry, io.BytesIO(content))
    server.add(NAME, rnaseq("GSE1_RAW.tar"))
    server.add("GSE1_RAW.tar", packed.getvalue())
    server.fail("RAW", cut=True, times=1)
    adata = read("GSE1", supplement="GSE1_RAW.tar")
    assert adata.to_df()["g1"].to_dict() == {"GSM1": 1, "GSM2": 2, "GSM3": 3}
    assert "title" in adata.obs


def test_ncbi_gets_at_most_three_requests_a_second(server, monkeypatch):
    waits = []
    monkeypatch.setattr(download.time, "sleep", waits.append)
    for root in "FILES", "PAGES":
        monkeypatch.setattr(download, root, server.url)
    monkeypatch.setenv("BIOFS_GEO_URL", "")
    read("GSE1")
    assert sum(wait >= 1 / 3 for wait in waits) == len(server.requests) == 4


def test_no_network(server):
    server.stop()
    with pytest.raises(InputError, match=r"Cannot reach 127\.0\.0\.1"):
        read("GSE1")
    assert cached() == []


def test_no_request_leaves_the_chosen_server(server):
    with geo_server.serving() as other:
        pointer = {"Location": other.url}
        os.environ["BIOFS_GEO_URL"] = server.url
        server.fail("matrix", status=302, headers=pointer)
        with pytest.raises(InputError, match="another server"):
            read("GSE1")
        assert not other.requests


def test_passing_failures_are_retried(server, monkeypatch):
    waits = []
    monkeypatch.setattr(download.time, "sleep", waits.append)
    server.fail("_series_matrix", status=429, headers={"Retry-After": 7}, times=1)
    server.fail("_series_matrix", cut=True, times=1)
    assert read("GSE1").shape == (3, 3)
    assert 7 in waits


def test_cancelling_keeps_nothing(server):
    def cancel(*_):
        raise KeyboardInterrupt

    with listening(cancel), pytest.raises(KeyboardInterrupt):
        read("GSE1")
    assert cached() == []


def test_several_platforms(server):
    for platform, count in ("GPL1", 1), ("GPL2", 2):
        text = geo_server.series_matrix(VALUES[:, :count], DISEASE, platform=platform)
        server.add(f"GSE2000-{platform}_series_matrix.txt.gz", text)
    with pytest.raises(ChoiceNeeded) as asked:
        read("GSE2000")
    assert (asked.value.option, asked.value.choices) == ("platform", ["GPL1", "GPL2"])
    assert read("GSE2000", platform="GPL2").shape == (3, 2)
    with pytest.raises(InputError, match="no platform"):
        read("GSE1", platform="GPL2")


def test_ncbi_counts_that_lack_a_sample(server, caplog):
    server.add(NAME, rnaseq())
    server.add("GSE1_raw_counts_GRCh38.p13_NCBI.tsv.gz", "GeneID\tGSM3\tGSM1\n7157\t30\t10\n2\t3\t1\n")
    server.add("Human.GRCh38.p13.annot.tsv.gz", "GeneID\tSymbol\tLength\n2\tA2M\t5\n7157\tTP53\t9\n")
    adata = read("GSE1")
    assert adata.to_df()["7157"].to_dict() == {"GSM1": 10, "GSM3": 30}
    assert list(adata.var.symbol) == ["TP53", "A2M"]
    assert "'GSM2'" in caplog.text


def test_supplement_is_chosen_and_joined_by_title(server):
    server.add(NAME, rnaseq("GSE1_RAW.tar", "GSE1_counts.csv.gz"))
    server.add("GSE1_counts.csv.gz", "gene,B1,A2,A1,score\ng1,3,2,1,9\ng2,6,5,4,9\n")
    with pytest.raises(ChoiceNeeded) as asked:
        read("GSE1")
    assert (asked.value.option, asked.value.choices) == ("supplement", ["GSE1_RAW.tar", "GSE1_counts.csv.gz"])
    assert read("GSE1", supplement="GSE1_counts.csv.gz").to_df().g1.to_dict() == {"GSM1": 1, "GSM2": 2, "GSM3": 3}


@pytest.mark.parametrize("columns", ["x,y,z", "1,2,3", "A1,A2,C1", "A1_a,A1_b,B1", "lung,A2,B1"])
def test_an_uncertain_match_is_refused(server, columns):
    server.add(NAME, rnaseq("GSE1_counts.csv"))
    server.add("GSE1_counts.csv", f"gene,{columns}\ng1,3,2,1\ng2,6,5,4\n")
    with pytest.raises(InputError, match="with certainty"):
        read("GSE1", supplement="GSE1_counts.csv")
