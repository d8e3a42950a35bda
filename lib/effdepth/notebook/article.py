"""`Article`: the little that a notebook needs besides its own prose, pandas and seaborn."""

import hashlib
import inspect
import json
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pandas as pd
import scrapbook
from IPython.display import Image, Markdown, clear_output, display
from matplotlib import pyplot as plt
from matplotlib.figure import Figure

from effdepth.claims import verdicts
from effdepth.engine.train import Resources, train_missing
from effdepth.errors import EffdepthError
from effdepth.experiments import grades, listing
from effdepth.experiments.catalogue import NOTEBOOKS
from effdepth.experiments.experiment import Experiment
from effdepth.experiments.profiles import paper_experiment
from effdepth.files import STAGE_VARIABLE, Folders, figures_folder, write_together
from effdepth.notebook import findings, header, markup
from effdepth.notebook.markup import escape
from effdepth.notebook.namespace import read_parameters
from effdepth.notebook.scraps import glue_frame, glue_view
from effdepth.notebook.style import has_seeds_band, render, unset_style
from effdepth.store.runs import Store
from effdepth.wording import listed

# `effdepth verify` sets this to the digests of the records that the checked copy showed unasked, such as replicates.
REPLAY_VARIABLE = "EFFDEPTH_REPLAY"
PARTIAL_VARIABLE = "EFFDEPTH_PARTIAL"  # if it has a value, runs that are missing are left out instead of trained
LEAD = "effdepth/lead"  # in the metadata of the output with which a page opens
_RUNS_SHOWN = 12


def show(*paragraphs: str) -> None:
    display(Markdown("\n\n".join(filter(None, paragraphs))))


def captioned(caption: str, file: Path) -> str:
    """A caption with a link to its file."""
    return f"*{escape(caption)}* [{file.suffix[1:].upper()}]({quote(file.as_posix())})"


def linked_folder(profile: str) -> Path:
    """The folder of pictures and tables, as seen from a notebook that `effdepth run` has executed."""
    return figures_folder(Path("../../.."), profile)


def picture(png: bytes, alt: str) -> Image:
    return Image(png, format="png", metadata={"alt": alt})  # Colab's IPython has no argument for it


def verdict_line(verdict: Any) -> str:
    extent = "; ".join(filter(None, [verdict.grade, verdict.repeats]))
    subject = f": {verdict.subject} ({extent})" if verdict.subject else ""
    return f"- **{verdict.outcome}**{escape(f'{subject}. {verdicts.evidence(verdict)}')}"


def _verdict_lines(given: pd.DataFrame) -> str:
    """Verdicts that lack a number for the same reason share a line."""
    has_number = given["number"].notna()
    lines = [verdict_line(each) for each in given[has_number].itertuples()]
    for _, own in given[~has_number].groupby(["outcome", "note"], sort=False):
        subjects = "; ".join(own["subject"])
        shared = own.assign(subject=subjects, grade=listed(own["grade"]), repeats="") if len(own) > 1 else own
        lines.append(verdict_line(next(shared.itertuples())))
    return "\n".join(lines)


class Article:
    """Shows a notebook's figures, tables and verdicts, saves them, and glues them as scraps."""

    def __init__(self, notebook_id: str, namespace: Mapping[str, Any]) -> None:
        """Check the parameters in `namespace`, which is the notebook's globals."""
        self._notebook, self._folders = NOTEBOOKS[notebook_id], Folders.find()
        self._profile, overrides = read_parameters(self._notebook, namespace)
        store = Store(self._folders.store)
        self._experiment = self._profile.experiment(self._notebook, store, [overrides])
        if is_partial := bool(os.environ.get(PARTIAL_VARIABLE) and self._experiment.missing()):
            self._experiment = self._profile.experiment(self._notebook, store, [overrides], is_partial)
        self._paper = paper_experiment(self._notebook, store)
        if REPLAY_VARIABLE in os.environ:
            self._experiment.only_seen = set(os.environ[REPLAY_VARIABLE].split())
        parameters = self._experiment.parameters()
        is_customised = not self._profile.file(self._notebook).exists()
        is_customised = is_customised or parameters != self._profile.experiment(self._notebook, store).parameters()
        self._about: dict[str, Any] = {"id": notebook_id, "profile": self._profile.name, "is_customised": is_customised}
        self._about |= {"parameters": parameters, "scale": "", "others": []}
        self._about["absent"] = len(self._experiment.absent) if is_partial else 0
        self._about |= {"figures": {}, "tables": {}, "findings": [], "contradicted": [], "rules": {}}
        self._verdicts, self._digest = [verdicts.not_run([], "")], hashlib.sha256()
        self._saved, self._linked = self._places()
        plt.style.use(unset_style())
        self._others: dict[str, Experiment] = {}

    def experiment(self) -> Any:
        """The notebook's experiment, with every run in hand. Those that are missing are trained first."""
        if train_missing({self._notebook.id: self._experiment}, self._folders.data, Resources()):
            clear_output()  # the progress bar
        if not any(record.ending for record in self._experiment.records()):
            raise EffdepthError(
                f"Every run of {self._notebook.id} diverged, so it has nothing to show. Lower learning_rate."
            )
        if getattr(self._experiment, "delta2", None):
            self.other("delta2")  # which supplies α and δ²
        self._about["scale"] = header.scale_line(self._experiment)
        name = f"Profile **{escape(self._profile.name)}**{', with changes' * self._about['is_customised']}."
        if not self._is_shipped:
            notes = header.DEMONSTRATION * self._profile.is_demonstration, header.not_recorded(self._experiment)
            show(name, *map(escape, self._experiment.accounts), *notes)
        return self._experiment

    def other(self, notebook_id: str) -> Any:
        """Another notebook's experiment in this profile, if all its runs are in hand. Nothing is trained for it."""
        if notebook_id in self._others:
            return self._others[notebook_id]
        if (notebook := NOTEBOOKS[notebook_id]) not in self._profile.notebooks():
            return None
        experiment = self._profile.experiment(notebook, self._experiment.store)
        if experiment.missing():
            return None
        self._others[notebook_id] = experiment
        self._about["others"] = sorted(self._others)
        return experiment

    def _places(self) -> tuple[Path, Path]:
        """The folder for the files, and the way by which links reach it.

        Without `effdepth run`, each set of changed parameters has a folder of its own, so a sweep loses no file.
        """
        if stage := os.environ.get(STAGE_VARIABLE):
            return figures_folder(Path(stage), self._profile.name), linked_folder(self._profile.name)
        digest = hashlib.sha256(json.dumps(self._about["parameters"]).encode()).hexdigest()[:8]
        name = f"{self._profile.name}-{digest}" if self._about["is_customised"] else self._profile.name
        return (folder := figures_folder(self._folders.out, name)), folder

    def _save(self, name: str, files: Mapping[str, bytes]) -> None:
        write_together({self._saved / f"{name}.{ending}": content for ending, content in files.items()})

    def figure(self, figure: Figure, caption: str, name: str = "", scale: str = "") -> None:
        """The notebook's main figure, or with `name` a further one.

        The experiment's scale and grade are written under it. Give `scale` if it shows other runs, or none.
        """
        name, scale = f"{self._notebook.id}_{name}" if name else self._notebook.name, scale or self._about["scale"]
        if has_seeds_band(figure):
            scale += " Lines are medians over seeds, and bands show their range."
        files = {} if REPLAY_VARIABLE in os.environ else render(figure, scale)  # pictures differ between systems
        plt.close(figure)
        self._save(name, files)
        self._about["figures"][name] = f"{caption} {scale}"
        glue_view(f"{name}.png", picture(files.get("png", b""), caption))
        show(captioned(f"{caption} {scale}", self._linked / f"{name}.pdf"))

    def _write_table(self, name: str, table: pd.DataFrame, caption: str, shown: pd.DataFrame, missing: str) -> None:
        self._digest.update((csv := markup.to_csv(table).encode()) + caption.encode())
        whole = shown if len(shown) == len(table) else table  # a view may leave out columns, but no rows
        self._save(name, {"csv": csv, "tex": markup.to_latex(whole, missing).encode()})
        glue_view(name, Markdown(markup.to_markdown(shown, missing) if len(shown) else "There are none."))
        show(captioned(caption, self._linked / f"{name}.csv"))

    def table(
        self,
        table: pd.DataFrame,
        caption: str,
        name: str = "",
        view: Callable[[pd.DataFrame], pd.DataFrame] | None = None,
        missing: str = "",
    ) -> None:
        """Show a table, save it as CSV and LaTeX, and glue it under `name`.

        With `view`, only that view of it is shown. `missing` stands in its empty cells.
        """
        name = name or f"table{len(self._about['tables']) + 1}"
        table = table.reset_index(drop=not any(table.index.names))
        file = name if name == self._notebook.id else f"{self._notebook.id}_{name}"
        self._about["tables"][file] = {"scrap": name, "caption": caption}
        glue_frame(name, table)
        self._write_table(file, table, caption, view(table) if view else table, missing)

    def shipped(self, text: str, holds: Callable[[], object]) -> None:
        """Prose about the results that ship with the package: shown only beside them, and checked against them.

        If `holds` fails, the text is marked as contradicted, and `effdepth verify` fails.
        """
        if self._is_shipped:
            show(self._checked(text, holds))

    def found(self, text: str, holds: Callable[[], object]) -> None:
        """As `shipped`, for the result with which a page opens. `effdepth run` moves it up, under the title."""
        display(Markdown(self._checked(text, holds) if self._is_shipped else header.LEFT_OUT), metadata={LEAD: True})

    @property
    def _is_shipped(self) -> bool:
        return self._profile.name == "cpu" and not self._about["is_customised"]

    def _checked(self, text: str, holds: Callable[[], object]) -> str:
        is_true = findings.is_borne_out(holds)
        self._about["findings" if is_true else "contradicted"].append(text)
        return text if is_true else findings.contradicted(text)

    def judge(self, frame: pd.DataFrame, rule: verdicts.Rule, by: Sequence[str] = ("setting",)) -> None:
        """Show a rule, and its verdict on each group of `frame`. A demonstration gives none."""
        if self._profile.is_demonstration:
            return
        runs = self._experiment.runs
        given = verdicts.judge(frame, rule, by, runs)
        papers = [run.spec for run in (self._paper or self._experiment).first_stage()]
        counts = pd.Series({spec.key: spec.dataset for spec in papers}).value_counts()
        self._verdicts.append(given.assign(paper_runs=given["dataset"].map(counts).fillna(counts.iloc[0])))
        claim = verdicts.claim_of(rule)
        statement = verdicts.statement(claim)
        self._about["rules"][claim] = words = inspect.getdoc(rule) or ""
        show(f"### {escape(statement)}", f"The rule `{claim}`: {escape(words)}", _verdict_lines(given))
        if rule.__module__ != "__main__":  # the notebook's own are in its cells
            show(f"```python\n{inspect.getsource(rule)}```")

    def close(self) -> None:
        """Show the runs behind the results, and glue the verdicts and what the summaries need to know."""
        experiment, runs = self._experiment, listing.run_rows(self._experiment)
        provenance = header.provenance(experiment, list(self._others.values()))
        origin = f"{escape(provenance)} `effdepth train --key KEY --retrain` repeats one."
        self._about["scale"] += " It also draws on the runs of other notebooks." * bool(self._others)
        show(*header.after_the_results(experiment, self._about["scale"]))
        show(
            header.not_recorded(experiment) * self._is_shipped,
            header.how_it_differs(self._notebook, experiment, self._paper),
            origin,
        )
        first = listing.in_reading_order(runs).head(_RUNS_SHOWN)
        first = first[["key", "setting", *first.columns[2:8], "split", "status"]]
        self._write_table(f"{self._notebook.id}_runs", runs, f"{len(first)} of {len(runs):,} runs.", first, "none")
        if pairs := [(experiment.record(again.spec), again) for again in experiment.replicates()]:
            again = listing.distances(pairs, experiment.settings[0].values.epsilon)
            show("**Trained again.** Replicates never replace a record.", markup.to_markdown(again))
        given = pd.concat(self._verdicts[1:] or self._verdicts, ignore_index=True).assign(notebook=self._notebook.id)
        glue_frame("verdicts", given[verdicts.COLUMNS].astype({"runs": int, "paper_runs": int}))
        glue_frame("runs", listing.short_rows(experiment))
        self._about |= {
            "grade": grades.best(each.grade for each in experiment.settings),
            "minutes": header.minutes(experiment),
        }
        self._digest.update((markup.to_csv(given) + json.dumps(self._about)).encode())
        extra = {"seen_unasked": sorted(experiment.seen_unasked()), "digest": self._digest.hexdigest()[:12]}
        scrapbook.glue("about", self._about | extra, encoder="json")
