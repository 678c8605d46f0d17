"""The manual's examples run, and its lists are whole."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import armful
from armful.cli import main
from armful.core.limits import LIMITS
from armful.policies import POLICIES
from armful.stopping import RULES

ROOT = Path(__file__).parent.parent
PAGES = {path.name: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}


def text(name):
    return PAGES[name].read_text(encoding="utf-8")


def examples(name):
    return re.findall(r"^```(sh|python)\n(.*?)^```", text(name), re.S | re.M)


@pytest.mark.parametrize("name", [name for name in PAGES if examples(name)])
def test_the_examples_run_in_order(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    policies, names = dict(POLICIES), {"__name__": "__main__"}
    try:
        for language, code in examples(name):
            if language == "python":
                exec(code, names)
            else:
                done = subprocess.run(["bash", "-e", "-c", code], capture_output=True, text=True)
                assert done.returncode == 0
                assert "Error" not in done.stderr
    finally:
        for added in POLICIES.keys() - policies.keys():
            del POLICIES[added]


def test_the_scikit_learn_example_beats_the_default_model():
    example = runpy.run_path(str(ROOT / "examples" / "tune_svm.py"))
    assert example["main"]().value > example["accuracy"]()


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_somewhere(name):
    for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", text(name)):
        path = PAGES[name].parent / (target or name)
        assert path.is_file()
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_reference_is_whole():
    methods = [name for name in vars(armful.Campaign) if not name.startswith("_")]
    expected = {
        "commands.md": [f"`armful {name}" for name in main.commands],
        "policies.md": [f"`{name}`" for name in (*POLICIES, *RULES)],
        "python.md": [*methods, *(f"armful.{name}" for name in armful.__all__)],
        "file-format.md": [f"| {what} | {limit:,} |" for what, limit in LIMITS.items()],
    }
    assert [item for name, items in expected.items() for item in items if item not in text(name)] == []
