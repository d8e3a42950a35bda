"""Write the README's generated tables anew, from the committed notebooks and records of the cpu profile."""

import re
from collections import Counter
from pathlib import Path

from effdepth.catalogue import Notebook
from effdepth.claims.register import CLAIMS
from effdepth.claims.verdicts import Verdict, distinct
from effdepth.files import executed_folder
from effdepth.notebook.scraps import Executed
from effdepth.presentation.scale import wall_minutes
from effdepth.profiles import Profile
from effdepth.store import Store
from effdepth.wording import listed

ROOT = Path(__file__).parents[1]
PROFILE = Profile.find("cpu")
_OUTCOMES = {"holds": ("holds", "hold"), "fails": ("fails", "fail"), "undecided": ("undecided", "undecided")}


def _executed(notebook: Notebook) -> Path:
    return executed_folder(Path(), PROFILE.name) / notebook.source.name


def _table(headings: str, alignments: str, rows: list[list[str]]) -> str:
    return "\n".join([f"| {headings} |", f"|{alignments}|", *(f"| {' | '.join(row)} |" for row in rows)])


def _tally(verdicts: list[Verdict], scale: str) -> str:
    counts = Counter[str](each.outcome for each in verdicts if each.scale == scale)
    return ", ".join(f"{counts[name]} {words[counts[name] > 1]}" for name, words in _OUTCOMES.items() if counts[name])


def verdicts() -> str:
    given = [each for book in PROFILE.notebooks() for each in Executed.read(ROOT / _executed(book)).results.verdicts]
    rows, others = [], []
    for claim in distinct(CLAIMS):
        # Two figures of the same runs give the same verdict, which counts once.
        own = list({(each.subject, each.evidence): each for each in given if each.claim == claim.id}.values())
        if any(tallies := [_tally(own, "paper"), _tally(own, "reduced")]):
            rows.append([claim.statement, *tallies])
        else:
            others.append(f"`{claim.id}`")
    table = _table("Claim | At the paper's settings | At reduced scale", ":--|:--|:--", rows)
    return table + f"\n\nNot run, since they need the paper's own scale: {listed(others)}." * bool(others)


def notebooks() -> str:
    rows, store = [], Store(ROOT / "figures" / "data")
    for notebook in PROFILE.notebooks():
        experiment = PROFILE.experiment(notebook, store)
        link = f"[{notebook.title}]({_executed(notebook).as_posix()})"
        command = f"`effdepth run {notebook.id} --profile cpu`"
        runs, minutes = len(experiment.records()), wall_minutes(experiment)
        rows.append([notebook.item, link, command, f"{runs:,}", f"{minutes:,.0f}"])
    return _table("Item | Executed notebook | Command | Runs | Core-minutes", ":--|:--|:--|--:|--:", rows)


def filled(text: str) -> str:
    """`text`, with each table written anew between the comments that name it."""
    makers = {"verdicts": verdicts, "notebooks": notebooks}
    pattern = r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)"
    return re.sub(pattern, lambda match: f"{match[1]}\n{makers[match[2]]()}\n\n{match[3]}", text, flags=re.S)


if __name__ == "__main__":
    readme = ROOT / "README.md"
    readme.write_text(filled(readme.read_text(encoding="utf-8")), encoding="utf-8")
