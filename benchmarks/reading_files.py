"""How long the readers take, and how time and memory grow when a file is ten times as large.

    python benchmarks/reading_files.py [--against OTHER_CHECKOUT] [--folder DOCUMENTS]

Each kind of file is read in a process of its own, under a cap on its memory. Times are CPU seconds,
the best of three. ``--against`` times another checkout's readers on the same files; the
packages that they need must be installed (python-calamine, for 0.1.0).
"""

from __future__ import annotations

import argparse
import io
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

MEMORY_CAP = 1 << 30
SENTENCE = "Deliveries are checked at the gate, and the porter signs for each of them."


def rows(count: int) -> list[list[object]]:
    return [["Item", "Count", "Price"], *([f"Part {n}", n, n * 1.25] for n in range(count))]


def write_csv(path: Path, size: int) -> None:
    path.write_text("\n".join(",".join(map(str, row)) for row in rows(3000 * size)))


def write_html(path: Path, size: int) -> None:
    cells = ("<tr>" + "".join(f"<td>{cell}" for cell in row) for row in rows(1000 * size))
    path.write_text(f"<p>{SENTENCE}</p>" * 500 * size + f"<table>{''.join(cells)}</table>")


def write_xlsx(path: Path, size: int) -> None:
    import openpyxl

    book = openpyxl.Workbook()
    for row in rows(1000 * size):
        book.active.append(row)
    for cell in book.active["C"]:
        cell.number_format = "#,##0.00"
    book.save(path)


def write_docx(path: Path, size: int) -> None:
    import docx

    file = docx.Document()
    for number in range(500 * size):
        file.add_paragraph(f"{number}. {SENTENCE}")
    file.save(path)


def write_pdf(path: Path, size: int) -> None:
    sys.path.insert(0, str(Path(__file__).parents[1]))
    from tests.knowledge.support import pdf

    page = [(60, 740 - 12 * n, 10, SENTENCE) for n in range(30)]
    for n, row in enumerate(rows(15)):
        page += [(60 + 120 * column, 340 - 14 * n, 10, cell) for column, cell in enumerate(row)]
    path.write_bytes(pdf(*[page] * 4 * size))


WRITERS = {
    "csv": write_csv,
    "html": write_html,
    "xlsx": write_xlsx,
    "docx": write_docx,
    "pdf": write_pdf,
}


def measure(paths: list[Path]) -> dict[str, float]:
    """Return the time for each file that can be read, and the peak memory in MB."""
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    from rna.errors import InputError
    from rna.knowledge.readers import formats

    times: dict[str, float] = {}
    for path in paths * 3:
        # The small file is read ten times over, so that both timings see as much of a busy machine.
        data, repeats = path.read_bytes(), 10 if path.stem == "1" else 1
        start = time.process_time()
        try:
            for _ in range(repeats):
                list(formats.read(io.BytesIO(data), path.name, path.suffix.lower(), lambda _: None))
        except InputError:
            continue
        taken = (time.process_time() - start) / repeats
        times[str(path)] = min(times.get(str(path), taken), taken)
    status = Path("/proc/self/status").read_text()
    return times | {"memory": int(status.partition("VmHWM:")[2].split()[0]) / 1024}


def run(checkout: Path, paths: list[Path]) -> dict[str, float]:
    command = [sys.executable, __file__, "--measure", *map(str, paths)]
    path = os.pathsep.join(filter(None, [str(checkout), os.environ.get("PYTHONPATH")]))
    settings = os.environ | {"PYTHONPATH": path, "OMP_NUM_THREADS": "1"}
    return json.loads(subprocess.run(command, env=settings, check=True, stdout=-1).stdout)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", type=Path)
    parser.add_argument("--folder", type=Path)
    parser.add_argument("--measure", type=Path, nargs="+", help=argparse.SUPPRESS)
    asked = parser.parse_args()
    if asked.measure:
        print(json.dumps(measure(asked.measure)))
        return
    here = Path(__file__).parents[1]
    with tempfile.TemporaryDirectory() as folder:
        for kind, write in WRITERS.items():
            small, large = (Path(folder, f"{size}.{kind}") for size in (1, 10))
            write(small, 1)
            write(large, 10)
            ours = run(here, [small, large])
            line = (
                f"{kind}: {ours[str(large)]:.2f} s and {ours['memory']:.0f} MB, "
                f"{ours[str(large)] / ours[str(small)]:.1f} times as long as a tenth of the file"
            )
            if asked.against:
                theirs = run(asked.against, [large])[str(large)]
                line += f", {ours[str(large)] / theirs:.2f} times the other checkout's time"
            print(line)
    if asked.folder:
        paths = sorted(path for path in asked.folder.rglob("*.*") if path.is_file())
        ours, theirs = run(here, paths), run(asked.against or here, paths)
        print(f"Files read: {len(ours) - 1}, and by the other checkout {len(theirs) - 1}")
        for suffix in sorted({path.suffix for path in paths}):
            if both := [name for name in ours if name in theirs and name.endswith(suffix)]:
                ratio = sum(map(ours.__getitem__, both)) / sum(map(theirs.__getitem__, both))
                print(f"{len(both)} {suffix} files: {ratio:.2f} times the other checkout's time")


if __name__ == "__main__":
    main()
