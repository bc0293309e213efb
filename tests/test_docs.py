"""The manual is true: its examples run, its commands exist, and its reference is current.

``docs/development.md`` says what is done with each kind of block.
"""

import contextlib
import io
import re
import shlex
import shutil
import sys
import types
from pathlib import Path
from typing import NamedTuple

import pytest
import typer.main

from rna.cli.main import app
from rna.runtime import builder
from rna.testing import FixedEvaluator, ScriptedModel
from scripts import reference, site
from tests.support.doc_scripts import SCRIPTS
from tests.support.servers import free_port

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(
    r'(<!-- not run: [^\n]+ -->\n+)?^```(\w*)(?: title="(.+?)")?\n(.*?)^```', re.M | re.DOTALL
)
REAL_MODELS = re.compile(r"Knowledge\(|Files\(|ClaimEvaluator\(")
CHECKED_BY_THE_LOCAL_VERIFIER = ("README.md", "tutorial.md")
COMMAND = typer.main.get_command(app)
PLACEHOLDERS = {"EPISODE": r"ep-\w+", "ESCALATION": r"esc-\w+"}


class Block(NamedTuple):
    language: str
    title: str | None
    text: str
    line: int
    skipped: bool


def blocks(page):
    text = page.read_text()
    return [
        Block(found[2], found[3], found[4], text.count("\n", 0, found.start(4)), bool(found[1]))
        for found in BLOCK.finditer(text)
    ]


def with_examples():
    for page in PAGES:
        if code := "".join(
            b.text for b in blocks(page) if b.language == "python" and not b.skipped
        ):
            real = REAL_MODELS.search(code) or page.name in CHECKED_BY_THE_LOCAL_VERIFIER
            yield pytest.param(page, id=page.name, marks=[pytest.mark.models] if real else [])


def pattern(shown):
    return ".*".join(map(re.escape, shown.strip().split("…")))


@pytest.fixture
def stand_ins(page, monkeypatch):
    """Any model that is really built points at a closed port."""
    for provider in ("OPENAI", "ANTHROPIC"):
        monkeypatch.setenv(f"{provider}_API_KEY", "none")
        monkeypatch.setenv(f"{provider}_BASE_URL", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("CHROMA_TOKEN", "none")
    monkeypatch.setenv("HOOK_SECRET", "whsec_" + "a" * 32)
    with ScriptedModel(SCRIPTS.get(page.name, ())) as model:
        if page.name in SCRIPTS:
            monkeypatch.setattr("rna.models.chat.providers.load", lambda _: model)
            monkeypatch.setattr("langchain.agents.factory.init_chat_model", lambda *_, **__: model)
        if page.name in SCRIPTS and page.name not in CHECKED_BY_THE_LOCAL_VERIFIER:
            choose = builder.choose_seams
            monkeypatch.setattr(
                builder, "choose_seams", lambda *s: choose(*s[:-1], s[-1] or FixedEvaluator(1))
            )
        yield


def save(block):
    file, text = Path(block.title), block.text
    if block.language == "diff":
        before, after = (
            "".join(line[1:] for line in text.splitlines(True) if line[0] in marks)
            for marks in (" -", " +")
        )
        assert file.read_text().count(before) == 1
        text = file.read_text().replace(before, after)
    file.write_text(text)


def follow(session, ids, rna_command, monkeypatch):
    """Runs each ``$`` line with the ``>`` lines as its input. The others must be in its output."""
    for command in re.split(r"^\$ ", session, flags=re.M)[1:]:
        line, *rest = command.splitlines()
        typed = "".join(f"{each[2:]}\n" for each in rest if each.startswith("> "))
        monkeypatch.setattr(sys, "stdin", io.StringIO(typed))
        sys.modules.pop("shop", None)  # as in a new process
        done = rna_command(*(ids.get(word, word) for word in shlex.split(line)[1:]))
        output = done.stdout + done.stderr
        assert done.returncode == ("diverged" in command), output
        for shown in (each for each in rest if not each.startswith("> ")):
            assert re.search(pattern(shown), output), f"{shown}\nis not in\n{output}"
        for name, form in PLACEHOLDERS.items():
            if found := re.search(form, output):
                ids[name] = found[0]


@pytest.mark.parametrize("page", list(with_examples()))
@pytest.mark.usefixtures("stand_ins")
def test_a_pages_examples_run(page, tmp_path, monkeypatch, rna_command):
    shutil.copytree(ROOT / "examples" / "handbook", tmp_path / "examples" / "handbook")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setitem(sys.modules, "example", module := types.ModuleType("example"))
    printed, ids = io.StringIO(), {}
    for block in (each for each in blocks(page) if not each.skipped):
        if block.title == "Output":
            assert re.fullmatch(pattern(block.text), printed.getvalue().strip()), printed.getvalue()
        elif block.title:
            save(block)
        elif block.language == "python":
            code = compile("\n" * block.line + block.text, str(page), "exec", dont_inherit=True)
            with contextlib.redirect_stdout(printed := io.StringIO()):
                exec(code, vars(module))
        elif block.language == "console" and page.name == "tutorial.md":
            follow(block.text, ids, rna_command, monkeypatch)
    sys.modules.pop("shop", None)
    for name, value in vars(module).items():
        if name.startswith("test_"):
            value()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_commands_and_flags_exist(page):
    shells = "".join(each.text for each in blocks(page) if each.language in ("sh", "console", ""))
    for line in re.findall(r"^(?:\$ )?rna ([a-z].*)", shells, re.M):
        command, words = COMMAND, shlex.split(line.removesuffix("\\"), comments=True)
        while hasattr(command, "commands") and words and words[0][0].islower():
            command = command.commands[words.pop(0)]
        known = {name for each in command.params for name in (*each.opts, *each.secondary_opts)}
        assert {word for word in words if re.fullmatch(r"--?[a-z-]+", word)} <= known, line


def test_the_generated_reference_is_current():
    stale = [
        n for n, text in reference.pages().items() if (reference.FOLDER / n).read_text() != text
    ]
    assert not stale, "Run: python -m scripts.reference"


def test_the_site_builds_with_no_broken_link_or_anchor(tmp_path):
    site.build(tmp_path)
    assert (tmp_path / "tutorial.html").exists()


def test_the_readme_and_the_sites_navigation_list_every_page():
    readme, navigation = PAGES[0].read_text(), (ROOT / "mkdocs.yml").read_text()
    paths = [page.relative_to(ROOT / "docs").as_posix() for page in PAGES[1:]]
    assert [each for each in paths if f"(docs/{each})" not in readme] == []
    assert set(paths) - set(re.findall(r"[\w/-]+\.md", navigation)) == set()
