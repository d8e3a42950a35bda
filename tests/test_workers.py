"""A worker's end must never leave the command waiting."""

import subprocess
import sys
from pathlib import Path

import pytest

# The worker ends after half of its answer, as it may when it is stopped, or is killed for want of memory.
CUT_SHORT = """import os
from multiprocessing.connection import Connection

def half_an_answer(device):
    def send(self, content):
        os.write(self.fileno(), content[: len(content) // 2])
        os._exit(0)
    Connection._send = send

if __name__ == "__main__":
    from effdepth.engine.train import Resources, open_workers

    with open_workers("cpu", Resources(jobs=1)) as workers:
        workers.submit(half_an_answer).result()
"""


@pytest.mark.skipif(sys.platform == "win32", reason="its pipes carry whole messages")
def test_a_worker_that_ends_within_its_answer_is_reported():
    Path("cut_short.py").write_text(CUT_SHORT)
    finished = subprocess.run([sys.executable, "cut_short.py"], capture_output=True, text=True, timeout=120)
    assert "EffdepthError: A worker died" in finished.stderr
