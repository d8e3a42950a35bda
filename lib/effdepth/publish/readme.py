"""The README's generated parts, which the shipped summary has glued under the same names."""

import re

from effdepth.files import BUNDLED, executed_folder
from effdepth.notebook.scraps import Executed
from effdepth.publish.comparing import first_difference

PATH, PROFILE = BUNDLED / "README.md", "cpu"


def filled(text: str) -> str:
    """`text`, with each part written anew between the comments that name it."""
    summary = Executed.read(executed_folder(BUNDLED, PROFILE) / "summary_findings.ipynb")

    def part(match: re.Match[str]) -> str:
        shown = summary.scraps[match[2]].data["text"]
        shown = re.sub(r"\]\((\w+\.ipynb)", rf"](notebooks/executed/{PROFILE}/\1", shown)
        return f"{match[1]}\n{shown}\n\n{match[3]}"

    return re.sub(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", part, text, flags=re.S)


def problems() -> list[str]:
    text = PATH.read_text(encoding="utf-8")
    difference = first_difference(text, filled(text))
    return [f"{PATH} disagrees with the records: {difference}."] if difference else []
