"""Every Python example in the docs runs: a page's blocks in order, in an empty folder."""

import re
import shutil
import sys
import types
from pathlib import Path

import pytest

from tests.support.servers import free_port

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"(<!-- not run: .+? -->\n+)?^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
REAL_MODELS = re.compile(r"Knowledge\(|Files\(|ClaimEvaluator\(")


def examples(page):
    """Each padded to its own line number, so that a failure points into the page."""
    text = page.read_text()
    return [
        "\n" * text.count("\n", 0, found.start(2)) + found[2]
        for found in BLOCK.finditer(text)
        if not found[1]
    ]


def marks(page):
    return [pytest.mark.models] if REAL_MODELS.search("".join(examples(page))) else []


@pytest.mark.parametrize(
    "page",
    [pytest.param(page, id=page.name, marks=marks(page)) for page in PAGES if examples(page)],
)
def test_a_pages_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples" / "handbook", tmp_path / "examples" / "handbook")
    monkeypatch.chdir(tmp_path)
    for provider in ("OPENAI", "ANTHROPIC"):  # the examples build these models, and call none
        monkeypatch.setenv(f"{provider}_API_KEY", "none")
        monkeypatch.setenv(f"{provider}_BASE_URL", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("CHROMA_TOKEN", "none")
    monkeypatch.setitem(sys.modules, "example", module := types.ModuleType("example"))
    for example in examples(page):
        exec(compile(example, str(page), "exec", dont_inherit=True), vars(module))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_links_lead_somewhere(page):
    targets = re.findall(
        r"\]\((?!https?:|#)([^)#\s]+)", re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    )
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
