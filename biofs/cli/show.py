"""Results, laid out for standard output."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from anndata import AnnData
from rich import box
from rich.console import Console
from rich.table import Table

from biofs import checks, get, tl
from biofs.cli.session import clear_progress, plain
from biofs.get._record import says_all
from biofs.record.store import read_comparison
from biofs.scales import TRANSFORMS
from biofs.study import Design, Finding, Request, load_study, read_design
from biofs.study.values import Part

MOST_ROWS, RUNNERS_UP, PIPED_WIDTH = 30, 5, 200


def _console() -> Console:
    clear_progress()
    console = Console(highlight=False)
    return console if console.is_terminal else Console(highlight=False, width=PIPED_WIDTH)


def _say(text: str = "", style: str = "") -> None:
    console = _console()
    console.print(plain(text, style), soft_wrap=not console.is_terminal)


def _table(frame: pd.DataFrame, columns: Mapping[str, tuple[str, str | Callable[[Any], str]]]) -> None:
    """Print those of `columns` (name: heading, format) that the frame has, after its index."""
    if "symbol" in frame and frame["symbol"].is_unique and all(map(says_all, frame["symbol"], frame.index)):
        frame = frame.set_index("symbol").rename_axis(frame.index.name)
    columns = {name: column for name, column in columns.items() if name in frame}
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    table.add_column(plain(frame.index.name), overflow="fold")
    for name, (heading, _) in columns.items():
        table.add_column(plain(heading), justify="right" if frame[name].dtype.kind in "fi" else "left", overflow="fold")
    for label, row in zip(frame.index, frame.to_dict("records"), strict=True):
        cells = (
            "" if pd.isna(row[name]) else style(row[name]) if callable(style) else format(row[name], style)
            for name, (_, style) in columns.items()
        )
        table.add_row(plain(label), *map(plain, cells))
    _console().print(table)


def _with_intervals(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(interval=[f"{a:.2f} to {b:.2f}" for a, b in table[["score_low", "score_high"]].to_numpy()])


def _section(title: str, lines: Iterable[str]) -> None:
    if lines := list(lines):
        _say(f"\n{title}", "bold")
        for line in lines:
            _say(f"- {line}")


def _findings(findings: pd.DataFrame, said: Sequence[Finding] = ()) -> None:
    rows = (row for row in findings.itertuples(index=False) if tuple(row) not in said)
    _section("Design findings", (f"{row.level}: {row.finding} {row.advice}" for row in rows))


def written(paths: list[Path]) -> None:
    if len(paths) == 1:
        _say(f"\nWrote {paths[0]}")
    elif paths:
        _say(f"\nWrote {', '.join(path.name for path in paths)} in {paths[0].parent}")


def study(adata: AnnData, settings: dict[str, Any]) -> None:
    design = read_design(adata, Request(**settings))
    outcomes, findings = tl.outcomes(adata), checks.findings(design)
    _say(f"{adata.n_obs:,} samples x {adata.n_vars:,} features", "bold")
    if assay := adata.uns.get("biofs_assay"):
        _say(f"Assay: {assay}")
    if design.values and design.values.blocks:
        _section("Blocks", (_block_line(design, name, part) for name, part in design.values.parts.items()))
    elif design.values:
        _say(f"Scale: {design.transform.suits}; {design.transform.action or 'they are used as they are'}")
    _section("Candidate outcomes", (f"{name}: {text}" for name, text in outcomes["description"].items()))
    if outcomes.empty:
        _say("\nNo column could be an outcome. Add a sample sheet with --samples.")
    _section("Stored runs", (f"{key}: {get.verdict(adata, key)[0]}" for key in get.runs(adata)))
    _findings(findings)
    if findings.empty:
        _say("\nNo design findings." + ("" if "outcome" in settings else " Name an --outcome to check it too."))


def _block_line(design: Design, name: str, part: Part) -> str:
    scale = "" if design.settings.studies else f", {TRANSFORMS[design.settings.of_block(name).transform].suits}"
    return f"{name}: {len(part.columns):,} features in {len(part.rows):,} samples{scale}"


def _blocks(table: pd.DataFrame, label: str) -> None:
    columns = {"n_features": ("features", ","), "n_samples": ("samples", ","), "n_markers": ("markers", ",")}
    if (scored := table["score"].notna()).any():
        ends = table[["loss_low", "loss_high"]].to_numpy()
        table = _with_intervals(table).assign(ends=[f"{low:+.2f} to {high:+.2f}" for low, high in ends])
        table.loc[~scored, ["interval", "ends"]] = ""
        columns |= {"score": (f"{label}\nalone", ".2f"), "interval": ("95% interval", "")}
        columns |= {"loss": ("lost\nwithout it", "+.2f"), "ends": ("95% interval", "")}
    _say()
    _table(table, columns)


def run(adata: AnnData, key: str, findings: pd.DataFrame) -> None:
    record, (headline, *others) = get.run(adata, key), get.verdict(adata, key)
    _say(headline, "bold")
    for sentence in others:
        _say(sentence)
    if "n_studies" in record.performance:
        _say()
        _table(
            get.studies(adata, key).rename_axis("study left out").pipe(_with_intervals),
            {
                "n_samples": ("samples", ","),
                "score": (record.kind.metric_label, ".2f"),
                "interval": ("95% interval", ""),
                "within_score": ("within it alone", ".2f"),
            },
        )
    if record.settings.blocks:
        _blocks(get.blocks(adata, key), record.kind.metric_label)
    _findings(findings, said=record.settings.leaks)
    _say(f"\nOutcome {' and '.join(map(repr, record.settings.outcome))}: {record.description}.")
    _say(f"{record.method} chose {len(record.markers):,} of {record.n_features:,} features{record.account.ending()}.\n")
    table = get.markers(adata, key, runners_up=RUNNERS_UP).rename_axis("marker")
    columns: dict[str, tuple[str, Any]] = {
        "symbol": ("symbol", ""),
        "block": ("block", ""),
        "direction": ("direction", ""),
        "effect": (f"{record.kind.effect_label}*", "+.2f"),
        **{name: (each.label.replace(" ", "\n", 1), each.format) for name, each in record.shown_statistics.items()},
    }
    if "borderline" in table and table["borderline"].any():
        columns["borderline"] = ("", lambda is_borderline: "~" if is_borderline else "")
    chosen, runners_up = table[table["selected"]], table[~table["selected"]]
    if len(chosen):
        _table(chosen.head(MOST_ROWS), columns)
        _say(f"... and {len(chosen) - MOST_ROWS:,} more.\n" if len(chosen) > MOST_ROWS else "")
    if len(runners_up):
        _table(runners_up.rename_axis("runner-up"), columns)
    if len(table):
        doubt = " ~ is borderline." * ("borderline" in columns)
        _say(f"\n* From the samples that chose the markers, so optimistic.{doubt}", "dim")
    _section("Notes", record.all_notes)


def comparison(adata: AnnData) -> None:
    record, table = read_comparison(adata), get.comparison(adata)
    first = table.index[0]
    _say(f"Held-out {record.kind.metric_label} {record.splits}", "bold")
    _say(f"Outcome {' and '.join(map(repr, record.settings.outcome))}: {record.description}.\n")
    table = _with_intervals(table)
    table.iloc[0, table.columns.get_indexer(["overlap", "difference"])] = None
    _table(
        table,
        {
            "score": ("score", ".3f"),
            "interval": ("95% interval", ""),
            "n_markers": ("size", ".1f"),
            "stability": ("stability", ".2f"),
            "seconds": ("time", lambda seconds: f"{seconds:.3f}s"),
            "overlap": ("overlap", ".2f"),
            "difference": ("diff.", "+.3f"),
            "p_value": ("p", ".3f"),
        },
    )
    if len(table) > 1:
        _say(f"\nOverlap, difference and p (a corrected paired test) are against {first}.", "dim")
        clear = table[table["p_adjusted"] < 0.05]
        for word, rows in (("better", clear[clear["difference"] > 0]), ("worse", clear[clear["difference"] < 0])):
            _say(f"Clearly {word} than {first}, allowing for the number of tests: {', '.join(rows.index) or 'none'}.")
    _findings(checks.findings(load_study(adata, record.settings)))
    _section("Notes", record.notes)
