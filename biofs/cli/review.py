"""Answers to the questions that follow a result, laid out for standard output."""

from collections.abc import Mapping
from math import log10
from typing import Any

from anndata import AnnData
from pandas import DataFrame, isna

from biofs import get
from biofs.cli.options import Questions
from biofs.cli.show import _say, _section, _table
from biofs.evaluation.operating import percent
from biofs.get._associations import association_count, association_test
from biofs.get._clinical import predictive_sentence, subgroup_sentence
from biofs.get._learning import PRECISION, validation_sentence
from biofs.get._record import evaluation_of
from biofs.get._verdict import share
from biofs.study import Request, load_study


def associations(adata: AnnData, settings: dict[str, Any], table: DataFrame, most: int) -> None:
    study = load_study(adata, Request(**settings))
    outcome = study.cohort.outcome
    _say(association_count(table), "bold")
    _say(f"Outcome {' and '.join(map(repr, study.settings.outcome))}: {outcome.describe()}.")
    _say(f"Each feature was tested by {association_test(study)}.\n")
    best = table.dropna(subset="p_value").head(max(most, 0))
    columns = {
        "symbol": ("symbol", ""),
        "block": ("block", ""),
        "target": ("class", ""),
        "effect": (outcome.effect_label, "+.2f"),
        "interval": ("95% interval", ""),
        "log_fold_change": ("log FC" if outcome.has_classes else "slope", "+.3g"),
        "auc": ("AUC", ".2f"),
        "c_index": ("C-index", ".2f"),
        "p_value": ("p", ".2g"),
        "q_value": ("q", ".2g"),
    }
    _table(best.assign(interval=_ends(best, "effect", "+.2f")), columns)
    _section("Notes", study.notes)


def of_run(adata: AnnData, key: str, questions: Questions) -> None:
    """What a new run was asked besides its score."""
    if (record := get.run(adata, key)).evaluation is None:
        return
    if questions.has_aim or questions.prevalence:
        point(get.operating_point(adata, key), "Held out, at the panel's threshold")
    for column in questions.subgroups or ():
        subgroups(get.subgroups(adata, column, key), column, record.kind.metric_label)
    if record.has_learning_curve:
        learning_curve(adata, key, PRECISION)


def point(found: Mapping[str, Any], opening: str) -> None:
    _say(f"\n{opening}: sensitivity {share(found, 'sensitivity')}, specificity {share(found, 'specificity')}.")
    _say(" ".join([predictive_sentence(found), *found["notes"]]))


def operating_points(table: DataFrame) -> None:
    _say(f"\nHeld out, with 95% intervals, at a prevalence of {100 * table['prevalence'].iloc[0]:.3g}%", "bold")
    headings = {"sensitivity": "sensitivity", "specificity": "specificity", "ppv": "PPV", "npv": "NPV"}
    texts = {name: [share(row, name, "–") for row in table.to_dict("index").values()] for name in headings}
    _table(DataFrame(texts, table.index.rename("at")), {name: (heading, "") for name, heading in headings.items()})


def decision_curve(table: DataFrame) -> None:
    _say("\nNet benefit, by the risk from which one would treat", "bold")
    some, form = table.iloc[[4, 9, 19, 29, 49, 69]], f"z.{3 - int(log10(table.attrs['prevalence']))}f"
    some = some.assign(interval=_ends(some, "net_benefit", form)).rename(index=percent).rename_axis("risk")
    _table(some, {"net_benefit": ("panel", form), "interval": ("95% interval", ""), "treat_all": ("treat all", form)})


def subgroups(table: DataFrame, column: str, label: str) -> None:
    _say()
    _say(subgroup_sentence(table, column), "bold")
    ends = {"interval": _ends(table, "score"), "ends": _ends(table, "difference", "+.2f")}
    columns = {
        "n_patients": ("patients", ",d"),
        "score": (label, ".2f"),
        "interval": ("95% interval", ""),
        "difference": ("difference", "+.2f"),
        "ends": ("95% interval", ""),
    }
    _table(table.assign(**ends).rename_axis(column), columns)


def learning_curve(adata: AnnData, key: str | None, precision: float) -> None:
    table, (headline, *others) = get.learning_curve(adata, key), get.learning_verdict(adata, key, precision=precision)
    _say(f"\n{headline}", "bold")
    _say(" ".join(others))
    columns = {
        "score": (get.run(adata, key).kind.metric_label, ".2f"),
        "interval": ("95% interval", ""),
        "stability": ("stability", ".2f"),
        "n_markers": ("markers", ".1f"),
    }
    _table(table.assign(interval=_ends(table, "score")).set_index("n_patients").rename_axis("patients"), columns)


def review(adata: AnnData, key: str | None, questions: Questions, precision: float) -> None:
    record = get.run(adata, key)
    evaluation = evaluation_of(record)
    _say(get.verdict(adata, key)[0], "bold")
    if questions.has_aim:
        wanted = {name: value for name, value in questions.given().items() if name != "subgroups"}
        point(get.operating_point(adata, key, **wanted), "On the held-out ROC curve")
    elif record.kind.has_threshold or questions.prevalence is not None:
        operating_points(get.operating_points(adata, key, prevalence=questions.prevalence))
    if "calibration" in record.curves:
        decision_curve(get.decision_curve(adata, key, prevalence=questions.prevalence))
    for column in questions.subgroups or evaluation.options.get("subgroups") or ():
        subgroups(get.subgroups(adata, column, key), column, record.kind.metric_label)
    if record.has_learning_curve:
        learning_curve(adata, key, precision)
    elif record.status == "signal":
        _say(f"\n{validation_sentence(adata, key, precision)}")


def of_validation(validation: Mapping[str, Any], questions: Questions, label: str) -> None:
    if questions.prevalence and "ppv" in validation:
        point({**validation, "notes": []}, "At the frozen threshold")
    if found := validation.get("operating_point"):
        point(found, "On this cohort's ROC curve")
    for column, rows in validation.get("subgroups", {}).items():
        subgroups(DataFrame(rows).set_index("subgroup"), column, label)


def _ends(table: DataFrame, name: str, form: str = ".2f") -> list[str]:
    ends = table[[f"{name}_low", f"{name}_high"]].to_numpy()
    return ["" if isna(low) else f"{low:{form}} to {high:{form}}" for low, high in ends]
