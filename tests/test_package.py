"""What is installed is what is in the tree."""

import inspect
import os
import re
import shutil
import subprocess
import sys
import typing
import zipfile
from pathlib import Path

import numpy as np

import biofs as bf

ROOT = Path(__file__).parents[1]
FOLDERS = {"biofs": "biofs", "tui": "biofs/tui", "data": "biofs/data"}


def test_the_wheel_holds_every_file_and_works_outside_the_checkout(tmp_path):
    source = tmp_path / "source"
    for folder in FOLDERS:
        shutil.copytree(ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    expected = {
        f"{package}/{file.relative_to(source / folder).as_posix()}"
        for folder, package in FOLDERS.items()
        for file in (source / folder).rglob("*")
        if file.is_file()
    }
    subprocess.run([sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, source], check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == expected
        wheel.extractall(tmp_path / "site")
    code = "import biofs.tui, biofs.data; assert biofs.datasets.spambase().n_vars == 57; print(biofs.data.__file__)"
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=environment, text=True)
    assert printed.startswith(str(tmp_path / "site"))


def test_only_the_command_line_imports_the_terminal_ui():
    # import-linter looks for packages on disk, and so misses tui/.
    def importing(folder, package):
        pattern = rf"^\s*(from|import) biofs(\.| import ){package}\b"
        return [
            file.name for file in (ROOT / folder).rglob("*.py") if re.search(pattern, file.read_text(), re.MULTILINE)
        ]

    assert importing("biofs", "tui") == ["app.py"]
    assert importing("tui", "cli") == []


def public_objects():
    for name in bf.__all__:
        own = getattr(bf, name)
        yield name, own
        if inspect.ismodule(own):
            yield from ((f"{name}.{each}", getattr(own, each)) for each in own.__all__)
    yield from ((f"Panel.{name}", getattr(bf.Panel, name)) for name in vars(bf.Panel) if not name.startswith("_"))


def test_every_public_name_has_a_docstring_and_results_say_what_they_are():
    objects = {name: each for name, each in public_objects() if callable(each) or isinstance(each, property)}
    objects = {name: each for name, each in objects.items() if not typing.get_origin(each)}
    assert {"read", "pl.roc", "get.Step", "pp.pool", "Panel.markers"} < set(objects)
    assert [name for name, each in objects.items() if not each.__doc__] == []
    silent = [
        name
        for name, each in objects.items()
        if inspect.isroutine(each)
        and not name.startswith("pp.")  # some of these refer to a sibling's result
        and inspect.signature(each).return_annotation is not None
        and "Returns\n" not in each.__doc__
    ]
    assert silent == []


def test_the_examples_equal_their_sources(real_set, shared_data):
    ours, theirs = bf.datasets.leukemia(), real_set("all_bcrabl")
    assert ours.var_names.tolist() == theirs.var_names.tolist()
    assert ours.obs["label"].to_dict() == theirs.obs["label"].to_dict()
    np.testing.assert_allclose(ours.X, theirs.X, atol=6e-5)
    table, spam = np.loadtxt(shared_data / "spambase.csv", delimiter=",", skiprows=1), bf.datasets.spambase()
    np.testing.assert_allclose(np.c_[spam.X, spam.obs["label"] == "spam"], table, rtol=1e-6)
    assert sum(file.stat().st_size for file in (ROOT / "data").glob("*.*")) < 5e6
