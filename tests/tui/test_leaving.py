"""Saving, exporting, repeating and quitting."""

import logging
from pathlib import Path

import pandas as pd

import biofs as bf
from biofs import results
from biofs.tui.screens.dialogs import Confirm, Notice
from biofs.tui.screens.study import StudyScreen


async def test_quitting_asks_about_an_unsaved_run_and_can_save_it(session, study):
    async with session(study) as user:
        await user.press("s", "q")
        assert isinstance(user.screen, Confirm)
        await user.press("escape", "ctrl+c", "s")
        markers = user.app.screen_stack[-2].run.record.markers
        await user.pilot.press("enter")
        await user.until(lambda: user.app.return_code == 0)
    assert sorted(path.name for path in Path("results").iterdir()) == sorted(results.FILES)
    assert bf.get.run(bf.read("results/run.h5ad")).markers == markers


async def test_a_saved_run_quits_unasked(session, evaluated):
    async with session(evaluated) as user:
        await user.pilot.press("q")
        await user.until(lambda: user.app.return_code == 0)


async def test_a_new_run_starts_from_the_data_as_they_were(session, study):
    async with session(study) as user:
        await user.press("s", "n", "d")
        assert isinstance(user.screen, StudyScreen)
        assert bf.get.runs(user.screen.adata) == [] and list(user.screen.adata.var) == list(study.var)


async def test_a_new_run_after_a_saved_one_keeps_its_options(session, study):
    bf.tl.hcvr(study, "stage", classes=[3, 1], n_jobs=1)
    async with session(study) as user:
        await user.press("n", "s")
        assert user.screen.run.record.settings == bf.get.run(study).settings


async def test_exporting_asks_before_it_replaces_a_file(session, evaluated):
    Path("markers.csv").write_text("mine")
    async with session(evaluated) as user:
        await user.press("x", "enter", "enter")
        assert Path("markers.csv").read_text() == "mine"
        await user.press("x")
        await user.fill("markers.csv/inside.csv")
        await user.press("enter")
        assert isinstance(user.screen, Notice)
        await user.press("escape", "home", "x", "enter", "y")
    exported = pd.read_csv("markers.csv", index_col="feature")
    pd.testing.assert_series_equal(exported["weight"], bf.get.markers(evaluated)["weight"], check_index_type=False)


async def test_the_python_that_is_shown_repeats_the_run(session, study):
    async with session(study, seed=3) as user:
        await user.press("s", "right", "r", "p")
        run, scope = user.app.screen_stack[-2].run, {}
        assert bf.get.command(run.adata) in user.reads("#body")
        exec(user.app.clipboard, scope)
    pd.testing.assert_frame_equal(bf.get.features(scope["adata"]), bf.get.features(run.adata))


async def test_help_and_notices(session, evaluated, capfd):
    async with session(evaluated) as user:
        await user.press("question_mark")
        assert "Play or pause" in user.sees()
        await user.press("question_mark")
        assert all(word in user.sees("Footer") for word in ("Step", "Play", "Find", "Save", "Help", "Quit"))
        capfd.readouterr()
        logging.getLogger("biofs").warning("[/] a notice")
        await user.until(lambda: [each.message for each in user.app._notifications] == ["[/] a notice"])
    assert capfd.readouterr().err == ""
