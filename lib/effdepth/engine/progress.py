"""The progress bar of training: plain tqdm on standard error, in estimated seconds of work."""

import sys
import time
from collections.abc import Sequence

from tqdm import tqdm

from effdepth.engine.costs import Costs
from effdepth.engine.plan import WantsRuns, estimate, time_span
from effdepth.store.checkpoint import Checkpoint
from effdepth.store.record import Record
from effdepth.wording import counted


class ProgressBar:
    """The time left is the plan's estimate, corrected by how the finished work compared with its own."""

    def __init__(self, demands: Sequence[WantsRuns], costs: Costs, workers: int) -> None:
        self._demands, self._costs, self._workers = demands, costs, workers
        self._began, self._planned_at, self._planning = time.monotonic(), -1e9, 0.0
        self._done, self._left = 0.0, (0.0, 0.0)
        self._taken = 0.0  # by the work that is done, since an epoch that is under way says nothing of the pace
        self.finished = 0
        self._bar = tqdm(
            total=1,
            file=sys.stderr,
            bar_format="Training {percentage:3.0f}%|{bar}| {elapsed}{postfix}",
            mininterval=0.5 if sys.stderr.isatty() else 20,
            miniters=0,
            ncols=None if sys.stderr.isatty() else 100,
        )

    def note(self, before: int, outcomes: Sequence[Record | Checkpoint]) -> None:
        """A group that stood at epoch `before` has come back."""
        self._taken = time.monotonic() - self._began
        for outcome in outcomes:
            if isinstance(outcome, Record):  # a dead run, or a search that succeeds, ends before its last epoch
                spec, reached = outcome.spec, max([before, *(each.epoch for each in outcome.history)])
                self.finished += 1
            else:
                spec, reached = outcome.progress.spec, outcome.progress.epochs_done
            each_epoch = self._costs.seconds(spec, len(outcomes)) / spec.epochs / self._workers
            self._done += each_epoch * (reached - before)
            gone = each_epoch * ((spec.epochs if isinstance(outcome, Record) else reached) - before)
            self._left = (max(0, self._left[0] - gone), max(0, self._left[1] - gone))

    def show(self) -> None:
        now = time.monotonic()
        if now - self._planned_at > max(5, 200 * self._planning):  # planning takes time from the workers
            self._left = estimate(self._demands, self._costs, self._workers).seconds
            self._planned_at, self._planning = now, time.monotonic() - now
        pace = (self._taken + 30) / (self._done + 30)  # the estimate is trusted until there is evidence
        left = time_span(pace * seconds for seconds in self._left)
        self._bar.set_postfix_str(f"{counted(self.finished, 'run')} done, {left} left", refresh=False)
        share = self._done / (self._done + sum(self._left) / 2 + 1e-9)
        self._bar.update(share - self._bar.n)  # it goes back when a dead run's retry adds work

    def close(self, complete: bool) -> None:
        self._bar.set_postfix_str(f"{counted(self.finished, 'run')} done", refresh=False)
        if complete:
            self._bar.n = 1
        self._bar.close()
