"""The answers that follow once some notebooks have been executed with other parameters."""

from collections.abc import Iterator, Sequence

import pandas as pd

from effdepth.claims.answers import answers
from effdepth.claims.verdicts import claims
from effdepth.experiments.catalogue import NOTEBOOKS, Notebook
from effdepth.experiments.profiles import Profile
from effdepth.files import Folders, executed_folder
from effdepth.notebook.scraps import Executed
from effdepth.publish.verify import result_root


def _verdicts(notebooks: Sequence[Notebook], profile: Profile, folders: Folders) -> Iterator[pd.DataFrame]:
    for notebook in notebooks:
        if root := result_root(notebook, profile, folders):
            yield Executed.read(executed_folder(root, profile.name) / notebook.source.name).frame("verdicts")


def answers_with(changed: Sequence[Notebook], profile: Profile, folders: Folders) -> pd.DataFrame:
    """For the claims that `changed` judge, from the user's executed notebooks, and else from the package's."""
    ids = {each.id for each in changed}
    judged = [claim for claim, about in claims().items() if ids.intersection(about["notebooks"])]
    if not judged:
        return pd.DataFrame()
    names = dict.fromkeys(name for claim in judged for name in claims()[claim]["notebooks"])
    found = answers(pd.concat(_verdicts([NOTEBOOKS[name] for name in names if name in NOTEBOOKS], profile, folders)))
    return found[found["claim"].isin(judged)]
