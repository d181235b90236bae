import json
import re
import shlex
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import geo_server
import numpy as np
import pandas as pd
import pytest

import biofs as bf
from biofs.cli import main
from biofs.results import FILES


@pytest.fixture(autouse=True)
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    adata = bf.datasets.simulate(60, 40, 3, shift=2)
    adata.var_names = ["[bold]x[/]", *adata.var_names[1:13], "=1+1", *adata.var_names[14:]]
    table = adata.to_df().assign(label=adata.obs["label"], site=["a", "a", "b"] * 20, age=np.arange(60) + 20)
    table.to_csv("study.csv", index_label="sample")


def biofs(command):
    main(shlex.split(command))


def summary(folder="out"):
    return json.loads(Path(folder, "summary.json").read_text())


def test_run_headlines_the_held_out_score_and_writes_five_files(tmp_path, capsys):
    biofs("run study.csv --outcome label --out out --n-markers 3")
    printed, figures = capsys.readouterr(), summary()
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == sorted(FILES)
    assert printed.out.startswith(f"Held-out AUC {figures['score']:.2f}")
    assert "[bold]x[/]" in printed.out and "runner-up" in printed.out and "Nested cross-validation" in printed.err
    assert set(figures["markers"]) == {"[bold]x[/]", "=1+1", "g27"}
    assert (figures["n_samples"], figures["n_features"], figures["metric"]) == (60, 40, "auc")
    assert set(pd.read_csv("out/markers.csv")["feature"]) == {"[bold]x[/]", "'=1+1", "g27"}
    assert bf.get.performance(bf.read("out/run.h5ad"))["score_low"] == figures["score_low"]
    assert bf.Panel.load("out/panel.json").markers == figures["markers"]


def test_the_recorded_command_and_python_repeat_the_run():
    options = "--where site=a --covariates age --classes control case --method hcvr --vote veto --seed 4 --repeats 1"
    biofs(f"run study.csv --outcome label --out out {options}")
    biofs(summary()["command"].removeprefix("biofs"))
    assert summary("results") == summary() and summary()["n_samples"] == 40
    exec(bf.get.python(bf.read("out/run.h5ad")), names := {})
    assert bf.get.performance(names["adata"])["score"] == summary()["score"]


def test_an_earlier_result_is_kept_unless_asked(capsys):
    command = "run study.csv --outcome label --out out --no-evaluate --n-markers"
    biofs(f"{command} 1")
    assert capsys.readouterr().out.startswith("No held-out score") and summary()["score"] is None
    with pytest.raises(SystemExit):
        biofs(f"{command} 2")
    assert "--overwrite" in capsys.readouterr().err and len(summary()["markers"]) == 1
    biofs(f"{command} 2 --overwrite")
    assert len(summary()["markers"]) == 2


def test_a_failed_write_changes_no_file(tmp_path, monkeypatch):
    biofs("run study.csv --outcome label --out out --no-evaluate --n-markers 1")
    before = {path: path.read_bytes() for path in (tmp_path / "out").iterdir()}
    monkeypatch.setattr(bf.report, "write_report", lambda *_, **__: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        biofs("run study.csv --outcome label --out out --no-evaluate --n-markers 2 --overwrite")
    assert {path: path.read_bytes() for path in (tmp_path / "out").iterdir()} == before


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("run study.csv --outcome lable --out out", "Did you mean 'label'"),
        ("run study.csv --out out", "'label'"),
        ("run nothing.csv --outcome label --out out", "nothing.csv"),
        ("run study.csv --outcome label --out study.csv", "Cannot write"),
        ("run study.csv --outcome label --out out --where site=c", "'site' is 'c'"),
        ("run study.csv --outcome label --out out --where site", "COLUMN=VALUE"),
        ("run study.csv --outcome label --out out --where label=case", "only one class"),
        ("run study.csv --outcome label --out out --classes case", "case and then the control"),
        ("run study.csv --outcome label --out out --method hcrv", "Did you mean 'hcvr'"),
        ("run study.csv --outcome label --out out --vote veto", "no option 'vote'"),
        ("run study.csv --outcome label --out out --n-markers 0", "at least 1"),
        ("run study.csv --outcome label --out out --seed x", "--seed"),
        ("run study.csv --outcome label", "--out"),
        ("predict panel.json study.csv --out study.csv --overwrite", "is an input"),
        ("tui study.csv", "needs a terminal"),
        ("predict study.csv study.csv --out out", "not a JSON file"),
    ],
)
def test_a_mistake_exits_2_with_a_message_and_no_file(tmp_path, capsys, command, message):
    with pytest.raises(SystemExit) as stopped:
        biofs(command)
    printed = capsys.readouterr()
    assert stopped.value.code == 2 and message in printed.err and not printed.out
    assert not (tmp_path / "out").exists()


def test_info_and_compare(capsys):
    biofs("info study.csv")
    assert "60 samples x 40 features" in capsys.readouterr().out
    biofs("compare leukemia --outcome label --methods mrmr random --n-markers 3 --out out")
    assert "Clearly worse than mrmr, allowing for the number of tests: random." in capsys.readouterr().out
    assert pd.read_csv("out/comparison.csv")["method"].tolist() == ["mrmr", "random"]


def test_survival_from_a_table_to_a_prediction(capsys):
    for name, seed in (("first", 0), ("second", 1)):
        adata = bf.datasets.simulate(100, 30, kind="survival", shift=2, rng=seed)
        adata.to_df().join(adata.obs).rename(index=lambda sample, name=name: name + sample).to_csv(f"{name}.csv")
    biofs("run first.csv --outcome time --event event --out out --n-markers 5 --n-iter 2")
    biofs("predict out second.csv --outcome time --event event --out scores.csv")
    assert (summary()["metric"], summary()["n_features"]) == ("c_index", 30)
    assert "External validation: C-index" in capsys.readouterr().out


def test_from_an_accession_to_markers(shared_data, capsys):
    command = "run GSE68951 --outcome disease --n-iter 2 --out out"
    with geo_server.serving() as server:
        server.add(shared_data / "geo" / "GSE68951_series_matrix.txt.gz")
        biofs("geo GSE68951 --out series.h5ad")
        with pytest.raises(SystemExit):
            biofs(command)
        assert "--ungroup ZZ_control" in capsys.readouterr().err
        biofs(f"{command} --ungroup ZZ_control")
    assert summary()["settings"]["groups"] == "patient id" and summary()["n_samples"] == 215
    assert set() < set(summary()["markers"]) < set(bf.read("series.h5ad").var_names)


def test_ctrl_c_leaves_no_file(tmp_path):
    command = [sys.executable, "-m", "biofs", "demo", "--out", "out"]
    listen = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a background job inherits it as ignored
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=listen) as process:
        next(line for line in process.stderr if "StackFeat iterations" in line)
        process.send_signal(signal.SIGINT)
        assert process.stderr.read().endswith("Stopped.\n")
    assert process.returncode == 130 and not (tmp_path / "out").exists()


@pytest.mark.parametrize("command", ["info data.csv --outcome label", "predict run data.csv --out scores.csv"])
def test_commands_that_select_nothing_load_no_selector_and_no_figures(command, tmp_path):
    adata = bf.datasets.simulate(40, 60, 3, shift=2)
    adata.to_df().join(adata.obs["label"]).to_csv(tmp_path / "data.csv")
    bf.tl.select(adata, "label", "forward", n_markers=3, n_jobs=1)
    bf.Panel.from_adata(adata).save(tmp_path / "run" / "panel.json")
    code = "import sys, biofs.cli; biofs.cli.main(); print(*sys.modules); import dask"
    printed = subprocess.check_output([sys.executable, "-c", code, *command.split()], cwd=tmp_path, text=True)
    loaded = set(printed.splitlines()[-1].split())
    assert "anndata" in loaded
    unused = {"sklearn", "scipy.stats", "statsmodels", "matplotlib", "dask", "xarray", "textual", "requests"}
    assert not loaded & {*unused, "biofs.selectors.base", "biofs.kernels.enet"}


def test_the_help_of_run_leads_with_a_few_options(capsys):
    main(["run", "--help"])
    leading = capsys.readouterr().out.split("Main options")[1].split("╰")[0]
    names = ["outcome", "classes", "covariates", "block", "samples", "out", "method", "n-markers"]
    assert re.findall(r"(?m)^│[ *]+--([\w-]+)", leading) == names
    main(["predict", "--help"])
    assert "--covariates" not in capsys.readouterr().out


def test_help_and_import_load_nothing_heavy():
    code = "import sys, biofs.cli; biofs.cli.main(['run', '--help']); assert 'numpy' not in sys.modules"
    assert (
        "--outcome" in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    )
