"""`Article`: the little that a notebook needs besides its prose."""

import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from IPython.display import Image, Markdown, clear_output, display
from matplotlib.figure import Figure

from effdepth.catalogue import NOTEBOOKS
from effdepth.claims.register import claims_of
from effdepth.claims.verdicts import judge
from effdepth.execution.train import Resources, train_missing
from effdepth.experiments.bound import Bound
from effdepth.experiments.rivals import Rivals
from effdepth.files import STAGE_VARIABLE, Folders, figures_folder, write_atomically
from effdepth.notebook.namespace import REPLAYED, read_parameters
from effdepth.notebook.scraps import Results, Table, glue_view
from effdepth.plots.style import render
from effdepth.presentation import markup, scale, tables
from effdepth.presentation.answers import verdict_list
from effdepth.presentation.markup import escape
from effdepth.profiles import paper_experiment
from effdepth.store import Store
from effdepth.wording import counted

DEMONSTRATION = (
    "**This is a demonstration.** The quick profile is tuned to show the argument in minutes, "
    "with small networks and few repeats. It gives no verdict on the paper."
)
View = Callable[[pd.DataFrame], pd.DataFrame]


def show(*paragraphs: str) -> None:
    display(Markdown("\n\n".join(filter(None, paragraphs))))


def bullets(sentences: Iterable[str]) -> str:
    return "\n".join(f"- {escape(sentence)}" for sentence in sentences)


def captioned(caption: str, profile: str, name: str, *endings: str) -> str:
    """A caption with links to its files, as seen from an executed notebook."""
    folder = figures_folder(Path("../../.."), profile).as_posix().replace(" ", "%20")
    return f"*{escape(caption)}* " + " ".join(f"[{end.upper()}]({folder}/{name}.{end})" for end in endings)


class Article:
    """Shows a notebook's results with captions made from its parameters, saves them, and glues them."""

    def __init__(self, notebook_id: str, namespace: Mapping[str, Any]) -> None:
        """Check the parameters in `namespace`, the notebook's globals, and show how they differ from the paper's."""
        self._notebook, self._folders = NOTEBOOKS[notebook_id], Folders.find()
        self._profile, overrides = read_parameters(self._notebook, namespace)
        store = Store(self._folders.store)
        self._experiment = self._profile.experiment(self._notebook, store, [overrides])
        self._paper = paper_experiment(self._notebook, store)
        self._replayed: Results | None = namespace.get(REPLAYED)
        if self._replayed:
            self._experiment.only_seen = set(self._replayed.seen_unasked)
        self._results = Results(
            notebook=notebook_id,
            profile=self._profile.name,
            parameters=self._experiment.parameters(),
            is_customised=not self._profile.file(self._notebook).exists()
            or self._experiment.parameters() != self._profile.experiment(self._notebook, store).parameters(),
        )
        opening = f"Profile **{escape(self._profile.name)}**{', with changes' if self._results.is_customised else ''}."
        show(DEMONSTRATION if self._profile.is_demonstration else "", f"{opening} {self._differences()}")
        if accounts := self._experiment.accounts:
            show(*map(escape, accounts))

    def _differences(self) -> str:
        if self._paper is None:
            return "The paper has no such experiment."
        yardstick = NOTEBOOKS[self._notebook.compared_with or self._notebook.id]
        whose = f"the paper's own for {yardstick.item}" if yardstick.is_papers else "the methods' own"
        if not yardstick.is_papers and all(each.grade == "paper" for each in self._experiment.settings):
            return "Each method that is run here has its own settings."
        if (different := scale.differences(self._experiment, self._paper)).empty:
            return f"The settings are {whose}, as the `paper` profile gives them."
        return f"These settings differ from {whose}:\n\n{markup.to_markdown(different)}"

    def experiment(self) -> Any:
        """The notebook's experiment, with every run in hand. Those that are missing are trained first."""
        if train_missing({self._notebook.id: self._experiment}, self._folders.data, Resources()):
            clear_output()  # the progress bar
        self._results.scale = scale.scale_line(self._experiment)
        diverged = [record for record in self._experiment.records() if record.ending is None]
        warning = (
            f"**{counted(len(diverged), 'run')} diverged**, and no average or curve includes "
            f"{'it' if len(diverged) == 1 else 'them'}: {', '.join(f'`{record.key}`' for record in diverged[:20])}."
        )
        show(f"**Scale.** {escape(self._results.scale)}", warning if diverged else "")
        return self._experiment

    def other(self, notebook_id: str) -> Any:
        """Another notebook's experiment in this profile, if all its runs are in hand. Nothing is trained for it."""
        if (notebook := NOTEBOOKS[notebook_id]) not in self._profile.notebooks():
            return None
        experiment = self._profile.experiment(notebook, self._experiment.store)
        return None if experiment.missing() else experiment

    def _save(self, name: str, files: Mapping[str, bytes]) -> None:
        folder = figures_folder(Path(os.environ.get(STAGE_VARIABLE) or self._folders.out), self._profile.name)
        for ending, content in files.items():
            write_atomically(folder / f"{name}.{ending}", content)

    def figure(self, figure: Figure, caption: str, name: str = "", measured: bool = True, scale: str = "") -> None:
        """The notebook's main figure, or with `name` a further one.

        The experiment's scale and grade are written under it. Give `scale` if it shows fewer runs, or others too.
        """
        name = f"{self._notebook.id}_{name}" if name else self._notebook.name
        line = (scale or self._results.scale) if measured else "An illustration: no network was trained for it."
        files = {} if self._replayed else render(figure, line)  # pictures differ between systems, and aren't compared
        self._save(name, files)
        self._results.figures[name] = f"{caption} {line}"
        glue_view("figure", name, Image(files.get("png", b""), format="png", alt=caption))
        show(captioned(self._results.figures[name], self._profile.name, name, "pdf"))

    def _write_table(self, name: str, table: pd.DataFrame, caption: str, view: View | None, missing: str) -> Table:
        files, rows = markup.to_files(table), view(table) if view else table
        self._save(name, {ending: text.encode() for ending, text in files.items()})
        shown = markup.to_markdown(rows, missing) if len(rows) else "There are none."
        glue_view("table", name, Markdown(shown))
        show(captioned(caption, self._profile.name, name, "csv"))
        return Table(caption=caption, csv=files["csv"], markdown=shown)

    def table(
        self,
        make: pd.DataFrame | Callable[[Any], pd.DataFrame],
        caption: str,
        name: str = "",
        view: View | None = None,
        missing: str = "",
    ) -> None:
        """Show a table, and save it as CSV and LaTeX. `make` is a DataFrame, or a function of the experiment.

        `name` names its files. With `view`, only that view of it is shown. `missing` stands in its empty cells.
        """
        table = make(self._experiment) if callable(make) else make
        name = f"{self._notebook.id}_{name or getattr(make, '__name__', f'table{len(self._results.tables) + 1}')}"
        if any(table.index.names):
            table = table.reset_index()
        self._results.tables[name] = self._write_table(name, table, caption, view, missing)

    def agree(self, derived: Any, library: Any, tolerance: float = 1e-7) -> None:
        """Stop unless values derived in the notebook are those that the library computed for the claims."""
        ours, theirs = (np.asarray(values, float) for values in (derived, library))
        np.testing.assert_equal(ours.shape, theirs.shape, "The notebook and the library have different rows.")
        np.testing.assert_allclose(ours, theirs, tolerance, 1e-12, err_msg="The notebook and the library disagree.")
        show(f"✓ The library has the same {counted(ours.size, 'value')}." if ours.size else "Not measured.")

    def say(self, text: str) -> None:
        show(escape(text))

    def find(self, sentences: list[str]) -> None:
        """Show findings, and keep them for the summary."""
        self._results.findings += sentences
        show(bullets(sentences or ["No run finished, so nothing is measured."]))

    def _show_verdicts(self) -> None:
        if self._profile.is_demonstration:
            show("**Verdicts.** A demonstration gives none. The `cpu` and `paper` profiles do.")
        else:
            self._results.verdicts = judge(self._notebook.id, self._experiment, self._paper)
            show(verdict_list(self._notebook.id, self._results.verdicts))

    def _show_runs(self) -> None:
        experiment, prefix = self._experiment, self._notebook.id
        if isinstance(experiment, Bound) and len(experiment.trials):
            show("**Trials.** Each is one indicator of F. The file has a row for each, with the keys of its networks.")
            caption = (
                "For each cell: the least NCC error of a trial, that network's train error, and the trials' median."
            )
            self._write_table(f"{prefix}_trials", tables.trials(experiment), caption, tables.trials_by_cell, "")
        show(f"**Runs.** {escape(scale.provenance(experiment))} `effdepth train --key KEY --retrain` repeats one.")
        runs = tables.run_rows(experiment)
        caption = f"{len(tables.first_runs(runs))} of the {counted(len(runs), 'run')}. The file has all."
        no_depth = "not probed" if isinstance(experiment, Rivals) else "none"
        self._write_table(f"{prefix}_runs", runs, caption, tables.first_runs, no_depth)
        if len(again := tables.replicate_distances(experiment)):
            show("**Trained again.** Replicates never replace a record.", markup.to_markdown(again))

    def close(self) -> None:
        """Show the verdicts and the runs behind them, and glue everything for the summaries."""
        if claims_of(self._notebook.id):
            self._show_verdicts()
        self._show_runs()
        self._results.runs = {record.key: record.digest for record in self._experiment.records()}
        self._results.seen_unasked = sorted(self._experiment.seen_unasked())
        self._results.glue()
