"""A search for an MNIST witness at p = 0.1, against one of the protocol's attempts on the same set. On one core."""

import time

from effdepth.data import sources
from effdepth.engine.training import devices
from effdepth.engine.training.group import Group
from effdepth.engine.training.inputs import DeviceData
from effdepth.engine.training.search_run import SearchRun
from effdepth.experiments.parameters.schema import Settings
from effdepth.experiments.setups import Setup
from effdepth.files import Folders
from effdepth.store.record import Record

SPLIT, GUESS, CLEAN_DEPTH = 1, 0.1, 5


def main() -> None:
    values = {"dataset": "mnist", "architecture": "conv", "width": 50, "depths": [10], "epochs": 200}
    setting = Setup(Settings.of(values | {"search_epochs": 35}), sources.describe("mnist"), uses_splits=True)
    data = DeviceData(sources.load("mnist", Folders.find().data), devices.prepare("cpu", threads=1))
    attempt = Group([setting.spec("s1+s2", CLEAN_DEPTH, 0, GUESS, SPLIT)], data)

    def one_epoch() -> float:
        began = time.process_time()
        attempt.advance(0)
        return time.process_time() - began

    before, began = one_epoch(), time.process_time()
    record = SearchRun(setting.search(3, GUESS, SPLIT, 0), data).advance()[0]
    seconds, whole = time.process_time() - began, (before + one_epoch()) / 2 * attempt.spec.epochs
    if not (isinstance(record, Record) and record.is_witness):
        raise SystemExit("The search found no witness, so its time says nothing.")
    print(f"A witness: {seconds:.0f} s. An attempt, from two epochs: {whole:.0f} s. That is 1/{whole / seconds:.0f}.")


if __name__ == "__main__":
    main()
