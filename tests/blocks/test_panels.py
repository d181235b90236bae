"""A panel frozen across blocks, and the command line."""

import json
import shlex
from pathlib import Path

import anndata
import numpy as np
import pytest

import biofs as bf
from biofs.cli import main
from biofs.record.model import model_of
from biofs.record.replay import study_of


def named_alike(blocks):
    blocks["protein"].var_names = ["r0", *blocks["protein"].var_names[1:]]
    return blocks


@pytest.fixture
def trained(assays, forward):
    return forward(bf.pp.stack(named_alike(assays(120))), n_markers=4)


@pytest.fixture
def new(assays):
    return named_alike(assays(60, seed=5, prefix="N"))


def test_a_panel_replays_each_blocks_transform(trained, tmp_path):
    bf.Panel.from_adata(trained).save(tmp_path / "panel.json")
    panel, run = bf.Panel.load(tmp_path / "panel.json"), bf.get.run(trained)
    assert {name: set(each) for name, each in panel.blocks.items()} == {
        "rna": {"rna:r0", "r1"},
        "protein": {"protein:r0", "p1"},
    }
    expected = model_of(run, study_of(trained, run)).predict(bf.get.values(trained)[0].to_numpy())
    np.testing.assert_allclose(panel.predict(trained)["score"], expected[:, 0], rtol=1e-5)


def test_a_panel_needs_only_its_blocks_and_names_what_is_lacking(trained, new):
    panel = bf.Panel.from_adata(trained)
    scores = panel.predict(bf.pp.stack(new))["score"]
    assert panel.predict(bf.pp.stack({"Protein": new["protein"], "rna": new["rna"]}))["score"].equals(scores)
    assert panel.validate(bf.pp.stack(new))["score"] > 0.9
    with pytest.raises(bf.InputError, match="lack the block 'protein', and so 2 of the panel's 4 markers"):
        panel.predict(bf.pp.stack({"rna": new["rna"], "metabolite": new["metabolite"]}))
    rest = panel.predict(bf.pp.stack({"rna": new["rna"]}), allow_absent=True)
    assert set(rest.attrs["absent"]) == {"protein:r0", "p1"}


def test_a_panel_of_one_block_takes_that_assay_alone_unless_names_could_mislead(assays, forward, new):
    budget, plain = {"rna": 0, "protein": 2, "metabolite": 0}, assays(60, seed=5, prefix="N")
    panel = bf.Panel.from_adata(forward(bf.pp.stack(assays()), budget=budget))
    assert panel.predict(plain["protein"])["score"].equals(panel.predict(bf.pp.stack(plain))["score"])
    panel = bf.Panel.from_adata(forward(bf.pp.stack(named_alike(assays())), budget=budget))
    with pytest.raises(bf.InputError, match="lack the block 'protein'"):
        panel.predict(new["protein"])


def test_in_validation_a_block_that_only_cases_have_earns_no_credit(trained, new):
    cohort = bf.pp.stack({"rna": new["rna"], "protein": new["protein"][new["protein"].obs["label"] == "case"]})
    assert bf.Panel.from_adata(trained).validate(cohort)["status"] == "unsound"


def test_new_samples_that_lack_blocks(trained, new):
    panel = bf.Panel.from_adata(trained)
    cohort = bf.pp.stack({"metabolite": new["metabolite"], "rna": new["rna"][2:], "protein": new["protein"][6:]})
    scores = panel.predict(cohort)
    assert list(scores.index) == list(cohort.obs_names[2:]) and list(scores["n_filled"][:5]) == [2, 2, 2, 2, 0]
    assert "Left out 2 samples" in scores.attrs["caveats"][0] and "4 samples lack" in scores.attrs["caveats"][1]
    assert panel.validate(cohort)["n_samples"] == 58


def test_a_block_on_another_scale_is_refused_aligned_or_recalibrated(trained, new):
    panel = bf.Panel.from_adata(trained)
    plain = panel.predict(bf.pp.stack(new), align=True)["score"]
    new["rna"].X = np.log2(new["rna"].X)
    with pytest.raises(bf.InputError, match="block 'rna'"):
        panel.predict(cohort := bf.pp.stack(new))
    np.testing.assert_allclose(panel.predict(cohort, align=True)["score"], plain, atol=0.02)
    local = panel.recalibrate(cohort, align=True)
    assert local.predict(cohort)["score"].corr(plain, "spearman") > 0.99
    assert local.predict(cohort[:1])["score"].iloc[0] == pytest.approx(local.predict(cohort)["score"].iloc[0])


def test_changed_blocks_are_not_scored_as_the_run(trained):
    trained.var["block"] = np.roll(trained.var["block"].to_numpy(), 1)
    with pytest.raises(bf.InputError, match="changed since the run"):
        bf.tl.evaluate(trained)


def test_the_command_line(assays, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for prefix, seed in (("P", 0), ("N", 1)):
        rna, protein = assays(60, (60, 20), seed=seed, prefix=prefix).values()
        rna.to_df().T.to_csv(f"{prefix}rna.csv")
        protein.write_h5ad(f"{prefix}protein.h5ad")
    blocks = "--block rna=Prna.csv --block '<i>=Pprotein.h5ad' --for-block rna:orientation=samples-in-columns"
    options = "--outcome label --method forward --repeats 1 --budget rna=2 '<i>=3' --transform rna=log2"
    main(shlex.split(f"run {blocks} {options} --out out"))
    said, summary = capsys.readouterr().out, json.loads(Path("out/summary.json").read_text())
    assert "without it" in said and "blocks together" in said and summary["best_block"] in ("rna", "<i>")
    assert Path("out/markers.csv").read_text().count(",<i>,") == 3
    assert "What each block adds" in (page := Path("out/report.html").read_text()) and "<i>" not in page
    main([*shlex.split(summary["command"])[1:-1], "again"])
    assert json.loads(Path("again/summary.json").read_text()) == summary
    exec(bf.get.python(anndata.read_h5ad("out/run.h5ad")), names := {})
    assert bf.get.performance(names["adata"])["score"] == summary["score"]

    blocks = blocks.replace("=P", "=N")
    main(shlex.split(f"validate out {blocks} --outcome label --out validation"))
    assert json.loads(Path("validation/summary.json").read_text())["status"] == "signal"
    main(shlex.split(f"info {blocks}"))
    assert "rna: 60 features in 60 samples, linear amounts" in capsys.readouterr().out
    for command, message in (
        ("predict out --block rna=Nrna.csv --for-block rna:orientation=samples-in-columns --out s.csv", "block '<i>'"),
        ("info Prna.csv --block a=Prna.csv", "either the data"),
        ("info --block a=Prna.csv --block a=Nrna.csv", "same name twice"),
        ("info --block a=Prna.csv --for-block b:values=TPM", "no block 'b'"),
    ):
        with pytest.raises(SystemExit):
            main(shlex.split(command))
        assert message in capsys.readouterr().err
