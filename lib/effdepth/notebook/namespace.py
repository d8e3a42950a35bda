"""The parameters that a running notebook was given, by `effdepth run`, by bare papermill or by hand."""

import ast
from collections.abc import Mapping
from typing import Any

from effdepth.experiments.catalogue import Notebook
from effdepth.experiments.parameters.schema import NAMES
from effdepth.experiments.parameters.sets import ParameterSet
from effdepth.experiments.profiles import Profile


def _injected(namespace: Mapping[str, Any]) -> list[str]:
    """The names that papermill's cell set. It only warns of a misspelt one, which would then be ignored."""
    cells = [cell for cell in namespace.get("In", ()) if cell.startswith("# Parameters\n")]
    nodes = (node for cell in cells for node in ast.walk(ast.parse(cell)))
    return [node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)]


def read_parameters(notebook: Notebook, namespace: Mapping[str, Any]) -> tuple[Profile, ParameterSet]:
    """The profile, and what overrides it. A name that is None is left to the profile."""
    names = dict.fromkeys([*NAMES, "settings", "profile", *_injected(namespace)])
    given = {name: namespace[name] for name in names if namespace.get(name) is not None}
    if isinstance(namespace.get("grid"), dict | str):  # a seaborn grid may have that name too
        given["grid"] = namespace["grid"]
    parameters = ParameterSet.of(given, "parameters")
    parameters.require_effect(notebook.parameters, notebook.id)
    is_only_recorded = notebook not in Profile.find("quick").notebooks() and notebook in Profile.find("cpu").notebooks()
    profile = Profile.find(parameters.profile or ("cpu" if is_only_recorded else "quick"))
    own = profile.parameters(notebook)
    if parameters.settings is not None and parameters.settings == own.settings:
        # The profile's own file was passed. Whatever differs from it came from -p, and overrides every entry.
        parameters = ParameterSet(
            {name: value for name, value in parameters.values.items() if own.values.get(name) != value}
        )
    return profile, parameters
