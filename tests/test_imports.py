"""Which of a user's own modules belong to an architecture: those are in its key, and go to whoever gets the result."""

import sys
from pathlib import Path

import pytest
from helpers import MODULE

from effdepth import EffdepthError
from effdepth.models import own
from effdepth.models.imports import Imports, find

NEVER_RUN = {
    "a script's part": "if __name__ == '__main__':\n    import private",
    "a script's function": "def main():\n    import private\nif __name__ == '__main__':\n    main()",
    "a function that nothing calls": "def report():\n    from private import TOKEN",
    "type checking": "from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    import private",
}
MAY_RUN = {
    "a method": "class Block:\n    def forward(self):\n        import private",
    "a function of a function": "def inner():\n    import private\ndef outer():\n    inner()\nouter()",
    "a registered function": "@(lambda each: each)\ndef part():\n    import private",
    "a function named by a text": "def part():\n    import private\nglobals()['part']()",
    "the other branch": "if __name__ == '__main__':\n    pass\nelse:\n    import private",
}


@pytest.mark.parametrize("place", [*NEVER_RUN, *MAY_RUN])
@pytest.mark.parametrize("file", ["mine", "helper"])
def test_only_modules_that_the_network_can_import_belong_to_it(file, place):
    texts = {"mine": f"import helper\n{MODULE}", "helper": "", "private": "TOKEN = 1"}
    texts[file] += (NEVER_RUN | MAY_RUN)[place]
    for name, text in texts.items():
        Path(f"{name}.py").write_text(text)
    assert list(own.source_of("mine:build").files) == ["mine", "helper", *["private"] * (place in MAY_RUN)]


def test_a_run_that_was_pinned_to_all_named_modules_still_loads():
    Path("private.py").touch()
    Path("mine.py").write_text(MODULE + NEVER_RUN["a script's part"])
    earlier = own._digest(Imports("mine", find("mine", ["."]), None).files)
    assert own.source_of(f"mine:build@{earlier}").digest == earlier != own.source_of("mine:build").digest


def test_a_module_that_was_left_out_of_the_key_is_never_run():
    Path("private.py").touch()
    Path("mine.py").write_text(f"{MODULE}def part():\n    import private\nglobals()['pa' + 'rt']()")
    with pytest.raises(EffdepthError, match="imports private in a function that no code names"):
        own.admit(own.source_of("mine:build"))


def test_a_helper_that_only_a_changed_path_finds_is_named(monkeypatch):
    Path("helpers").mkdir()
    Path("helpers/activations.py").touch()
    Path("mine.py").write_text(f"import sys\nsys.path.append('helpers')\nimport activations\n{MODULE}")
    with pytest.raises(EffdepthError, match=r"changes sys\.path and imports activations.*PYTHONPATH"):
        own.source_of("mine:build")
    monkeypatch.setattr(sys, "path", [*sys.path, str(Path("helpers").absolute())])
    assert list(own.source_of("mine:build").files) == ["mine", "activations"]
