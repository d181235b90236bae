"""The form's options reach the run, and a run can be validated."""

import json
from pathlib import Path

import pytest

import biofs as bf


async def test_lists_and_switches_reach_the_run(session, study):
    async with session(study) as user:
        for name, value in {"method": "anova", "calibrate": False, "paired": False}.items():
            user.screen.query_one(f"#{name}").value = value
        for name, text in {"n-markers": "3", "include": "SYM30", "exclude": "g1", "candidates": "g1, g3, g35"}.items():
            await user.fill(text, f"#{name}")
        await user.press("enter")
        record = user.screen.run.record
        assert record.markers == ["g30", "g3", "g35"]
        assert (record.settings.calibrate, record.settings.paired) == (False, False)


async def test_a_run_is_validated_in_a_new_cohort(session, evaluated):
    new = bf.datasets.simulate(48, 40, 5, shift=1.4, rng=7)
    new.obs_names = "new" + new.obs_names
    new.write_h5ad("new.h5ad")
    async with session(evaluated) as user:
        await user.press("v")
        await user.fill("new.h5ad")
        user.screen.action_accept()
        await user.settle()
        expected = bf.Panel.from_adata(evaluated).validate(new)
        assert expected["verdict"][0] in user.reads()
    assert json.loads(Path("validation/summary.json").read_text())["score"] == pytest.approx(expected["score"])


async def test_a_refused_validation_keeps_its_answers(session, evaluated):
    new = bf.datasets.simulate(48, 40, 5, shift=1.4, rng=7)
    new.obs_names = "new" + new.obs_names
    new.obs["label"] = new.obs["label"].map({"case": "ill", "control": "well"})
    new = new[:, new.var_names != bf.get.run(evaluated).markers[-1]].copy()
    new.write_h5ad("new.h5ad")
    async with session(evaluated) as user:
        await user.press("v")
        for at, text, cause in ((0, "new.h5ad", "allow_absent"), (6, "yes", "--classes"), (4, "ill, well", "AUC")):
            user.screen.query("Input")[at].value = text
            user.screen.action_accept()
            await user.settle()
            assert cause in user.reads()
    expected = bf.Panel.from_adata(evaluated).validate(new, classes=["ill", "well"], allow_absent=True)
    assert json.loads(Path("validation/summary.json").read_text())["score"] == pytest.approx(expected["score"])
