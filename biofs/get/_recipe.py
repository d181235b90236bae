"""The command and the Python that repeat a run."""

import shlex
from typing import Any

from anndata import AnnData

from biofs.base.options import as_list
from biofs.datasets.source import Source
from biofs.record.params import encode
from biofs.record.store import read_run
from biofs.record.types import QUESTIONS, Run
from biofs.selectors.registry import HOMES, METHODS
from biofs.study import Request

EVALUATION_DEFAULTS = {
    "folds": 5,
    "repeats": 2,
    "model": "ridge",
    "permutations": 0,
    "studies": "auto",
    "by_block": True,
}
EVALUATION_DEFAULTS |= dict.fromkeys(QUESTIONS)


def command(adata: AnnData, key: str | None = None) -> str | None:
    """The `biofs run` command that repeats the run, or `None` where it used what only Python can give.

    Returns
    -------
    One line for a shell, or `None`.
    """
    record, source = read_run(adata, key), Source.of(adata) or Source("DATA")
    params, evaluation = _params(record), _evaluation(record)
    if record.method not in HOMES or {"rng", "model", "studies"} & set(evaluation):
        return None
    if not all(isinstance(value, str | int | float) for value in params.values()):
        return None
    settings = _settings(record)
    if "copies" in settings:
        return None
    outcome, *event = settings.pop("outcome")
    options: dict[str, Any] = {
        "block": source.blocks,
        "for_block": {name: ",".join(as_list(value)) for name, value in source.reading.items() if ":" in name},
        "on": source.on,
        **{name: value for name, value in source.reading.items() if ":" not in name},
        **source.pooling,
        "where": source.where,
        "outcome": outcome,
        "event": event,
    }
    if source.pattern and outcome == source.pattern_column:
        options |= {"outcome": source.pattern[0], "pattern": source.pattern[1]}
    settings |= {name: "none" for name, value in settings.items() if value is None}
    settings["classes"] = [",".join(names) for names in settings.get("classes", [])]
    options |= settings | {"method": record.method} | params | evaluation | {"seed": record.seed}
    words = ["biofs", "run", *filter(None, [source.data]), *source.others]
    for name, value in options.items():
        if isinstance(value, dict):
            words += [word for key, each in value.items() for word in (f"--{name.replace('_', '-')}", f"{key}={each}")]
            continue
        flag, values = f"--{name.replace('_', '-')}", [str(each) for each in as_list(value)]
        if isinstance(value, bool) and name in (*settings, *evaluation):
            words.append(flag if value else f"--no-{flag[2:]}")
        elif any(each.startswith("-") for each in values) or name in ("where", *source.pooling):
            words += [f"{flag}={each}" for each in values]
        elif values:
            words += [flag, *values]
    words += ["--learning-curve"] * record.has_learning_curve
    return shlex.join([*words, *([] if record.evaluation else ["--no-evaluate"]), "--out", "results"])


def python(adata: AnnData, key: str | None = None) -> str:
    """The Python that repeats the run.

    Returns
    -------
    Source code, as text.
    """
    record, source = read_run(adata, key), Source.of(adata)
    settings = _settings(record)
    outcome = settings.pop("outcome")
    lines = ["import biofs as bf", ""]
    if source is None:
        lines.append("adata = ...  # your AnnData")
    elif source.others:
        lines.insert(1, "from biofs.datasets.source import Source")
        lines.append(f"adata = {source!r}.load({outcome!r}, {outcome!r})")
    elif source.is_example:
        lines.append(f"adata = bf.datasets.{source.data}()")
    else:
        used = [
            *outcome,
            *(name for option in ("groups", "batch", "covariates") for name in as_list(settings.get(option))),
        ]
        used += [*source.reading.get("annotation", ()), *_evaluation(record).get("subgroups", ())]
        used += [condition.partition("=")[0] for condition in source.where]
        for name, file in source.blocks.items():
            read = _call(
                "bf.read",
                [file],
                source.reading_of(name) | {"annotation": [*used, *(each.rpartition("=")[2] for each in source.on)]},
            )
            lines += [*["blocks = {}"] * (len(lines) == 2), f"blocks[{name!r}] = {read}"]
        if source.blocks:
            lines.append(f"adata = bf.pp.stack(blocks{f', on={source.joined_on!r}' * bool(source.on)})")
        else:
            lines.append(f"adata = {_call('bf.read', [source.data], source.reading | {'annotation': used})}")
    if source and source.where and not source.others:
        lines.append(f"adata = {_call('bf.pp.where', [..., *source.where], {})}")
    if source and source.pattern and not source.others:
        lines.append(_call("bf.io.label_from", [..., *source.pattern], {"key_added": source.pattern_column}))
    arguments = [..., outcome[0] if len(outcome) == 1 else tuple(outcome)]
    params, tool = _params(record), record.method
    if tool not in ("stackfeat", "hcvr"):
        tool, arguments = "select", [*arguments, params.pop("estimator") if tool == "adapted" else tool]
    lines.append(_call(f"bf.tl.{tool}", arguments, settings | params | {"rng": record.seed}))
    if record.evaluation:
        lines.append(_call("bf.tl.evaluate", [...], {"key": record.method} | _evaluation(record)))
    if record.has_learning_curve:
        lines.append(_call("bf.tl.learning_curve", [...], {"key": record.method}))
    return "\n".join(lines)


def _settings(record: Run) -> dict[str, Any]:
    """The study's settings, without those that leaving them out would give."""
    settings = record.settings
    options, usual = settings.options(), vars(Request())
    usual["copies"] = options["groups"] is not None
    return {name: value for name, value in options.items() if value != usual[name]}


def _params(record: Run) -> dict[str, Any]:
    """The selector's options that are not its defaults."""
    defaults = encode(METHODS[record.method]().get_params(deep=False)) if record.method in HOMES else {}
    return {
        name: value for name, value in record.params.items() if name != "random_state" and value != defaults.get(name)
    }


def _evaluation(record: Run) -> dict[str, Any]:
    if record.evaluation is None:
        return {}
    options = EVALUATION_DEFAULTS | record.evaluation.options | {"rng": record.evaluation.options["seed"]}
    if "studies" in record.evaluation.tables:  # the studies were the folds
        options |= {"folds": 5, "repeats": 2}
    return {
        name: options[name]
        for name, default in (EVALUATION_DEFAULTS | {"rng": record.seed}).items()
        if options[name] != default
    }


def _call(function: str, arguments: list[Any], options: dict[str, Any]) -> str:
    """`...` stands for `adata`. An estimator is written as its constructor."""

    def spelt(value: Any) -> str:
        if isinstance(value, dict) and "$estimator" in value:
            return _call(value["$estimator"], [], value["params"])
        return "adata" if value is ... else repr(value)

    return f"{function}({', '.join([*map(spelt, arguments), *(f'{k}={spelt(v)}' for k, v in options.items())])})"
