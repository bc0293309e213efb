from pathlib import Path

import docx
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls

from tests.knowledge.support import packed, read_blocks, read_texts, saved, unpacked

W = nsdecls("w")
LINKS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
RELS = "word/_rels/document.xml.rels"


def word(*body):
    file = docx.Document()
    for xml in body:
        file.element.body.sectPr.addprevious(parse_xml(f"<w:body {W}>{xml}</w:body>")[0])
    return file


def run(text):
    return f'<w:r><w:t xml:space="preserve">{text}</w:t></w:r>'


def link(number, kind, target):
    return f'<Relationship Id="r{number}" Type="{LINKS}/{kind}" Target="{target}"/>'


def links(*each):
    space = "http://schemas.openxmlformats.org/package/2006/relationships"
    return f'<Relationships xmlns="{space}">{"".join(each)}</Relationships>'


def with_footnotes(xml):
    cited = f'<w:p>{run("It costs 250")}<w:r><w:footnoteReference w:id="7"/></w:r></w:p>'
    parts = unpacked(saved(word(cited, f"<w:p>{run('Next.')}</w:p>").save))
    extra = link(1, "footnotes", "footnotes.xml") + link(2, "image", "missing.png")
    parts[RELS] = parts[RELS].replace(b"</Rel", f"{extra}</Rel".encode())
    return packed(parts | {"word/footnotes.xml": xml})


def test_a_footnote_follows_the_paragraph_that_cites_it():
    note = f'<w:footnote w:id="7"><w:p>{run("Before tax.")}</w:p></w:footnote>'
    file = with_footnotes(f"<w:footnotes {W}>{note}</w:footnotes>")
    assert read_texts("a.docx", file) == ["It costs 250 [1]", "[1] Before tax.", "Next."]


def test_a_damaged_part_is_reported_and_the_rest_is_read():
    problems = []
    assert read_texts("a.docx", with_footnotes("<w:foot"), problems) == ["It costs 250", "Next."]
    assert "word/footnotes.xml is damaged" in problems[0]


def test_a_page_header_is_read_once_and_lists_keep_their_numbers():
    file = docx.Document()
    file.sections[0].footer.paragraphs[0].text = "Draft 3"
    file.add_heading("Steps", 1)
    for text in ("Knock.", "Wait."):
        file.add_paragraph(text, style="List Number")
    file.add_section()
    assert read_blocks("a.docx", saved(file.save)) == [
        ("Steps", "1. Knock."),
        ("Steps", "2. Wait."),
        ("page footer", "Draft 3"),
    ]


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        (f"<w:ins>{run('9')}</w:ins><w:del><w:r><w:delText>5</w:delText></w:r></w:del>", "Pay 9"),
        (f"<w:moveFrom>{run('5')}</w:moveFrom><w:moveTo>{run('9')}</w:moveTo>", "Pay 9"),
        (f"<w:smartTag>{run('9')}</w:smartTag>", "Pay 9"),
        (f"<w:sdt><w:sdtContent>{run('9')}</w:sdtContent></w:sdt>", "Pay 9"),
        (f'<w:fldSimple w:instr="SUM">{run("9")}</w:fldSimple>', "Pay 9"),
        (f"{run('1')}<w:r><w:noBreakHyphen/></w:r>{run('9')}", "Pay 1-9"),
        (f'<w:r><w:sym w:font="Symbol" w:char="F0B1"/></w:r>{run("9")}', "Pay ±9"),
        (f"<w:customXml><w:dir>{run('9')}</w:dir></w:customXml>", "Pay 9"),
        (f"{run('1')}<w:r><w:cr/></w:r>{run('9')}", "Pay 1 9"),
        (f"{run('1')}<w:r><w:br w:type='page'/></w:r>{run('9')}", "Pay 1 9"),
        (f"{run('1')}<w:r><w:tab/></w:r>{run('9')}", "Pay 1 9"),
        (f"{run('1')}<w:r><w:ptab/></w:r>{run('9')}", "Pay 1 9"),
        (f"<w:r><w:rPr><w:dstrike/></w:rPr><w:t>5</w:t></w:r>{run('9')}", "Pay 9"),
        (
            f'{run("10")}<w:r><w:rPr><w:vertAlign w:val="superscript"/></w:rPr><w:t>-</w:t></w:r>'
            '<w:r><w:rPr><w:vertAlign w:val="superscript"/></w:rPr><w:t>3</w:t></w:r>',
            "Pay 10^-3",
        ),
    ],
)
def test_a_paragraph_says_what_word_shows(markup, text):
    [found] = read_texts("a.docx", saved(word(f"<w:p>{run('Pay ')}{markup}</w:p>").save))
    assert " ".join(found.split()) == text


def test_a_strict_file_with_a_text_box_is_read():
    box = f"<w:txbxContent><w:p>{run('Gate 3')}</w:p><w:p>{run('25 bays')}</w:p></w:txbxContent>"
    body = f"<w:body><w:p><w:r><w:pict>{box}</w:pict></w:r></w:p></w:body>"
    space = "http://purl.oclc.org/ooxml/wordprocessingml/main"
    parts = {
        "_rels/.rels": links(link(1, "officeDocument", "word/document.xml")),
        "word/document.xml": f'<w:document xmlns:w="{space}">{body}</w:document>',
    }
    assert read_texts("a.docx", packed(parts)) == ["Gate 3", "25 bays"]


def test_slides_keep_their_numbers_and_a_hidden_one_is_left_out():
    base = "http://schemas.openxmlformats.org/{}ml/2006/main"
    spaces = f'xmlns:p="{base.format("presentation")}" xmlns:a="{base.format("drawing")}"'

    def slide(text, shown=1):
        mark = '<a:r><a:rPr baseline="30000"/><a:t>1</a:t></a:r>'
        shape = f"<p:sp><p:txBody><a:p><a:r><a:t>{text}</a:t></a:r>{mark}</a:p></p:txBody></p:sp>"
        return (
            f'<p:sld {spaces} show="{shown}"><p:cSld><p:spTree>{shape}</p:spTree></p:cSld></p:sld>'
        )

    listed = "".join(f'<p:sldId id="{n}" r:id="r{n}"/>' for n in (1, 2))
    parts = {
        "_rels/.rels": links(link(1, "officeDocument", "ppt/presentation.xml")),
        "ppt/_rels/presentation.xml.rels": links(*(link(n, "slide", f"{n}.xml") for n in (1, 2))),
        "ppt/presentation.xml": f'<p:presentation {spaces} xmlns:r="{LINKS}">'
        f"<p:sldIdLst>{listed}</p:sldIdLst></p:presentation>",
        "ppt/1.xml": slide("Old", shown=0),
        "ppt/2.xml": slide("Sales 480"),
    }
    assert read_blocks("a.pptx", packed(parts)) == [("slide 2", "Sales 480^1")]


def test_open_document_text_and_rtf_keep_raised_figures_apart():
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "style", "text")
    )
    content = f"""<office:document-content {spaces}><office:automatic-styles>
    <style:style style:name="up"><style:text-properties style:text-position="super 58%"/>
    </style:style></office:automatic-styles><office:body><office:text>
    <text:p>10<text:span text:style-name="up">6</text:span></text:p>
    </office:text></office:body></office:document-content>"""
    parts = {"mimetype": "application/vnd.oasis.opendocument.text", "content.xml": content}
    assert read_texts("a.odt", packed(parts)) == ["10^6"]
    assert read_texts("a.rtf", r"{\rtf1\ansi 1\_9 {\v 5}{\deleted 6}days\par}") == ["1-9 days"]
    assert read_texts("a.rtf", r"{\rtf1\ansi caf\'e9 10{\super\fs16 6}\par}") == ["café 10^6"]


def test_a_binary_word_file_keeps_raised_figures_apart_and_leaves_hidden_text_out():
    # Saved by LibreOffice 7.4. "52" is in italics, and the second paragraph's style is too.
    file = (Path(__file__).parent / "samples" / "raised.doc").read_bytes()
    assert read_texts("a.doc", file) == [
        "It holds 10^6 parts of type B52.",
        "A quote of 25^3 words.",
    ]


def test_a_subscript_is_kept_apart_only_from_a_number():
    file = docx.Document()
    paragraph = file.add_paragraph()
    for text in ("CO", " and 1011"):
        paragraph.add_run(text)
        paragraph.add_run("2").font.subscript = True
    page = "<p>CO<sub>2</sub> and 1011<sub>2</sub>"
    assert (
        read_texts("a.docx", saved(file.save)) == read_texts("a.html", page) == ["CO2 and 1011_2"]
    )


def test_a_first_row_that_the_tables_style_sets_off_is_its_header():
    file = docx.Document()
    table = file.add_table(3, 2, style="Light Grid Accent 1")
    for at, text in enumerate(["System", "Owner", "Payroll", "Jo", "Badges", "Ali"]):
        table.cell(*divmod(at, 2)).text = text
    assert read_texts("a.docx", saved(file.save))[0] == "System: Payroll | Owner: Jo"


def open_document(kind, styles, body):
    names = {n: n for n in ("office", "style", "text", "presentation")} | {"draw": "drawing"}
    spaces = (
        f'xmlns:{k}="urn:oasis:names:tc:opendocument:xmlns:{v}:1.0"' for k, v in names.items()
    )
    content = f"""<office:document-content {" ".join(spaces)}>
    <office:automatic-styles>{styles}</office:automatic-styles>
    <office:body><office:{kind}>{body}</office:{kind}></office:body></office:document-content>"""
    return packed(
        {"mimetype": f"application/vnd.oasis.opendocument.{kind}", "content.xml": content}
    )


def test_hidden_text_and_hidden_slides_are_left_out_of_open_documents():
    style = '<style:style style:name="off"><style:{}-properties {}/></style:style>'
    body = '<text:p>Fee<text:span text:style-name="off"> margin</text:span> 5</text:p>'
    text = open_document("text", style.format("text", 'text:display="none"'), body)
    assert read_texts("a.odt", text) == ["Fee 5"]
    slide = """<draw:page draw:style-name="{0}"><draw:frame><draw:text-box><text:p>{0}</text:p>
    </draw:text-box></draw:frame></draw:page>"""
    hidden = style.format("drawing-page", 'presentation:visibility="hidden"')
    slides = open_document("presentation", hidden, slide.format("off") + slide.format("on"))
    assert read_blocks("a.odp", slides) == [("slide 2", "on")]
