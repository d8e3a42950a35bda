"""Other papers' bounds, each computed on its own network (Table 3)."""

from collections.abc import Sequence
from functools import cached_property

import pandas as pd

from effdepth.errors import EffdepthError
from effdepth.experiments.frames import run_row
from effdepth.experiments.parameters.schema import Settings
from effdepth.experiments.sweep import Sweep
from effdepth.rivals import METHODS
from effdepth.store.runs import Store


class Rivals(Sweep):
    names = frozenset(
        {"rival", "dataset", "train_size", "width", "epochs", "batch_size", "learning_rate"}
        | {"seeds", "first_seed", "device"}
    )

    def __init__(self, settings: Sequence[Settings], store: Store) -> None:
        super().__init__(settings, store)
        if min(setting.size for setting in self.settings) < 12:
            raise EffdepthError(f"The methods {', '.join(METHODS)} divide the training set, so it needs 12 images.")

    @cached_property
    def runs(self) -> pd.DataFrame:
        """A row for each run that didn't diverge, with its bound and the terms that it follows from."""
        rows = []
        for setting, spec, _ in self.needed():
            if (record := self.record(spec)).ending and record.ending.terms:
                own: dict[str, object] = {"method": spec.rival, "epochs": record.history[-1].epoch}
                own["minutes"] = (record.origin.seconds or 0) / 60
                rows.append(run_row(spec, record, setting) | own | record.ending.terms)
        first = ["method", "dataset", "data", "grade", "key", "seed", "epochs", "minutes", "test_error", "bound"]
        return pd.DataFrame(rows) if rows else pd.DataFrame(columns=first)
