"""`Summary`: a profile's executed notebooks, as the summary notebooks read them."""

from collections.abc import Callable, Mapping
from typing import Any

import scrapbook

from effdepth.errors import EffdepthError
from effdepth.experiments.catalogue import NOTEBOOKS
from effdepth.files import Folders, executed_folder
from effdepth.notebook import findings
from effdepth.notebook.header import DEMONSTRATION
from effdepth.notebook.markup import escape
from effdepth.notebook.namespace import read_parameters
from effdepth.notebook.scraps import Executed
from effdepth.wording import counted, listed


class Summary:
    def __init__(self, notebook_id: str, namespace: Mapping[str, Any]) -> None:
        """Read the profile's executed notebooks, and say in `extent` which are missing."""
        profile, _ = read_parameters(NOTEBOOKS[notebook_id], namespace)
        folder = executed_folder(Folders.find().out, profile.name)
        paths = {each: folder / each.source.name for each in NOTEBOOKS.values() if each.experiment}
        self.profile = profile
        self.executed = {each: Executed.read(path) for each, path in paths.items() if path.exists()}
        if not self.executed:
            raise EffdepthError(
                f"No notebook of the profile {profile.name} is executed yet. `effdepth run` executes them."
            )
        for notebook, executed in self.executed.items():
            if executed.about["profile"] != profile.name:
                raise EffdepthError(
                    f"{notebook.name} was executed with the profile {executed.about['profile']}, and this summary "
                    f"is of {profile.name}. Profiles are never mixed: run it again, or remove it."
                )
        sources = {notebook.id: executed.about["digest"] for notebook, executed in self.executed.items()}
        self._about: dict[str, Any] = {"profile": profile.name, "sources": sources, "contradicted": []}
        scrapbook.glue("about", self._about, encoder="json")
        missing = [f"`{notebook.name}`" for notebook in profile.notebooks() if notebook not in self.executed]
        changed = [f"`{notebook.name}`" for notebook, each in self.executed.items() if each.about["is_customised"]]
        self.is_shipped = profile.name == "cpu" and not (missing or changed)
        runs = {key for executed in self.executed.values() for key in executed.frame("runs")["key"]}
        self.extent = [
            DEMONSTRATION if profile.is_demonstration else "",
            f"Profile **{escape(profile.name)}**: {counted(len(self.executed), 'notebook')}, "
            f"resting on {counted(len(runs), 'run')}.",
            f"**Missing**, since not executed: {listed(missing)}." if missing else "",
            f"**Made with other parameters than the profile's:** {listed(changed)}." if changed else "",
        ]

    def checked(self, text: str, holds: Callable[[], object]) -> str:
        """Prose about the shipped results. If `holds` fails, it is marked as contradicted, and `verify` fails."""
        if findings.is_borne_out(holds):
            return text
        self._about["contradicted"].append(text)
        scrapbook.glue("about", self._about, encoder="json")  # the last scrap of a name is the one that is read
        return findings.contradicted(text)
