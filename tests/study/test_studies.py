"""Several studies: pooling, leaving each out, and pooled effects."""

import shlex
import subprocess

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy import sparse
from sklearn.metrics import roc_auc_score

import biofs as bf
from biofs.cli import main
from biofs.datasets.source import Source
from biofs.kernels.meta import random_effects
from biofs.pl._canvas import feature_labels
from biofs.study import Request, load_study
from biofs.tui import BiofsApp


def cohorts(kind="binary", n_markers=4, n=60, p=80, shift=1.3):
    """A log array, counts under other ids, and linear intensities."""
    a, b, c = (bf.datasets.simulate(n, p, n_markers, kind=kind, shift=shift, rng=seed) for seed in (1, 2, 3))
    a.X += 8
    b.X = np.random.default_rng(0).poisson(np.exp(4 + b.X / 2)).astype("f4")
    b.var["symbol"], b.var_names = b.var_names.str.upper(), [f"ENSG{j:011}.3" for j in range(p)]
    c.X = 2 ** (10 + 2 * c.X)
    return {"A": a, "B": b[:, ::-1].copy(), "C": c}


def evaluated(studies, outcome="label", method="anova", **options):
    adata = bf.pp.pool(studies)
    bf.tl.select(adata, outcome, method, n_markers=4, **options)
    bf.tl.evaluate(adata, n_jobs=1)
    return adata


@pytest.fixture(scope="module")
def run():
    return evaluated(cohorts())


def test_each_study_keeps_its_scale_and_is_left_out_in_turn(run):
    record, table, figures = bf.get.run(run), bf.get.studies(run), bf.get.performance(run)
    assert [each["transform"] for each in record.settings.scales.values()] == ["none", "counts", "log2"]
    assert sorted(record.markers) == ["g1", "g21", "g41", "g61"] and figures["status"] == "signal"
    predictions = bf.get.predictions(run)
    for name, rows in predictions.groupby(run.obs["study"].astype(str)):
        assert table.loc[name, "score"] == pytest.approx(roc_auc_score(rows["observed"] == "case", rows["score"]))
        assert rows["fold"].nunique() == 1
    assert table["n_samples"].tolist() == [60] * 3 and table["within_score"].between(0.75, 1).all()
    assert figures["score"] == pytest.approx(table["score"].mean())
    assert (table["score_low"] < table["score"]).all() and figures["new_study_low"] < figures["score_low"]
    assert "each of 3 studies" in bf.get.verdict(run)[0]


@pytest.mark.parametrize("kind", ["multiclass", "continuous", "survival"])
def test_every_kind_of_outcome(kind):
    adata = evaluated(cohorts(kind, shift=2), ("time", "event") if kind == "survival" else "label", "forward")
    assert bf.get.performance(adata)["status"] == "signal" and len(bf.get.studies(adata)) == 3
    assert (bf.get.pooled_effects(adata)["n_agreeing"] == 3).all()


def test_a_hazard_ratios_variance_is_one_over_the_events():
    adata = bf.pp.pool(
        {name: bf.datasets.simulate(200, 10, 0, kind="survival", rng=seed) for seed, name in enumerate("AB")}
    )
    bf.tl.select(adata, ("time", "event"), "anova", n_markers=1)
    events = adata.obs.groupby("study", observed=True)["event"].sum()
    np.testing.assert_allclose(bf.get.study_effects(adata)["variance"], 1 / events, rtol=0.25)


def test_fold_changes_are_on_the_studies_log_scale():
    studies = {name: bf.datasets.simulate(60, 20, 2, rng=seed) for seed, name in enumerate("AB")}
    for adata in studies.values():
        adata.X = 8 + 0.25 * adata.X
    changes = [
        adata.to_df().groupby(adata.obs["label"], observed=True)["g1"].mean().diff(-1) for adata in studies.values()
    ]
    found = bf.tl.associations(bf.pp.pool(studies), "label").loc["g1", "log_fold_change"]
    assert found == pytest.approx(np.mean([each["case"] for each in changes]), rel=0.03)


def test_a_left_out_studys_outcomes_teach_nothing(run):
    studies = cohorts()
    studies["B"].obs["label"] = np.random.default_rng(0).permutation(studies["B"].obs["label"])
    before, after = (bf.get.predictions(each).query("fold == 2")["score"] for each in (run, evaluated(studies)))
    pd.testing.assert_series_equal(before, after)


def test_differences_between_studies_earn_nothing():
    studies = cohorts(n_markers=0, n=100)
    for adata, share in zip(studies.values(), (0.2, 0.5, 0.8), strict=True):
        adata.obs["label"] = np.where(np.arange(100) < 100 * share, "case", "control")
    assert bf.get.performance(evaluated(studies))["status"] == "no_signal"
    for adata, label in zip(studies.values(), ("case", "case", "control"), strict=True):
        adata.obs["label"] = label
    assert bf.get.performance(evaluated(studies))["status"] == "unsound"


def test_folds_can_be_asked_for_and_any_column_can_be_left_out(run):
    adata = run.copy()
    bf.tl.evaluate(adata, studies=None)
    assert len(bf.get.folds(adata)) == 10 and bf.get.performance(adata)["score"] > 0.8
    single = bf.datasets.simulate(80, 30)
    single.obs["hospital"] = ["x", "y"] * 40
    bf.tl.select(single, "label", "anova")
    bf.tl.evaluate(single, studies="hospital")
    assert bf.get.studies(single).index.tolist() == ["x", "y"]


def test_a_gain_over_covariates_and_a_comparison_have_intervals_with_two_studies():
    studies = dict(list(cohorts(n=100).items())[:2])
    for adata in studies.values():
        adata.obs["age"] = np.random.default_rng(0).normal(60, 8, 100)
    adata = evaluated(studies, covariates="age")
    assert bf.get.performance(adata)["gain_low"] > 0.1
    table = bf.tl.compare(adata, "label", ["meta", "anova", "random"], n_markers=4, model="signs")
    assert table.loc["meta", "score"] > 0.85 and table.loc["random", "p_value"] < 0.01 < table.loc["anova", "p_value"]


@pytest.mark.parametrize("by", ["values", "accession"])
def test_patients_in_two_studies_never_sit_on_both_sides(by):
    studies = {name: bf.datasets.simulate(50, 400, rng=seed) for seed, name in enumerate("ABC")}
    for adata in studies.values():
        adata.obs["patient"] = [f"P{at}" for at in range(50)]  # each study numbers its own
    if by == "values":
        studies["B"].X[20:28] = studies["A"].X[:8] + np.random.default_rng(9).normal(0, 0.7, (8, 400))
    else:
        for adata, start in zip(studies.values(), (1000, 1042, 2000), strict=True):
            adata.obs_names = [f"GSM{start + at}" for at in range(50)]
    study = load_study(bf.pp.pool(studies), Request("label"))
    assert len(np.unique(study.cohort.groups)) == 142 and "8 patients are in more than one study" in study.notes[0]
    from biofs.tl._shared import splitter_on

    splits = splitter_on(study, 5, 2).splits(study.cohort, np.random.default_rng(0))
    assert [len(train) for train, _ in splits] == [92, 92, 100]


def table(values, names, **var):
    obs = pd.DataFrame(index=[f"s{i}" for i in range(len(values))])
    return AnnData(np.array(values, dtype="f4"), obs, pd.DataFrame(var, index=names))


def test_probes_collapse_and_absent_genes_are_dropped():
    first = table([[1, 9, 2, 3, 4]], list("12345"), symbol=["TP53", "TP53", "MYC", "A /// B", "EGFR"])
    second = table([[5, 6, 7]], list("123"), symbol=["Myc", "KRAS", "Tp53"])
    second.X = sparse.csr_matrix(second.X)
    pooled = bf.pp.pool({"a": first, "b": second})
    assert pooled.to_df().to_dict("index") == {"a_s0": {"TP53": 9, "MYC": 2}, "b_s0": {"TP53": 7, "MYC": 5}}
    with pytest.raises(bf.InputError, match="share no feature"):
        bf.pp.pool({"a": first, "b": table([[1]], ["x"])})


def test_an_absent_taxon_is_zero():
    rng = np.random.default_rng(0)
    first, second = (table(rng.dirichlet(np.full(30, 0.3), 20), [f"t{j + at}" for j in range(30)]) for at in (0, 5))
    pooled = bf.pp.pool({"a": first, "b": second}).to_df()
    assert (
        pooled.shape == (40, 35)
        and not pooled.iloc[:20, 30:].any(axis=None)
        and not pooled.iloc[20:, :5].any(axis=None)
    )


def test_pooled_taxa_keep_their_short_names():
    rng, studies = np.random.default_rng(0), {}
    for name, at in (("a", 0), ("b", 5)):
        species = [f"s__S{j + at}" for j in range(30)]
        studies[name] = table(rng.dirichlet(np.full(30, 0.3), 20), [f"g__G|{each}" for each in species], symbol=species)
    studies["a"].var = studies["a"].var.astype("category")
    pooled = bf.pp.pool(studies)
    assert feature_labels(pooled, pooled.var_names) == [f"s__S{j}" for j in range(35)]
    twins = table([[1, 2]], ["f__A|g__x", "f__B|g__x"], symbol=["g__x"] * 2)
    assert len(set(feature_labels(twins, twins.var_names))) == 2


@pytest.mark.parametrize("gaps", ["random", "undetected"])
def test_only_non_detects_count_against_detection_in_pooled_studies(gaps):
    studies = {name: bf.datasets.simulate(60, 80, 4, rng=seed) for seed, name in enumerate("ab")}
    for each in studies.values():
        each.X[np.random.default_rng(0).random(each.shape) < 0.1] = np.nan
    bf.tl.select(pooled := bf.pp.pool(studies), "label", "anova", gaps=gaps)
    assert ("detected_case" in bf.get.markers(pooled)) == (gaps == "undetected")


def test_the_methods_say_how_each_study_was_handled(run, tmp_path):
    bf.results.save(run, tmp_path)
    text = " ".join((tmp_path / "report.html").read_text().split())
    assert "In A: Values were used on the scale supplied." in text and "In B: Barely detected features" in text


async def test_three_files_on_the_command_line_and_in_the_terminal_ui(run, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    studies = cohorts()
    studies["B"].obs = pd.DataFrame({"sick": studies["B"].obs["label"] == "case"}).astype(int)
    studies["C"].obs["label"] = studies["C"].obs["label"].cat.rename_categories({"case": "tumour"})
    studies["A"].to_df().T.rename_axis("gene").to_csv("A.csv")
    studies["A"].obs.to_csv("sheet.csv")
    for name in "BC":
        studies[name].write_h5ad(f"{name}.h5ad")
    command = "run A.csv B.h5ad C.h5ad --sheets A=sheet.csv --outcome label --method anova --n-markers 4 --out out"
    for more, cause in (("", "--outcomes B=COL"), (" --outcomes B=sick", "name their classes differently")):
        with pytest.raises(SystemExit):
            main((command + more).split())
        assert cause in capsys.readouterr().err
    main(f"{command} --outcomes B=sick --relabel tumour=case B:1=case B:0=control".split())
    saved, page = bf.read("out/run.h5ad"), (tmp_path / "out" / "report.html").read_text()
    pd.testing.assert_frame_equal(bf.get.studies(saved), bf.get.studies(run), atol=0.01)
    assert "study left out" in capsys.readouterr().out and "figure-studies" in page and "figure-study_effects" in page
    main(shlex.split(bf.get.command(saved))[1:])
    exec(bf.get.python(saved), names := {})
    assert (
        bf.get.run(bf.read("results/run.h5ad")).markers
        == bf.get.run(names["adata"]).markers
        == bf.get.run(saved).markers
    )
    app = BiofsApp(Source("out"))
    async with app.run_test(size=(80, 24)) as pilot:
        for _ in range(300):
            await pilot.pause(0.1)
            if views := getattr(app.screen, "views", None):
                await pilot.press(str(1 + [each.LABEL for each in views].index("Studies")))
                if all(
                    text in app.export_screenshot() for text in ("I²", f"{bf.get.studies(saved)['score'].iloc[1]:.2f}")
                ):
                    return
    pytest.fail("the studies were not shown")


def test_pooled_effects_equal_metafors(run, r_with, tmp_path):
    values, outcome = bf.get.values(run, "g1")
    by = values["g1"].astype(float).groupby([run.obs["study"], outcome["observed"]], observed=True)
    by.agg(["mean", "std", "size"]).unstack().set_axis(["m2", "m1", "s2", "s1", "n2", "n1"], axis=1).to_csv(
        tmp_path / "d.csv"
    )
    effects, variances = np.array([0.1, 0.9, 0.4, 1.6, -0.2]), np.array([0.02, 0.1, 0.05, 0.3, 0.01])
    script = f"""suppressMessages(library(metafor)); d <- read.csv("d.csv")
        e <- escalc("SMD", m1i=m1, m2i=m2, sd1i=s1, sd2i=s2, n1i=n1, n2i=n2, data=d)
        cohen <- e$yi / (1 - 3 / (4 * 58 - 1))  # without Hedges' correction
        first <- rma(cohen, e$vi + (cohen^2 - e$yi^2) / 120)
        for (m in list(first, rma(c{tuple(effects.tolist())}, c{tuple(variances.tolist())})))
            cat(m$b, m$ci.lb, m$tau2, m$I2 / 100, m$QEp, "")"""
    printed = subprocess.run(
        [r_with("metafor"), "-e", script], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    ours, pooled = bf.get.pooled_effects(run).loc["g1"], random_effects(effects, variances)
    found = [*ours[["effect", "effect_low", "tau2", "i2", "p_heterogeneity"]]]
    found += [pooled.effect, pooled.interval()[0], pooled.tau2, pooled.i2, pooled.p_heterogeneity]
    np.testing.assert_allclose(found, list(map(float, printed.stdout.split())), atol=2e-4)
