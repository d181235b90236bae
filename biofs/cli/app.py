"""The `biofs` command: its subcommands, and how each is started."""

import sys
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

from cyclopts import App, CycloptsError, Group

import biofs as bf
from biofs.base.errors import InputError
from biofs.cli import discovery, process, validation
from biofs.cli.options import MAIN, Others, StudyOptions


def _attended(work: Callable[..., None]) -> Callable[..., None]:
    """A command that shows its progress and answers Ctrl-C. Its imports wait until it runs, so that help is quick."""

    @wraps(work)
    def attend(*arguments: Any, **options: Any) -> None:
        from biofs.cli.session import attended

        def job() -> None:
            with process.loading():
                from biofs.study import same_data

            with same_data():
                work(*arguments, **options)

        attended(job)

    return attend


def tui(
    data: str | None = None,
    /,
    *others: Others,
    study: StudyOptions = StudyOptions(),
    seed: int = 0,
    jobs: int | None = None,
) -> None:
    """Step through a run in the terminal, and see which markers hold.

    Parameters
    ----------
    data
        A study as for biofs run, or a saved run or its folder.
    seed
        Seeds every shuffle.
    jobs
        Threads; by default every core that is allowed.
    """
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise InputError("biofs tui needs a terminal. In a script or a batch job, use biofs run.")
    from biofs.tui import launch

    source = study.source(data or "", *others) if data or study.block else None
    launch(source, study.settings(source) if source else {}, seed=seed, n_jobs=jobs)


def _app() -> App:
    made = App(
        name="biofs",
        help="Fast biomarker selection with an honest score.",
        version=bf.__version__,
        help_format="plaintext",
        result_action="return_value",
        group_arguments=Group("Arguments", sort_key=-1),
        group_parameters=MAIN,
        group_commands=Group("Help", sort_key=9),
    )
    commands: dict[str, list[Any]] = {
        "Find markers": [discovery.demo, discovery.info, discovery.run, tui],
        "Ask more of a study": [discovery.review, discovery.associations, discovery.compare],
        "Take a panel to a new cohort": [validation.predict, validation.validate, validation.recalibrate],
        "Get data": [discovery.geo],
    }
    for place, (title, works) in enumerate(commands.items()):
        group = Group(title, sort_key=place)
        for order, work in enumerate(works):
            made.command(work if work is tui else _attended(work), group=group, sort_key=order)
    return made


app = _app()


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command, and return nothing. Without `arguments` it reads the command line, and owns the process."""
    from biofs.cli.session import complain, escape_unprintable

    if arguments is None:
        process.own()
    escape_unprintable()
    try:
        app(arguments, exit_on_error=False)
    except CycloptsError:
        raise SystemExit(2) from None
    except InputError as error:
        complain(str(error))
        raise SystemExit(2) from None
