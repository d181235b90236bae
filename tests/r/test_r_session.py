import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from biofs.r import Glmnet, RError, session

X = np.random.default_rng(0).normal(size=(40, 6))
Y = X[:, 0] + X[:, 1] / 2


def fit(**options):
    return Glmnet(n_markers=1, **options).fit(X, Y).order_.tolist()


def test_one_child_serves_every_call_and_thread(bridge):
    fit()
    child = bridge._child
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda _: fit(), range(3))) == [[0]] * 3
    assert bridge._child is child
    assert "rpy2" not in sys.modules


def test_an_error_in_r_is_reported_and_r_lives_on(bridge):
    with pytest.raises(RError, match=r"glmnet stopped with: .*lambda"):
        fit(lambdas=[0.1])
    assert fit() == [0]


def test_a_missing_package_says_what_to_install(bridge):
    with pytest.raises(RError, match=r'install.packages\("absentPackage"\)'):
        bridge.call("glmnet", ("absentPackage",), 60)


def test_a_timeout_ends_r_and_a_crash_is_explained_and_both_are_recovered_from(bridge):
    bridge.stop()
    child = bridge._running()
    with pytest.raises(RError, match=r"no answer in 0\.01 s"):
        fit(timeout=0.01)
    assert child.poll() is not None

    killer = threading.Timer(0.1, bridge._running().kill)  # R takes longer than this to load glmnet
    killer.start()
    with pytest.raises(RError, match="R crashed"):
        bridge.call("glmnet", ("glmnet",), 60)
    killer.join()
    assert fit() == [0]


def test_missing_r_or_rpy2_says_what_to_install(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("R_HOME", raising=False)
    with pytest.raises(RError, match="Install R"):
        session.Session().call("glmnet", ("glmnet",), 60)
    monkeypatch.setenv("R_HOME", str(tmp_path))
    monkeypatch.setattr(session, "find_spec", lambda name: None)
    with pytest.raises(RError, match="extra `r`"):
        session.Session().call("glmnet", ("glmnet",), 60)


def test_an_r_that_cannot_start_is_explained(bridge, monkeypatch, tmp_path):
    monkeypatch.setenv("R_HOME", str(tmp_path))
    with pytest.raises(RError, match="could not start R"):
        session.Session().call("glmnet", ("glmnet",), 60)


def test_a_script_needs_no_main_guard(bridge, tmp_path):
    script = tmp_path / "study.py"
    script.write_text(
        "import numpy as np\nfrom biofs.r import Glmnet\n"
        "X = np.random.default_rng(0).normal(size=(40, 6))\nprint(Glmnet(n_markers=1).fit(X, X[:, 3]).order_)\n"
    )
    assert subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=120).stdout == "[3]\n"
