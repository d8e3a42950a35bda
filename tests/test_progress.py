"""The progress bar, on made-up estimates."""

from types import SimpleNamespace

import pytest
from helpers import made_up, spec

from effdepth.engine import progress


@pytest.fixture
def shown(monkeypatch):
    """Gives the bar's share and text after a run that is planned to take 1,000 seconds, at some time and estimate."""
    clock = [0]
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: clock[0]))
    bar = progress.ProgressBar([], SimpleNamespace(seconds=lambda *_: 1000), workers=1)

    def show(records, at, left):
        clock[0] = at
        if records:
            bar.note(0, records)
        monkeypatch.setattr(progress, "estimate", lambda *_: SimpleNamespace(seconds=(left, left)))
        bar.show()
        return round(bar._bar.n, 3), bar._bar.postfix

    yield show
    bar.close(complete=False)


def test_the_bar_goes_back_when_a_retry_adds_work(shown):
    assert shown([made_up(spec())], at=1000, left=0)[0] == 1
    assert shown([], at=1100, left=1000)[0] == 0.5


def test_the_epochs_that_a_run_did_not_need_are_not_counted_as_done(shown):
    search = made_up(spec(epochs=100, allowed_errors=2))  # it finds its witness in the first epoch
    assert shown([search], at=10, left=1800) == (0.006, "1 run done, 30 min left")


def test_the_time_left_changes_with_finished_work_and_not_while_waiting_for_it(shown):
    assert shown([], at=600, left=1800)[1] == "0 runs done, 30 min left"
    assert shown([made_up(spec())], at=2030, left=1800)[1] == "1 run done, 60 min left"
    assert shown([], at=3000, left=1800)[1] == "1 run done, 60 min left"
