"""`Article`: the little that a notebook needs besides its prose."""

import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from IPython.display import Image, Markdown, clear_output, display
from matplotlib.figure import Figure

from effdepth.catalogue import NOTEBOOKS
from effdepth.claims.verdicts import claims_of, distinct, judge
from effdepth.execution.fill import Resources, fill
from effdepth.experiments.experiment import Experiment
from effdepth.files import STAGE_VARIABLE, Folders, figures_folder, write_atomically
from effdepth.notebook.given import given_parameters
from effdepth.notebook.scraps import Results, Table, glue_view
from effdepth.plots.style import render
from effdepth.presentation import markup, scale, tables
from effdepth.presentation.markup import escape
from effdepth.profiles import paper_experiment
from effdepth.store import Store
from effdepth.wording import counted

DEMONSTRATION = (
    "**This is a demonstration.** The quick profile is tuned to show the argument in minutes, "
    "with small networks and few repeats. It gives no verdict on the paper."
)


def show(*paragraphs: str) -> None:
    display(Markdown("\n\n".join(filter(None, paragraphs))))


def bullets(sentences: Iterable[str]) -> str:
    return "\n".join(f"- {escape(sentence)}" for sentence in sentences)


class Article:
    """Shows a notebook's results with captions made from its parameters, saves them, and glues them."""

    def __init__(self, notebook_id: str, namespace: Mapping[str, Any]) -> None:
        """Check the parameters in `namespace`, the notebook's globals, and show how they differ from the paper's."""
        self._notebook, self._folders = NOTEBOOKS[notebook_id], Folders.find()
        self._profile, overrides = given_parameters(self._notebook, namespace)
        store = Store(self._folders.store)
        self._experiment = self._profile.experiment(self._notebook, store, [overrides])
        self._paper = paper_experiment(self._notebook, store)
        self._results = Results(
            notebook=notebook_id,
            profile=self._profile.name,
            parameters=self._experiment.parameters(),
            is_customised=not self._profile.file(self._notebook).exists()
            or self._experiment.parameters() != self._profile.experiment(self._notebook, store).parameters(),
        )
        self._show_differences()

    def _show_differences(self) -> None:
        different = scale.differences(self._experiment, self._paper)
        yardstick = NOTEBOOKS[self._notebook.compared_with or self._notebook.id].item
        opening = f"Profile **{escape(self._profile.name)}**{', with changes' * self._results.is_customised}."
        if different.empty:
            comparison = f"The settings are the paper's own for {yardstick}, as the `paper` profile gives them."
        else:
            comparison = f"These settings differ from the paper's for {yardstick}:\n\n{markup.to_markdown(different)}"
        show(DEMONSTRATION * self._profile.is_demonstration, f"{opening} {comparison}")

    def experiment(self) -> Any:
        """The notebook's experiment, with every run in hand. Those that are missing are trained first."""
        if fill({self._notebook.id: self._experiment}, self._folders.data, Resources()):
            clear_output()  # the progress bar
        self._results.scale = scale.scale_line(self._experiment)
        diverged = [record for record in self._experiment.records() if record.ending is None]
        warning = (
            f"**{counted(len(diverged), 'run')} diverged**, and no average or curve includes "
            f"{'it' if len(diverged) == 1 else 'them'}: {', '.join(f'`{record.key}`' for record in diverged[:20])}."
        )
        show(f"**Scale.** {escape(self._results.scale)}", warning * bool(diverged))
        return self._experiment

    def _save(self, name: str, files: Mapping[str, bytes]) -> None:
        folder = figures_folder(Path(os.environ.get(STAGE_VARIABLE) or self._folders.out), self._profile.name)
        for ending, content in files.items():
            write_atomically(folder / f"{name}.{ending}", content)

    def figure(self, figure: Figure, caption: str, name: str = "", measured: bool = True) -> None:
        """The notebook's main figure, or with `name` a further one."""
        name = f"{self._notebook.id}_{name}" if name else self._notebook.name
        line = self._results.scale if measured else "An illustration: no network was trained for it."
        files = render(figure, line)
        self._save(name, files)
        self._results.figures[name] = f"{caption} {line}"
        glue_view("figure", name, Image(files["png"], alt=caption))
        show(f"*{escape(self._results.figures[name])}*")

    def table(self, make: Callable[[Experiment], pd.DataFrame], caption: str) -> None:
        """`make` is one of the functions in `presentation.tables`."""
        name, table = f"{self._notebook.id}_{make.__name__}", make(self._experiment)
        files, shown = markup.to_files(table), markup.to_markdown(table)
        self._save(name, {ending: text.encode() for ending, text in files.items()})
        self._results.tables[name] = Table(caption=caption, csv=files["csv"], markdown=shown)
        glue_view("table", name, Markdown(shown))
        show(f"*{escape(caption)}*")

    def say(self, text: str) -> None:
        show(escape(text))

    def find(self, sentences: list[str]) -> None:
        """Show findings, and keep them for the summary."""
        self._results.findings += sentences
        show(bullets(sentences or ["No run finished, so nothing is measured."]))

    def _verdicts(self) -> str:
        if not (claims := claims_of(self._notebook.id)):
            return ""
        if self._profile.is_demonstration:
            return "**Verdicts.** A demonstration gives none. The `cpu` and `paper` profiles do."
        self._results.verdicts = judge(self._notebook.id, self._experiment, self._paper)
        lines = ["**Verdicts**, by rules that were fixed before any result. Their tolerances are this project's own."]
        for claim in distinct(claims):
            lines.append(f"- {escape(claim.statement)} (`{claim.id}`). It holds if {escape(claim.test)}.")
            lines += [
                f"    - {escape(each.subject)}: **{each.outcome}**, at {each.extent}. {escape(each.evidence)}"
                for each in self._results.verdicts
                if each.claim == claim.id
            ]
        return "\n".join(lines)

    def close(self) -> None:
        """Show the verdicts and where the runs came from, and glue everything for the summaries."""
        again = tables.replicate_distances(self._experiment)
        replicates = (
            ""
            if again.empty
            else f"**Trained again.** Replicates never replace a record.\n\n{markup.to_markdown(again)}"
        )
        show(self._verdicts(), f"**Runs.** {escape(scale.provenance(self._experiment))}", replicates)
        self._results.runs = {record.key: record.digest for record in self._experiment.records()}
        self._results.glue()
