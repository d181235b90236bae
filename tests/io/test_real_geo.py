"""Real GEO files against the answers of GEOquery and read.table."""

import re
from pathlib import Path

import geo_server
import numpy as np
import pandas as pd
import pytest

from biofs.base.errors import InputError
from biofs.io import ChoiceNeeded, label_from, read
from biofs.io.geo.soft import read_platform

FIELDS = {"title", "source", "source (ch2)", "description", "organism", "platform"}


@pytest.fixture(scope="module")
def geo(shared_data):
    return shared_data / "geo"


def matrix(geo, accession, **options):
    return read(geo / f"{accession}_series_matrix.txt.gz", **options)


def test_every_file_agrees_with_r(geo):
    expected = pd.read_csv(geo / "expected.tsv", sep="\t", dtype=str, keep_default_na=False)
    assert len(expected) == 20
    for row in expected.itertuples():
        if row.kind == "platform":
            symbols = read_platform(geo / row.file)
            assert (len(symbols), next(iter(symbols))) == (int(row.n_features), row.first_feature)
            continue
        series = row.file.split("_")[0]
        sheet = geo / f"{series}_series_matrix.txt.gz" if row.kind == "counts" else None
        adata = read(geo / row.file, samples=sheet)
        assert adata.shape == (int(row.n_samples), int(row.n_features)), row.file
        assert adata.X.dtype == np.float32
        assert adata.obs_names[0] == row.first_sample
        assert np.isnan(adata.X).sum() == int(row.nan_count)
        # float32 keeps seven digits of each value.
        assert np.nansum(adata.X, dtype=float) == pytest.approx(float(row.sum_finite), rel=1e-8), row.file
        if adata.n_vars:
            assert adata.var_names[0] == row.first_feature
            np.testing.assert_equal(adata.X[0, 0], np.float32(row.first_value.replace("NA", "nan")))
        if row.kind == "counts":
            mapping = pd.read_csv(geo / f"{series}_mapping.tsv", sep="\t")
            assert list(adata.obs_names) == list(mapping.gsm)
            assert list(adata.obs.get("column", adata.obs_names)) == list(mapping.column)
            assert list(adata.obs.title) == list(mapping.title)
            assert list(np.nansum(adata.X, axis=1, dtype=float)) == list(mapping.column_sum)
            continue
        assert set(adata.obs.platform) == set(row.platform.split("|"))
        if row.characteristics_keys:
            keys = row.characteristics_keys.replace(":ch1", "").replace(":ch2", " (ch2)").replace("e.s", "e s")
            ours = {name for name in adata.obs if not name.endswith(" (text)")} - FIELDS
            assert ours == set(keys.split("|")), row.file


def test_ragged_characteristics_go_by_key(geo, caplog):
    obs = matrix(geo, "GSE157103").obs
    assert np.isnan(obs.loc["GSM4753104", "lactate (mmol/l)"])
    assert obs["sofa"].dtype == obs["age (years)"].dtype == obs["ferritin (ng/ml)"].dtype == float
    assert obs.loc["GSM4753026", "age (years) (text)"] == ":"
    assert ">89" in set(obs["age (years) (text)"])
    assert "is empty" in caplog.text
    assert "GSE157103_genes.tpm.tsv.gz" in caplog.text


def test_class_in_the_titles(geo):
    adata = matrix(geo, "GSE4107")
    label_from(adata, "title", "patient|control")
    assert sorted(adata.obs.label.value_counts()) == [10, 12]
    assert set(adata.obs.Gender) == {"M", "F"}


def test_ids_stay_text(geo):
    adata = matrix(geo, "GSE68951")
    assert adata.obs["patient id"].nunique() == 27
    assert sum("*" in name for name in adata.var_names) == 186
    assert {"001", "1"} <= set(read(geo / "GDS507.soft.gz").obs.individual)


def test_family_annotation(geo):
    assert set(read(geo / "GSE3434_family.soft.gz").obs["characteristic 1"]) == {"BALB/C"}
    assert read(geo / "GSE29006_family.soft.gz").obs.packyears.isna().sum() == 2
    # 35 samples give the key twice, four of them with the same value.
    assert read(geo / "GSE235534_family.soft.gz").obs.treatment.str.contains("; ").sum() == 31
    pd.testing.assert_frame_equal(read(geo / "GSE159035_family.soft.gz").obs, matrix(geo, "GSE159035").obs)


@pytest.mark.parametrize(
    ("series", "platform", "several", "none"),
    [
        ("GSE46806-GPL96_series_matrix.txt.gz", "GPL96.txt.gz", 862, 1288),
        ("GDS507.soft.gz", "GPL97.annot.gz", 754, 9466),
    ],
)
def test_symbols_from_a_file_and_by_accession(geo, series, platform, several, none):
    symbols = read(geo / series, platform=geo / platform).var.symbol
    assert (symbols.str.contains(" /// ").sum(), (symbols == "").sum()) == (several, none)
    with geo_server.serving() as server:
        server.add(geo / series)
        server.add(geo / platform)
        pd.testing.assert_series_equal(read(series.split(".")[0].split("-")[0]).var.symbol, symbols)


def test_another_studys_platform_is_refused(geo):
    with pytest.raises(InputError, match="no gene symbols"):
        matrix(geo, "GSE46806-GPL96", platform=geo / "GPL97.annot.gz")


def test_rnaseq_by_accession(geo):
    with geo_server.serving() as server:
        for path in [*geo.glob("GSE270705*.gz"), *geo.glob("GSE273464*.gz")]:
            server.add(path)
        assert read("GSE273464").shape == (2, 39376)
        with pytest.raises(ChoiceNeeded) as asked:
            read("GSE270705")
        adata = read("GSE270705", **{asked.value.option: asked.value.choices[0]})
    assert dict(zip(adata.obs.column, adata.obs.tissue, strict=True))["GROUP_AC7"] == "Prostate cancer"


def test_the_manuals_way_from_an_accession_to_markers(geo, tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "geo.md").read_text("utf-8")
    (code,) = re.findall(r"```py\n(.*?)```", page, re.DOTALL)
    with geo_server.serving() as server:
        server.add(geo / "GSE4107_series_matrix.txt.gz")
        exec(code, names := {})
    assert {"209189_at", "201289_at"} <= set(names["markers"].index)
