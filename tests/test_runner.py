"""The ways in which papermill lets a notebook fail quietly, or damage an earlier result."""

import json
import signal
import sys
import threading
import time
from pathlib import Path

import nbformat
import psutil
import pytest
from helpers import TINY, is_alive, start, wait_until

from effdepth import EffdepthError
from effdepth.experiments import catalogue
from effdepth.experiments.profiles import Profile
from effdepth.files import Folders
from effdepth.publish import runner

RESULT, FIGURE = Path("out/notebooks/executed/quick/made_up.ipynb"), Path("out/figures/quick/made_up.png")
DRAW = """import os, pathlib
folder = pathlib.Path(os.environ["EFFDEPTH_STAGE"], "figures", "quick")
folder.mkdir(parents=True)
(folder / "made_up.png").write_text("new")"""


@pytest.fixture
def run(monkeypatch):
    """Executes a notebook of the given cells, over an earlier result."""
    monkeypatch.setattr(catalogue, "BUNDLED", Path.cwd())
    for path in (RESULT, FIGURE):
        path.parent.mkdir(parents=True)
        path.write_text("earlier")

    def call(*sources):
        notebook = catalogue.Notebook("made_up", "", "A test")
        notebook.source.parent.mkdir(exist_ok=True)
        cells = [nbformat.v4.new_code_cell(source) for source in (DRAW, *sources)]
        nbformat.write(
            nbformat.v4.new_notebook(cells=cells, metadata={"language_info": {"name": "python"}}), notebook.source
        )
        return runner.execute(notebook, {}, Profile.find("quick"), Folders.find())

    return call


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1 / 0"], "failed with ZeroDivisionError.*out/failed/made_up.txt"),
        (["import sys; sys.exit(0)", "1"], "stopped before its end"),
        (["import sys; sys.exit(0)"], "stopped before its end"),
        (["os._exit(0)"], "kernel of made_up died"),
    ],
)
def test_a_failure_is_reported_and_keeps_the_earlier_result(run, cells, message):
    with pytest.raises(EffdepthError, match=message):
        run(*cells)
    assert RESULT.read_text() == FIGURE.read_text() == "earlier"


def test_another_pythons_kernel_does_not_win(run, monkeypatch):
    Path("other/kernels/python3").mkdir(parents=True)
    kernel = {"argv": ["false", "{connection_file}"], "display_name": "Other", "language": "python"}
    Path("other/kernels/python3/kernel.json").write_text(json.dumps(kernel))
    monkeypatch.setenv("JUPYTER_PATH", str(Path("other").absolute()))
    executed = nbformat.read(run("import sys; print(sys.prefix)"), 4)
    assert executed.cells[-1].outputs[0].text.strip() == sys.prefix
    assert FIGURE.read_text() == "new"


def test_a_notebook_inherits_nothing_from_an_earlier_one(run, monkeypatch):
    run("import matplotlib; matplotlib.rcParams['font.size'] = 31; os.environ['LEFT'] = 'behind'")
    monkeypatch.setenv("GIVEN", "later")
    asked = "import matplotlib; print(matplotlib.rcParams['font.size'], os.getenv('LEFT'), os.getenv('GIVEN'))"
    assert nbformat.read(run(asked), 4).cells[-1].outputs[0].text == "10.0 None later\n"


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL], ids=lambda how: how.name)
def test_no_kernel_outlives_the_command(how):
    process = start("run", "summary", "tutorial", "--profile", TINY)
    wait_until(lambda: any(child.children() for child in psutil.Process(process.pid).children()))
    kernels = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(how)
    assert "Traceback" not in process.communicate(timeout=60)[0]
    wait_until(lambda: not any(map(is_alive, kernels)), 60)
    assert not Path("out/notebooks").exists()


def test_a_signal_that_another_thread_takes_still_stops_the_notebooks(monkeypatch):
    """The system may hand a signal to any thread, and that doesn't wake the main one."""
    killed = threading.Event()

    def interrupted(*_):
        time.sleep(0.3)  # until the main thread waits
        signal.pthread_kill(threading.get_ident(), signal.SIGUSR1)
        killed.wait(30)

    monkeypatch.setattr(runner, "execute", interrupted)
    monkeypatch.setattr(runner, "kill_kernels", killed.set)
    earlier = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            runner.execute_all({"made_up": {}}, Profile.find("quick"), Folders.find(), 1)
    finally:
        signal.signal(signal.SIGUSR1, earlier)
    assert killed.is_set()
