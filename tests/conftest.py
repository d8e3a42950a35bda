import os

import pytest

# torch reads this when it is imported, before any fixture. Its threads would spin while they wait for a busy core.
os.environ["OMP_NUM_THREADS"] = "1"
# The tests fill the cores already, and each worker takes seconds to load torch. A test that wants two passes --jobs.
os.environ["LOKY_MAX_CPU_COUNT"] = "1"


@pytest.fixture(autouse=True, scope="session")
def isolated(tmp_path_factory):
    """No test reaches the network, or reads a user's folders."""
    with pytest.MonkeyPatch.context() as patch:
        for name in ("OUT", "STORE", "DATA"):
            patch.delenv(f"EFFDEPTH_{name}", raising=False)
        patch.setenv("EFFDEPTH_MIRROR", "off")
        patch.setenv("EFFDEPTH_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def effdepth(capsys):
    """The command, in this process. Returns its exit status and what it printed."""
    from effdepth.cli.commands import invoke

    def call(*arguments):
        status = invoke([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        return status, printed.out, printed.err

    return call
