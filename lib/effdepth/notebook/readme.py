"""The README's generated parts, from the records that ship with the package."""

import re
from functools import cache
from pathlib import Path

from effdepth.claims.answers import answers
from effdepth.claims.verdicts import judge
from effdepth.experiments import grades
from effdepth.files import BUNDLED, executed_folder
from effdepth.notebook.replay import first_difference
from effdepth.presentation.answers import answer_table, tally
from effdepth.presentation.markup import markdown_rows
from effdepth.presentation.scale import core_minutes, gpu_minutes
from effdepth.profiles import Profile, paper_experiment
from effdepth.store import Store

PATH, PROFILE = BUNDLED / "README.md", "cpu"


@cache
def _parts() -> dict[str, str]:
    profile, store = Profile.find(PROFILE), Store(BUNDLED / "figures" / "data")
    folder, verdicts, rows = f"{executed_folder(Path(), PROFILE).as_posix()}/", [], []
    for notebook in profile.notebooks():
        experiment = profile.experiment(notebook, store)
        verdicts += judge(notebook.id, experiment, paper_experiment(notebook, store))
        grade = grades.best(setting.grade for setting in experiment.settings)
        link = f"[{notebook.title}]({folder}{notebook.source.name})"
        cores, gpu = core_minutes(experiment), gpu_minutes(experiment)
        costs = f"{cores:,.0f}" if cores else "", f"{gpu:,.1f}" if gpu else ""
        rows.append([notebook.item, link, f"`{notebook.id}`", grade, f"{len(experiment.records()):,}", *costs])
    headings = ["Item", "Executed notebook", "Name", "Best grade", "Runs", "Core-minutes", "GPU-minutes"]
    if not any(row[-1] for row in rows):
        headings, rows = headings[:-1], [row[:-1] for row in rows]
    found = answers(verdicts)
    return {
        "tally": tally(found),
        "answers": answer_table(found, folder),
        "notebooks": markdown_rows(headings, rows, (4, 5, 6)),
    }


def filled(text: str) -> str:
    """`text`, with each part written anew between the comments that name it."""
    parts, pattern = _parts(), r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)"
    return re.sub(pattern, lambda match: f"{match[1]}\n{parts.get(match[2], '')}\n\n{match[3]}", text, flags=re.S)


def problems() -> list[str]:
    text = PATH.read_text(encoding="utf-8")
    difference = first_difference(text, filled(text))
    return [f"{PATH} disagrees with the records: {difference}."] if difference else []
