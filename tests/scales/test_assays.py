"""A scale for each kind of measurement, and what becomes of values that were not detected."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy import sparse, special

import biofs as bf
from biofs.cli.app import main

CASES = Path(__file__).parents[1] / "cases"
IS_CASE = np.arange(60) % 2 == 1


def study(X):
    obs = pd.DataFrame({"label": np.where(IS_CASE, "case", "control")}, [f"s{i}" for i in range(60)])
    return AnnData(X, obs, pd.DataFrame(index=[f"f{j}" for j in range(X.shape[1])]))


def logs(p=200, seed=0):
    """Log2 amounts around 0, of which the first three are markers."""
    rng = np.random.default_rng(seed)
    values = rng.normal(0, 2, p) + rng.normal(0, 0.8, (60, p))
    values[:, :3] = rng.normal(1, 0.8, (60, 3)) + 1.6 * IS_CASE[:, None]
    return values


def select(adata, outcome="label", n_markers=3, **options):
    bf.tl.select(adata, outcome, "anova", n_markers=n_markers, **options)
    return bf.get.run(adata)


def shares(values):
    return values / values.sum(axis=1, keepdims=True)


def case(folder, name):
    sheet = CASES / folder / "sheet.csv"
    return bf.read(CASES / folder / name, samples=sheet if sheet.exists() else None)


LAYOUTS = {
    "fractions": (lambda x: shares(2**x), "proportions", lambda x: np.log2(x / 1e-5 + 1)),
    "percentages": (lambda x: 100 * shares(2**x), "proportions", lambda x: np.log2(x / 1e-3 + 1)),
    "ng/ml": (lambda x: 0.02 * 2**x, "concentrations", lambda x: np.log2(2 * x / x.min(axis=0) + 1)),
    "mixed units": (lambda x: 2**x * np.tile([0.01, 300], 100), "concentrations", None),
    "betas": (lambda x: special.expit(x).clip(0.02, 0.98), "beta", lambda x: np.log2(x / (1 - x))),
    "cycles that end at 40": (lambda x: np.minimum(37 - x, 40), "ct", lambda x: 40 - x),
    "cycles with gaps": (lambda x: np.where(x > -2, 33 - x, np.nan), "ct", None),
    "whole intensities": (lambda x: np.round(2 ** (x + 22)), "log2", lambda x: np.log2(x + 1)),
    "log intensities with gaps": (lambda x: np.where(x > -2, 28 + x, np.nan), "none", None),
    "logged counts": (lambda x: np.log2(np.floor(2 ** (x + 1)) + 1), "none", lambda x: x),
    "rescaled from 0 to 1": (lambda x: (x - x.min(axis=0)) / np.ptp(x, axis=0), "none", lambda x: x),
}


@pytest.mark.parametrize(("layout", "name", "by_hand"), LAYOUTS.values(), ids=LAYOUTS)
def test_each_kind_of_measurement_gets_its_scale_and_a_panel_replays_it(layout, name, by_hand, tmp_path):
    adata = study(layout(logs()))
    run = select(adata, global_change=True)
    assert run.settings.transform == name and set(run.markers) == {"f0", "f1", "f2"}
    assert set(bf.get.markers(adata)["direction"]) == {"higher in case"}
    values = bf.get.values(adata)[0]
    if by_hand:
        np.testing.assert_allclose(values, by_hand(adata.X)[:, adata.var_names.get_indexer(run.markers)], rtol=1e-9)
    bf.Panel.from_adata(adata).save(tmp_path / "panel.json")
    panel = bf.Panel.load(tmp_path / "panel.json")
    terms = panel.contents.markers
    linear = panel.contents.intercept[0] + sum(t.coefficients[0] * (values[t.name] - t.mean) / t.scale for t in terms)
    np.testing.assert_allclose(panel.predict(adata[:, run.markers[::-1]])["score"], special.expit(linear))


@pytest.mark.parametrize("layout", ["fractions", "ng/ml", "betas", "logged counts"])
def test_a_few_foreign_columns_do_not_sway_the_scale(layout):
    rng = np.random.default_rng(1)
    foreign = np.c_[rng.integers(30, 80, 60), rng.integers(100, 4000, (60, 3)), rng.integers(0, 2, 60)]
    make, name, _ = LAYOUTS[layout]
    adata = study(np.c_[make(logs()), foreign])
    assert select(adata, features=list(adata.var_names[-5:])).settings.transform == name


def test_zeros_among_intensities_are_gaps_and_no_counts():
    tables = []
    for name, is_declared in (("lfq.tsv", True), ("lfq_blank.tsv", True), ("lfq_blank.tsv", False), ("lfq.tsv", False)):
        adata = case("lfq-zeros", name)
        if not is_declared:
            adata.uns.clear()
            adata.X = np.nan_to_num(adata.X) if name == "lfq.tsv" else adata.X
        run = select(adata, "group")
        assert run.settings.transform == "log2" and set(run.markers) == {"Q90000", "Q90001", "Q90002"}
        tables.append(bf.get.markers(adata))
        pd.testing.assert_frame_equal(tables[0], tables[-1])


def test_relative_abundances_are_logged_with_or_without_the_readers_word():
    adata = case("relative-abundance", "taxa.tsv")
    assert select(adata, "group").settings.transform == "proportions"
    adata.uns.clear()
    assert select(adata, "group").settings.transform == "proportions"


def test_a_lower_ct_is_more_of_the_gene_and_an_undetermined_well_has_the_least():
    adata = case("qpcr-undetermined", "ct.csv")
    run, cycles = select(adata, "Group"), adata.to_df()
    assert cycles.isna().sum().sum() == 52
    means = cycles[run.markers].groupby(adata.obs["Group"], observed=True).mean()
    is_higher = bf.get.markers(adata)["direction"] == "higher in case"
    assert is_higher.any() and is_higher.tolist() == (means.loc["case"] < means.loc["control"]).tolist()
    values = bf.get.values(adata, adata.var_names)[0]
    lowest_seen, highest_unseen = values.where(cycles.notna()).min(), values.where(cycles.isna()).max().dropna()
    assert len(highest_unseen) == 8 and (highest_unseen < lowest_seen[highest_unseen.index]).all()


def on_off_study(background, stand_in=np.nan):
    values, rng = logs() + 22, np.random.default_rng(2)
    gaps = {
        "none": values < 0,
        "random": rng.random(values.shape) < 0.1,
        "low": values + rng.normal(size=values.shape) < 20,
    }
    values = np.where(gaps[background], np.nan, values)
    values[:, 9] = np.where(IS_CASE | (np.arange(60) == 0), rng.normal(22, 0.8, 60), np.nan)
    return study(np.nan_to_num(2**values, nan=stand_in))


@pytest.mark.parametrize("background", ["none", "random", "low"])
@pytest.mark.parametrize("stand_in", [np.nan, 0])
def test_a_protein_that_only_cases_have_leads_the_panel(background, stand_in):
    adata = on_off_study(background, stand_in)
    assert select(adata).markers[0] == "f9"
    assert bf.get.markers(adata).loc["f9", ["detected_case", "detected_control"]].tolist() == pytest.approx([1, 1 / 30])
    controls = adata[~IS_CASE][1:]
    scores = bf.Panel.from_adata(adata).predict(controls)
    assert (scores["predicted"] == "control").mean() > 0.9


def test_random_gaps_are_no_failures_to_detect():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(60, 200)) + np.outer(IS_CASE, np.arange(200) < 5)
    adata = study(np.where(rng.random(values.shape) < 0.03, np.nan, values))
    assert np.isnan(adata[:, select(adata).markers].X).any()
    assert "detected_case" not in bf.get.markers(adata)


def test_gaps_says_what_a_missing_value_means():
    adata = on_off_study("random")
    assert "f9" not in select(adata, gaps="random").markers
    select(adata, gaps="undetected")
    assert bf.get.values(adata, adata.var_names)[0].notna().all().all()
    with pytest.raises(bf.InputError, match="undetected"):
        select(adata, gaps="low")


@pytest.mark.parametrize("is_declared", [False, True])
@pytest.mark.parametrize("rates", [0.05, 0.3, np.linspace(0.4, 0, 200)])
def test_values_that_are_missing_at_random_are_left_to_the_median(rates, is_declared):
    gaps = np.random.default_rng(3).random((60, 200)) < rates
    adata = study(np.where(gaps, np.nan, logs() + 10))
    adata.uns |= {"biofs_missing": "undetected"} if is_declared else {}
    select(adata)
    np.testing.assert_array_equal(bf.get.values(adata, adata.var_names)[0], adata.X)


def test_sparse_and_dense_storage_give_the_same_values():
    for X in (on_off_study("low", 0).X, on_off_study("low").X, shares(np.floor(2 ** logs()))):
        found = []
        for adata in (study(X), study(sparse.csr_matrix(X))):
            select(adata)
            found.append(bf.get.values(adata, adata.var_names)[0])
        np.testing.assert_allclose(*found, atol=1e-9)


def test_housekeeping_genes_scale_ct_values_and_counts():
    loading = np.random.default_rng(4).normal(0, 1, (60, 1)) + IS_CASE[:, None]
    adata = study(30 - logs(12) - loading)
    adata.uns["biofs_transform"], adata.var["reference"] = "ct", np.arange(12) >= 10
    assert select(adata).settings.references == ["f10", "f11"]
    delta = adata.X[:, 10:].mean(axis=1) - adata.X[:, 0]
    assert np.ptp(bf.get.values(adata, "f0")[0]["f0"] - delta) < 1e-6
    with pytest.raises(bf.InputError, match="f11"):
        bf.Panel.from_adata(adata).predict(adata[:, :11])
    adata.X, adata.uns["biofs_transform"] = np.round(2 ** (40 - adata.X)), "counts"
    assert select(adata).settings.references == ["f10", "f11"]


def test_the_command_line_shows_the_assay_and_the_detection_rates(tmp_path, capsys):
    adata = on_off_study("low")
    adata.uns["biofs_assay"] = "Made-up intensities"
    adata.write_h5ad(data := tmp_path / "a.h5ad")
    main(["info", str(data)])
    assert "Assay: Made-up intensities" in capsys.readouterr().out
    options = ["--outcome", "label", "--method", "anova", "--no-evaluate", "--gaps", "auto", "--global-change"]
    main(["run", str(data), *options, "--out", str(tmp_path / "out")])
    assert "in control" in capsys.readouterr().out
    assert pd.read_csv(tmp_path / "out" / "markers.csv")["detected_control"][0] == pytest.approx(1 / 30, abs=1e-3)
    page = (tmp_path / "out" / "report.html").read_text()
    assert "Detected in control" in page and "--global-change" in page
