"""Reading files, indexing and search."""

from rna.knowledge.files import Files
from rna.knowledge.indexing import IndexReport
from rna.knowledge.knowledge import Knowledge

__all__ = ["Files", "IndexReport", "Knowledge"]
