"""The manual's examples run, and its links lead somewhere."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from gpurt.device import FEATURES
from tests.command import EXAMPLES, in_new_process

ROOT = EXAMPLES.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(r"^```(python|console)\n(.*?)^```", page.read_text(), re.S | re.M)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(EXAMPLES, tmp_path / "examples", ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.chdir(tmp_path)
    if script := "\n".join(text for language, text in blocks(page) if language == "python"):
        Path("page.py").write_text(script)
        process = subprocess.run([sys.executable, "page.py"], capture_output=True, text=True, check=False)
        assert process.returncode == 0, process.stderr
    sessions = "".join(text for language, text in blocks(page) if language == "console").replace("\\\n", "")
    for line, status, shown in re.findall(
        r"^\$ gpurt (.*?)(?: +# exits (\d))?\n((?:[^$].*\n)*)", sessions, re.M
    ):
        outcome = in_new_process(line)
        assert outcome.status == int(status or 0), f"gpurt {line}\n{outcome.out}{outcome.err}"
        if shown.startswith("error:"):
            assert outcome.err == shown


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.S)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


def test_every_feature_is_documented():
    assert [name for name in FEATURES if f"`{name}`" not in (ROOT / "docs/library.md").read_text()] == []
