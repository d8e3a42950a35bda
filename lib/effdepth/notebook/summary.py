"""`Summary`: the summary notebooks' view of a profile, built from the executed notebooks' scraps alone."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from IPython.display import display

from effdepth.catalogue import NOTEBOOKS, Notebook
from effdepth.claims.register import CLAIMS
from effdepth.claims.verdicts import distinct, verdict_table
from effdepth.errors import EffdepthError
from effdepth.files import Folders, executed_folder
from effdepth.notebook.article import DEMONSTRATION, bullets, show
from effdepth.notebook.given import given_parameters
from effdepth.notebook.scraps import Executed, Results
from effdepth.presentation.markup import escape, to_markdown
from effdepth.wording import counted, listed


class Summary:
    def __init__(self, notebook_id: str, namespace: Mapping[str, Any]) -> None:
        """Read the profile's executed notebooks, and say which are missing."""
        self._profile, _ = given_parameters(NOTEBOOKS[notebook_id], namespace)
        folder = executed_folder(Folders.find().out, self._profile.name)
        paths = {each: folder / f"{each.name}.ipynb" for each in NOTEBOOKS.values() if each.experiment}
        self._read = {notebook: Executed.read(path) for notebook, path in paths.items() if path.exists()}
        if not self._read:
            raise EffdepthError(
                f"No notebook of the profile {self._profile.name} is executed yet. `effdepth run` executes them."
            )
        for notebook, executed in self._read.items():
            if executed.results.profile != self._profile.name:
                raise EffdepthError(
                    f"{notebook.name} was executed with the profile {executed.results.profile}, and this summary is of "
                    f"{self._profile.name}. Profiles are never mixed: run it again, or remove it."
                )
        sources = {notebook.id: executed.results.digest for notebook, executed in self._read.items()}
        Results(notebook=notebook_id, profile=self._profile.name, sources=sources).glue()
        missing = [f"`{notebook.name}`" for notebook in self._profile.notebooks() if notebook not in self._read]
        changed = [f"`{notebook.name}`" for notebook, executed in self._read.items() if executed.results.is_customised]
        runs = {key for executed in self._read.values() for key in executed.results.runs}
        show(
            DEMONSTRATION * self._profile.is_demonstration,
            f"Profile **{escape(self._profile.name)}**: {counted(len(self._read), 'notebook')}, "
            f"resting on {counted(len(runs), 'run')}.",
            f"**Missing**, since not executed: {listed(missing)}." * bool(missing),
            f"**Made with other parameters than the profile's:** {listed(changed)}." * bool(changed),
        )

    def _sections(self) -> Iterator[tuple[Notebook, Executed]]:
        for notebook, executed in self._read.items():
            show(f"### {notebook.item}: [{notebook.title}]({notebook.name}.ipynb)")
            yield notebook, executed

    def findings(self) -> None:
        for _, executed in self._sections():
            show(f"*{escape(executed.results.scale)}*", bullets(executed.results.findings))

    def verdicts(self) -> None:
        if self._profile.is_demonstration:
            show("A demonstration gives none. The `cpu` and `paper` profiles do.")
            return
        verdicts = [
            each for executed in self._read.values() for each in executed.results.verdicts if each.outcome != "not run"
        ]
        tally = listed(
            f"{count} × **{outcome}**" for outcome, count in Counter(each.outcome for each in verdicts).items()
        )
        decided = {verdict.claim for verdict in verdicts}
        others = [f"`{claim.id}`" for claim in distinct(CLAIMS) if claim.id not in decided]
        show(
            f"Outcomes: {tally}.",
            to_markdown(verdict_table(verdicts)) * bool(verdicts),
            f"**Not run:** {listed(others)}.",
        )

    def tables(self) -> None:
        for _, executed in self._sections():
            show(f"**Scale.** {escape(executed.results.scale)}")
            for table in executed.results.tables.values():
                show(table.markdown, f"*{escape(table.caption)}*")

    def gallery(self) -> None:
        for _, executed in self._sections():
            for name, caption in executed.results.figures.items():
                display({"image/png": executed.pictures[name]}, raw=True)
                show(f"*{escape(caption)}*")
