"""What a run of indexing did."""

from __future__ import annotations

from rna.contracts.base import Frozen


class FileProblem(Frozen):
    """A file, with why it or a part of it was left out, or with what was guessed about it."""

    source: str
    cause: str

    def __str__(self) -> str:
        return f"{self.source}: {self.cause}"


class IndexReport(Frozen):
    """What `Knowledge.add` or `Knowledge.remove` did. A URL counts as a file.

    Attributes:
        files: How many files were found.
        added: How many files were indexed for the first time.
        updated: How many files had changed.
        unchanged: How many files were already up to date.
        removed: How many files were dropped from the index.
        failed: How many files could not be read.
        documents: How many documents were new or edited. A JSON Lines file holds many.
        chunks: How many chunks were stored.
        embedded: How many of those had to be embedded, because their text had no vector yet.
        skipped: The files in a folder that are of no supported kind.
        problems: Each file or part of one that was left out, with its ``source`` and ``cause``.
        reread: How many unchanged files were read again, because rna's readers have improved or
            their converter has changed.
        notes: What was guessed about the files that were read, such as an encoding.
    """

    files: int = 0
    added: int = 0
    updated: int = 0
    unchanged: int = 0
    removed: int = 0
    failed: int = 0
    documents: int = 0
    chunks: int = 0
    embedded: int = 0
    skipped: tuple[str, ...] = ()
    problems: tuple[FileProblem, ...] = ()
    reread: int = 0
    notes: tuple[FileProblem, ...] = ()
