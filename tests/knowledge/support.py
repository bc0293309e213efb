"""An embedder that needs no model, and writers for the binary formats."""

import io
import re
import zipfile
import zlib
from pathlib import PurePath

import pytest
from langchain_core.embeddings import Embeddings

from rna.contracts.principal import Principal
from rna.contracts.tool import ToolContext
from rna.episodes.journal.unrecorded import Unrecorded
from rna.knowledge import Knowledge
from rna.knowledge.readers import formats


class WordEmbeddings(Embeddings):
    """Texts are close when they share their words' first four letters."""

    def __init__(self, model="words", size=64):
        self.model, self.size = model, size
        self.seen = []

    def embed_documents(self, texts):
        self.seen += texts
        return [self.embed_query(text) for text in texts]

    def embed_query(self, text):
        vector = [0.001] * self.size
        for word in re.findall(r"\w+", text.lower()):
            vector[zlib.crc32(word[:4].encode()) % self.size] += 1
        return vector


def knowledge_at(path, **settings):
    return Knowledge(path, **{"embedder": WordEmbeddings(), "reranker": False, **settings})


def write(folder, files):
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def texts(passages):
    return sorted(passage.text for passage in passages)


async def call(tool, principal=None, **args):
    record = Unrecorded(principal or Principal())
    context = ToolContext(record.principal, record.episode_id, "key", None, record)
    return await tool.invoke(tool.validate(args), context)


def pdf(*pages, password=None, bookmarks=(), font="Helvetica"):
    """A page is its text, None for a scan, or a list of (x, y, size, text) and raw operators."""
    from pypdf import PdfWriter
    from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject, NumberObject

    def entries(**values):
        return DictionaryObject(
            {
                NameObject(f"/{key}"): NameObject(value) if isinstance(value, str) else value
                for key, value in values.items()
            }
        )

    writer = PdfWriter()
    for text in pages:
        page, content = writer.add_blank_page(600, 800), DecodedStreamObject()
        if text is None:
            image = DecodedStreamObject()
            image.set_data(b"\x80")
            one, eight = NumberObject(1), NumberObject(8)
            image.update(entries(Subtype="/Image", Width=one, Height=one, BitsPerComponent=eight))
            image.update(entries(Type="/XObject", ColorSpace="/DeviceGray"))
            resources = entries(XObject=entries(Im=writer._add_object(image)))
            content.set_data(b"600 0 0 800 0 0 cm /Im Do")
        else:
            fonts = {"F": font, "Signs": "ZapfDingbats"}
            resources = entries(
                Font=entries(
                    **{
                        name: entries(Type="/Font", Subtype="/Type1", BaseFont=f"/{base}")
                        for name, base in fonts.items()
                    }
                )
            )
            runs = [(50, 700, 12, text)] if isinstance(text, str) else text
            drawn = (
                run if isinstance(run, str) else "BT /F {2} Tf {0} {1} Td ({3}) Tj ET".format(*run)
                for run in runs
            )
            content.set_data("\n".join(drawn).encode())
        page[NameObject("/Resources")] = resources
        page.replace_contents(content)
    for title, number in bookmarks:
        writer.add_outline_item(title=title, page_number=number)
    if password:
        writer.encrypt(password, algorithm="RC4-128")
    return saved(writer.write)


def workbook(**sheets):
    import openpyxl

    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return saved(book.save)


def saved(save):
    buffer = io.BytesIO()
    save(buffer)
    return buffer.getvalue()


def packed(parts):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def unpacked(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def read_documents(name, content, problems=None, **options):
    """Any problem fails the test, unless there is a list to collect it."""
    stream = io.BytesIO(content.encode() if isinstance(content, str) else content)
    report = pytest.fail if problems is None else problems.append
    return list(formats.read(stream, name, PurePath(name).suffix, report, **options))


def read_blocks(name, content, problems=None, **options):
    documents = read_documents(name, content, problems, **options)
    return [(block.section, block.text) for each in documents for block in each.blocks]


def read_texts(name, content, problems=None, **options):
    return [text for _, text in read_blocks(name, content, problems, **options)]
