"""The progress bar, on made-up estimates."""

from types import SimpleNamespace

from helpers import made_up, spec

from effdepth.engine import progress


def test_the_bar_goes_back_when_a_retry_adds_work(monkeypatch):
    clock, left = [0], [100]
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: clock[0]))
    monkeypatch.setattr(progress, "estimate", lambda *_: SimpleNamespace(seconds=(left[0], left[0])))
    bar, shares = progress.ProgressBar([], SimpleNamespace(seconds=lambda *_: 100), workers=1), []
    bar.note(0, [made_up(spec())])
    for left[0] in (0, 100):
        clock[0] += 100
        bar.show()
        shares.append(round(bar._bar.n, 3))
    bar.close(complete=False)
    assert shares == [1, 0.5]
