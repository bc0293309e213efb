"""Builds the manual as a site. It fails on a broken link or anchor.

python -m scripts.site [FOLDER]

The generator sees only one folder, so what the pages link to outside docs/ is first copied in
beside them: the README as the home page, the changelog, the licence and the examples.
"""

import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).parents[1]
LINKS = {"](docs/": "](", "](CHANGELOG.md": "](changelog.md", "](../examples/": "](examples/"}


def gather(pages):
    shutil.copytree(ROOT / "docs", pages)
    shutil.copy(ROOT / "README.md", pages / "index.md")
    shutil.copy(ROOT / "CHANGELOG.md", pages / "changelog.md")
    shutil.copy(ROOT / "LICENSE", pages)
    for source in (ROOT / "examples").rglob("*.py"):
        (copy := pages / source.relative_to(ROOT)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, copy)
    for page in pages.glob("*.md"):
        text = page.read_text(encoding="utf-8")
        for old, new in LINKS.items():
            text = text.replace(old, new)
        page.write_text(text, encoding="utf-8")


def build(folder):
    with TemporaryDirectory() as work:
        gather(Path(work, "docs"))
        shutil.copy(ROOT / "mkdocs.yml", work)
        subprocess.run(
            [sys.executable, "-m", "zensical", "build", "--strict"], cwd=work, check=True
        )
        shutil.copytree(Path(work, "site"), folder, dirs_exist_ok=True)


if __name__ == "__main__":
    build(target := Path(sys.argv[1]) if sys.argv[1:] else ROOT / "site")
    print(f"Open {target / 'index.html'}")
