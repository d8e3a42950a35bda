"""The notebooks: what each reproduces, and with which experiment."""

import re
from dataclasses import dataclass
from pathlib import Path

from effdepth.errors import EffdepthError, suggestion
from effdepth.experiments.bound import Bound
from effdepth.experiments.delta2 import Delta2
from effdepth.experiments.experiment import Experiment
from effdepth.experiments.sweep import Sweep
from effdepth.experiments.uniformity import Uniformity
from effdepth.files import BUNDLED


@dataclass(frozen=True)
class Notebook:
    id: str
    topic: str
    title: str
    experiment: type[Experiment] | None = None
    compared_with: str | None = None  # where the paper has no such item: the one whose settings are the yardstick

    @property
    def name(self) -> str:
        return "_".join(filter(None, (self.id, self.topic)))

    @property
    def source(self) -> Path:
        return BUNDLED / "notebooks" / f"{self.name}.ipynb"

    @property
    def parameters(self) -> frozenset[str]:
        """The names that have an effect on it."""
        return self.experiment.names if self.experiment else frozenset({"dataset"} if self.id == "tutorial" else ())

    @property
    def is_summary(self) -> bool:
        return self.id.startswith("summary")

    @property
    def item(self) -> str:
        if match := re.fullmatch(r"(fig|table)0?(\d+)", self.id):
            return f"{'Figure' if match[1] == 'fig' else 'Table'} {match[2]}"
        return "Section 4.2" if self.id == "delta2" else "Summary" if self.is_summary else "Beyond the paper"


NOTEBOOKS = {
    notebook.id: notebook
    for notebook in (
        Notebook("fig01", "separability_by_layer", "Where the classes come apart", Sweep),
        Notebook("fig02", "depth_by_epsilon", "Effective depth against ε", Sweep),
        Notebook("fig03", "label_noise", "Separability under label noise", Sweep),
        Notebook("fig04", "uniform_mistakes", "Are mistakes spread evenly?", Uniformity),
        Notebook("fig05", "convres_cifar10_ncc", "Separability with skip connections", Sweep),
        Notebook("fig06", "convres_cifar10_cdnv", "Collapse with skip connections", Sweep),
        Notebook("fig07", "conv_cifar10_ncc", "Separability on unseen images", Sweep),
        Notebook("fig08", "conv_cifar10_cdnv", "Collapse beyond separability", Sweep),
        Notebook("fig09", "mlp_cifar10_ncc", "Separability without convolutions", Sweep),
        Notebook("fig10", "mlp_cifar10_cdnv", "Collapse without convolutions", Sweep),
        Notebook("fig11", "conv_mnist_ncc", "Separability on an easy task", Sweep),
        Notebook("fig12", "conv_mnist_cdnv", "Collapse on an easy task", Sweep),
        Notebook("fig13", "mlp_fashion_ncc", "Separability in a small network", Sweep),
        Notebook("fig14", "mlp_fashion_cdnv", "Collapse in a small network", Sweep),
        Notebook("fig15", "conv_cifar10_noise", "Label noise, by all four measures", Sweep),
        Notebook("fig16", "convres_cifar10_noise", "Label noise with skip connections", Sweep),
        Notebook("fig17", "mlp_cifar10_noise", "Label noise without convolutions", Sweep),
        Notebook("fig18", "conv_fashion_noise", "Label noise where classes overlap", Sweep),
        Notebook("fig19", "conv_mnist_noise", "Label noise on an easy task", Sweep),
        Notebook("table1", "bounds_by_depth", "The bound beside norm bounds, by depth", Bound),
        Notebook("table2", "bound_by_guess", "The bound at each guess p", Bound),
        Notebook("table3", "earlier_bounds", "The bound beside earlier non-vacuous ones", Bound),
        Notebook("delta2", "noise_monotonicity", "How small is δ²?", Delta2),
        Notebook("stress_test", "", "A stress test of the bound", Bound, "table2"),
        Notebook("text_against_code", "", "The paper's text against its authors' code", Sweep, "fig01"),
        Notebook("theory", "", "The theory, in brief", Sweep, "fig03"),
        Notebook("tutorial", "", "Your own model and data"),
        Notebook("summary_findings", "", "Findings and verdicts"),
        Notebook("summary_tables", "", "Every table, printed beside measured"),
        Notebook("summary_gallery", "", "Every figure"),
    )
}


def _squeeze(text: str) -> str:
    text = re.sub(r"[^a-z0-9]", "", Path(text).name.lower().removesuffix(".ipynb"))
    return re.sub(r"^(?:fig|figure)0*(?=\d)", "fig", re.sub(r"^(?:tab|table)0*(?=\d)", "table", text))


def find_notebooks(text: str) -> list[Notebook]:
    """`fig1`, `Fig01` and `figure-1` all find Figure 1. `summary` finds every summary."""
    wanted = _squeeze(text)
    found = [
        notebook
        for notebook in NOTEBOOKS.values()
        if wanted in (_squeeze(notebook.id), _squeeze(notebook.name), notebook.name.partition("_")[0])
    ]
    if not found:
        raise EffdepthError(f"There is no notebook {text!r}. {suggestion(text, NOTEBOOKS)}")
    return found
