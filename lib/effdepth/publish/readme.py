"""The README's generated parts, from the scraps of the executed notebooks that ship with the package."""

import re
from functools import cache
from pathlib import Path

from effdepth.claims.answers import answers, tally
from effdepth.experiments.profiles import Profile
from effdepth.files import BUNDLED, executed_folder
from effdepth.notebook.markup import markdown_rows
from effdepth.notebook.scraps import Executed
from effdepth.notebook.summary import all_verdicts, answer_table
from effdepth.publish.comparing import first_difference

PATH, PROFILE = BUNDLED / "README.md", "cpu"


@cache
def _parts() -> dict[str, str]:
    folder, rows = executed_folder(Path(), PROFILE), []
    read = {each: Executed.read(BUNDLED / folder / each.source.name) for each in Profile.find(PROFILE).notebooks()}
    for notebook, executed in read.items():
        link = f"[{notebook.title}]({folder.as_posix()}/{notebook.source.name})"
        cost = ", ".join(f"{minutes:,.0f} {unit}" for unit, minutes in executed.about["minutes"].items())
        rows.append(
            [notebook.item, link, f"`{notebook.id}`", executed.about["grade"], f"{len(executed.frame('runs')):,}", cost]
        )
    found = answers(all_verdicts(read.values()))
    return {
        "tally": tally(found),
        "answers": answer_table(found, f"{folder.as_posix()}/"),
        "notebooks": markdown_rows(
            ["Item", "Executed notebook", "Name", "Best grade", "Runs", "Minutes"], rows, (4, 5)
        ),
    }


def filled(text: str) -> str:
    """`text`, with each part written anew between the comments that name it."""
    parts, pattern = _parts(), r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)"
    return re.sub(pattern, lambda match: f"{match[1]}\n{parts.get(match[2], '')}\n\n{match[3]}", text, flags=re.S)


def problems() -> list[str]:
    text = PATH.read_text(encoding="utf-8")
    difference = first_difference(text, filled(text))
    return [f"{PATH} disagrees with the records: {difference}."] if difference else []
