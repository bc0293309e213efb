"""Builds the service's collection, once: python ingest.py"""

from pathlib import Path

from langchain_chroma import Chroma
from langchain_core.documents import Document
from models import embeddings

documents = [
    Document(section.strip("#\n "), metadata={"source": path.name}, id=f"{path.name}:{number}")
    for path in sorted((Path(__file__).parents[1] / "handbook").iterdir())
    for number, section in enumerate(path.read_text(encoding="utf-8").split("\n## "))
]
Chroma("handbook", embeddings, persist_directory="chroma").add_documents(documents)
print(f"Stored {len(documents)} passages in ./chroma")
