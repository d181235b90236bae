"""Assays are joined on the right samples, from Python, MuData and R."""

import subprocess

import mudata
import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import biofs as bf

pytestmark = pytest.mark.filterwarnings("ignore:::mudata")


def block_of(adata, name):
    return adata[:, adata.var["block"] == name].to_df()


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.data(), st.booleans())
def test_every_value_stays_with_its_sample(data, is_sparse):
    rng, frames = np.random.default_rng(0), {}
    for name in ("a", "b", "c"):
        rows = data.draw(st.permutations([0, *data.draw(st.sets(st.integers(1, 8)))]))
        frames[name] = pd.DataFrame(rng.normal(size=(len(rows), 3)), [f"s{at}" for at in rows], [f"{name}1", "x", "y"])
    blocks = {name: AnnData(frame) for name, frame in frames.items()}
    for each in list(blocks.values())[: 2 * is_sparse]:
        each.X = sparse.csr_matrix(each.X)
    adata = bf.pp.stack(blocks)
    assert sparse.issparse(adata.X) == is_sparse
    assert list(adata.var_names[:4]) == ["a1", "a:x", "a:y", "b1"]
    for name, frame in frames.items():
        np.testing.assert_array_equal(block_of(adata, name), frame.reindex(adata.obs_names))


@pytest.mark.parametrize("how", ["spelling", "patient", "patient as name", "barcode", "suffix", "on"])
def test_assays_with_their_own_sample_names_are_joined(assays, how):
    blocks, on = assays(12, (5, 4)), None
    expected, (rna, protein), people = bf.pp.stack(blocks).X, blocks.values(), list(blocks["rna"].obs_names)
    if how == "spelling":
        protein.obs_names = [name.lower() for name in people]
    elif how == "barcode":
        rna.obs_names = [f"TCGA-AB-{name[2:]}-01A-11R-A000-07" for name in people]
        protein.obs_names = [f"TCGA.AB.{name[2:]}.01A.21.A999.20" for name in people]
    elif how == "suffix":
        rna.obs_names, protein.obs_names = ([f"{name}_{end}" for name in people] for end in ("rna", "ms"))
    elif how == "on":
        on = ["patient", "visit"]
        for name, each in blocks.items():
            each.obs = each.obs.assign(patient=np.arange(12) // 2, visit=np.arange(12) % 2)
            each.obs_names = [f"{name}{at}" for at in range(12)]
        with pytest.raises(bf.InputError, match="several samples for"):
            bf.pp.stack(blocks)
    else:
        protein.obs["Patient ID"], protein.obs_names = people, [f"run{at}" for at in range(12)][::-1]
        if how == "patient":  # both number their samples, in another order
            rna.obs["subject"], rna.obs_names = people, [f"run{at}" for at in range(12)]
    np.testing.assert_array_equal(bf.pp.stack({"rna": rna, "protein": protein[::-1]}, on=on).X, expected)


def test_samples_that_are_only_counted_are_not_joined(assays):
    blocks = assays(12, (5, 4))
    for name, each in blocks.items():
        each.obs_names = [f"{name}_{at}" for at in range(12)]
    with pytest.raises(bf.InputError, match="do not all share samples"):
        bf.pp.stack(blocks)


def test_annotation_is_merged_unless_the_blocks_disagree(assays, forward):
    rna, protein = assays(96, (20, 20)).values()
    rna.obs["run"], protein.obs["Run"] = np.arange(96) // 48, np.arange(96) // 2 % 2
    adata = bf.pp.stack({"rna": rna[4:], "protein": protein})
    assert adata.obs["label"].to_dict() == protein.obs["label"].to_dict()
    assert "run@protein" in bf.get.run(forward(adata, evaluate=False)).settings.batch
    protein.obs.iloc[5, 0] = "control"
    with pytest.raises(bf.InputError, match="disagree on 'label'"):
        forward(bf.pp.stack({"rna": rna, "protein": protein}))


def test_results_go_back_to_a_mudata_and_its_file(assays, forward, tmp_path):
    blocks = assays(40, (30, 20))
    labels = blocks["rna"].obs.pop("label")
    blocks["protein"] = blocks["protein"][3:].copy()
    del blocks["protein"].obs["label"]
    blocks["protein"].var_names = ["r0", *blocks["protein"].var_names[1:]]
    data = mudata.MuData(blocks)
    data.obs["label"] = labels
    with pytest.raises(bf.InputError, match=r"pp\.stack"):
        forward(data)
    adata = forward(bf.pp.stack(data), include=["protein:r0"])
    bf.pp.unstack(adata, data)
    assert data["protein"].var.loc["r0", "forward_selected"]
    assert sum(each.var["forward_selected"].sum() for each in data.mod.values()) == len(bf.get.markers(adata))
    data.write(tmp_path / "study.h5mu")
    again = bf.read(tmp_path / "study.h5mu")
    np.testing.assert_array_equal(again.X, adata.X)
    assert bf.Panel.from_adata(again).contents == bf.Panel.from_adata(adata).contents
    assert bf.read(tmp_path / "study.h5mu", item="protein").shape == (37, 20)


def test_a_multi_assay_experiment_is_joined_by_its_sample_map(r_with, tmp_path):
    code = """suppressMessages(library(MultiAssayExperiment))
    rna <- matrix(1:8, 2, dimnames = list(c("g1", "g2"), c("a", "b", "c", "d")))
    protein <- SummarizedExperiment(list(matrix(c(30, 10, 40), 1, dimnames = list("p1", c("a", "b", "c")))))
    people <- data.frame(label = c("x", "y", "x", "y"), row.names = c("Ann", "Bo", "Cy", "Di"))
    map <- data.frame(assay = rep(c("rna", "protein"), 4:3), colname = c("a", "b", "c", "d", "a", "b", "c"),
                      primary = c("Ann", "Bo", "Cy", "Di", "Cy", "Ann", "Di"))
    saveRDS(MultiAssayExperiment(list(rna = rna, protein = protein), people, map), "study.rds")"""
    subprocess.run([r_with("MultiAssayExperiment"), "-e", code], cwd=tmp_path, check=True, capture_output=True)
    adata = bf.read(tmp_path / "study.rds")
    assert adata.obs["label"].to_dict() == {"Ann": "x", "Bo": "y", "Cy": "x", "Di": "y"}
    assert adata.var["block"].to_dict() == {"g1": "rna", "g2": "rna", "p1": "protein"}
    np.testing.assert_array_equal(adata.X, [[1, 2, 10], [3, 4, np.nan], [5, 6, 30], [7, 8, 40]])


@pytest.mark.parametrize(
    ("first", "second", "on"),
    [
        ({"patient": range(1, 13)}, {"index": range(12), "code": range(12, 0, -1)}, None),
        ({"patient": range(1, 13)}, {"index": range(1, 13)}, "patient"),
        ({"index": range(12), "sample_id": range(12)}, {"index": range(12), "sample_id": range(11, -1, -1)}, None),
        ({"index": range(1, 13)}, {"index": range(12)}, None),
        ({"code": range(12)}, {"code": range(12)}, "cod"),
    ],
)
def test_a_doubtful_join_is_refused(assays, first, second, on):
    blocks = assays(12, (5, 4))
    for block, columns in zip(blocks.values(), (first, second), strict=True):
        block.obs_names = list(map(str, columns.get("index", block.obs_names)))
        block.obs = block.obs.assign(**{name: list(each) for name, each in columns.items() if name != "index"})
    with pytest.raises(bf.InputError, match="on="):
        bf.pp.stack(blocks, on=on)


@pytest.mark.parametrize("names", ["TCGA-AB-{:04}-{}A", "P{}_{}"])
def test_a_patients_other_tissue_or_visit_is_not_joined(assays, names):
    blocks = assays(12, (5, 4))
    for block, kinds in zip(blocks.values(), (["01"] * 12, ["01"] * 8 + ["11"] * 4), strict=True):
        block.obs_names, block.obs["patient"] = [names.format(*each) for each in enumerate(kinds)], range(12)
    assert bf.pp.stack(blocks).n_obs == 16
    assert bf.pp.stack(blocks, on={"rna": "patient", "protein": "patient"}).n_obs == 12


@pytest.mark.parametrize("step", ["filter_counts", "filter_missing", "filter_samples", "collapse_probes"])
def test_steps_that_would_mix_the_blocks_are_refused(assays, step):
    with pytest.raises(bf.InputError, match="before stacking"):
        getattr(bf.pp, step)(bf.pp.stack(dict(zip(("450", "850"), assays(12, (5, 4)).values(), strict=True))))
