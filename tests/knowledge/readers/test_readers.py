import datetime
import io
import json
import zipfile

import docx
import openpyxl
import pytest

from rna.knowledge.documents import UnreadableError
from rna.knowledge.index.chunks import chunk
from rna.knowledge.readers import formats, packages
from rna.text.statements import statements
from tests.knowledge.support import (
    pdf,
    read_blocks,
    read_documents,
    read_texts,
    saved,
    workbook,
    write,
)

PRICES = 'Plan,Price,Note\nBasic,7,"Café, tea"\nPro,20.5,Zoë\'s pick\n'
ROWS = ["Plan: Basic | Price: 7 | Note: Café, tea", "Plan: Pro | Price: 20.5 | Note: Zoë's pick"]


def words(text):
    return len(text.split())


def test_markdown_keeps_headings_front_matter_and_tables():
    [document] = read_documents(
        "a.md",
        "---\nteam: legal\ndate: 2024-03-01\n---\n# Travel\n\nBook early.\n\n"
        "```sh\n# not a heading\n```\n\nHotels\n------\n\n| City | **Cap** |\n|--|--|\n"
        "| Oslo | 210 |\n\n## Trains\n\n- Second class\n- No sleepers\n",
    )
    assert (document.title, document.metadata["team"]) == ("Travel", "legal")
    assert document.timestamp == datetime.datetime(2024, 3, 1, tzinfo=datetime.UTC)
    assert [(b.section, b.text) for b in document.blocks] == [
        ("Travel", "Book early."),
        ("Travel", "```sh\n# not a heading\n```"),
        ("Travel > Hotels", "City: Oslo | Cap: 210"),
        ("Travel > Trains", "- Second class\n- No sleepers"),
    ]


def test_html_keeps_what_a_visitor_reads():
    page = """<title>T</title><nav>Home</nav><script>x()</script><h1>Fees</h1>
    <p>Wire <b>trans</b>fers cost&nbsp;&euro;5.</p><p hidden>Secret</p><ul><li><p>Cards</p></ul>
    <h2>Abroad</h2><table><tr><th>Zone<th>Kind<th>Fee<tr><td rowspan=2>EU<td>Card<td>1
    <tr><td>Wire<td>2</table><table><tr><th>Opens<td>Monday<tr><th>Closes<td>Friday</table>"""
    assert read_blocks("a.html", page) == [
        ("Fees", "Wire transfers cost €5."),
        ("Fees", "- Cards"),
        ("Fees > Abroad", "Zone: EU | Kind: Card | Fee: 1"),
        ("Fees > Abroad", "Zone: EU | Kind: Wire | Fee: 2"),
        ("Fees > Abroad", "Opens: Monday"),
        ("Fees > Abroad", "Closes: Friday"),
    ]


@pytest.mark.parametrize(
    ("markup", "kept"),
    [
        ('<p style="color: red; DISPLAY : none">It</p>', False),
        ('<div style="visibility:hidden"><p hidden>It</p></div>', False),
        ('<p style="--display: none; display: block">It</p>', True),
        ("<p style>It</p>", True),
        ('<body style="display:none">It', True),
        ('<nav><a href="#b">More</a></nav><p id="b" style="display:none">It</p>', True),
        ('<button aria-controls="a b">More</button><hr><p id="b" hidden>It</p>', True),
        ('<p role="tabpanel" hidden>It</p>', True),
        ('<p hidden="until-found">It</p>', True),
        ('<p>Can I?</p>\n<!-- answer --><div style="display:none">It</div>', True),
    ],
)
def test_hidden_html_is_left_out_unless_a_click_shows_it(markup, kept):
    assert ("It" in [text for _, text in read_blocks("a.html", f"<p>Top</p>{markup}")]) == kept


def test_html_nested_deeper_than_python_recurses_is_read():
    assert read_blocks("a.html", "<div>" * 3000 + "Deep") == [(None, "Deep")]


def test_word_tables_are_read_in_their_place():
    file = docx.Document()
    file.add_heading("Leave", 1)
    table = file.add_table(2, 2)
    for cell, text in zip(table._cells, ["Grade", "Days", "Senior", "30"], strict=True):
        cell.text = text
    file.add_heading("Sickness", 2)
    file.add_paragraph("Call by nine.", style="List Bullet")
    assert read_blocks("a.docx", saved(file.save)) == [
        ("Leave", "Grade: Senior | Days: 30"),
        ("Leave > Sickness", "- Call by nine."),
    ]


def test_a_workbook_names_sheet_and_rows_and_shows_numbers_as_typed():
    rows = [
        [],
        ["Price list"],
        [],
        ["Plan", "Seats", "From"],
        ["Pro", 7, datetime.date(2024, 1, 2)],
    ]
    [document] = read_documents(
        "a.xlsx", workbook(Prices=[*rows, [], ["Max", 0.1 + 0.2, None]], Blank=[])
    )
    [piece] = chunk(document, words, 100)
    assert piece.section == "sheet Prices > Price list > rows 5-7"
    assert piece.text == "Plan: Pro | Seats: 7 | From: 2024-01-02\n\nPlan: Max | Seats: 0.3\n\n"


def test_a_pdf_names_pages_and_reports_those_that_are_scans():
    problems = []
    file = pdf(
        "Tents are rented by the day.", None, "Stoves need a deposit.", bookmarks=[("Kit", 2)]
    )
    assert read_blocks("a.pdf", file, problems=problems) == [
        ("page 1", "Tents are rented by the day."),
        ("Kit > page 3", "Stoves need a deposit."),
    ]
    assert "scanned pages with no text (page 2)" in problems[0]


@pytest.mark.parametrize(
    "content",
    [
        *(PRICES.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252")),
        PRICES.replace("\n", "\r\n"),
        PRICES.replace("\n", "\r"),
        PRICES.replace("\n", "\n,,\n\n"),
        PRICES.replace("é", "e\u0301"),
        "Prices for 2024,,\nExported, by finance\n\n" + PRICES,
        "Plan;Price;Note\nBasic;7;Café, tea\nPro;20.5;Zoë's pick\n",
        "sep=|\nPlan|Price|Note\nBasic|7|Café, tea\nPro|20.5|Zoë's pick\n",
        "Plan\tPrice\tNote\t\nBasic\t7\tCafé, tea\t\nPlan\tPrice\tNote\t\nPro\t20.5\tZoë's pick\t",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(content):
    assert [text for _, text in read_blocks("a.csv", content)] == ROWS


@pytest.mark.parametrize(
    ("table", "row"),
    [
        (
            ",2023,,2024,\nUnit,Q1,Q2,Q1,Q2\nEU,1,2,3,4",
            "Unit: EU | 2023 Q1: 1 | 2023 Q2: 2 | 2024 Q1: 3 | 2024 Q2: 4",
        ),
        ("Unit,Sales,Sales\nUnit,Net,Gross\nEU,1,2", "Unit: EU | Sales Net: 1 | Sales Gross: 2"),
        ("Part,Mass\n,kg\nAxle,9", "Part: Axle | Mass kg: 9"),
        ("Plan,Price\nStarter,Free\nPro,20", "Plan: Starter | Price: Free"),
    ],
)
def test_a_header_of_two_rows_is_told_from_a_first_row_of_words(table, row):
    assert read_blocks("a.csv", table)[0][1] == row


def test_a_table_with_no_header_keeps_its_first_row():
    assert [text for _, text in read_blocks("a.csv", "Basic,7\nPro,20\n")] == [
        "Basic: 7",
        "Pro: 20",
    ]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Отпуск составляет двадцать восемь календарных дней в году для всех.", "cp1251"),
        ("年次有給休暇は、すべての従業員に毎年二十日間与えられます。", "shift_jis"),
    ],
)
def test_other_scripts_are_detected(text, encoding):
    assert read_blocks("a.txt", text.encode(encoding)) == [(None, text)]


def test_a_named_encoding_overrides_detection():
    assert read_blocks("a.txt", "Přes".encode("cp1250"), encoding="cp1250") == [(None, "Přes")]


def test_each_json_line_with_text_is_a_document_and_a_bad_line_is_named():
    problems = []
    lines = '{"_id": 7, "title": "T", "text": "One\\u0000\\ud800.", "metadata": {"n": NaN}}\n'
    first, second = read_documents("a.jsonl", lines + '{"text": \n\n{"text": "Two."}\n', problems)
    assert (first.source, first.title, first.metadata) == ("7", "T", {"n": "nan"})
    assert (first.blocks[0].text, second.source) == ("One.", "a.jsonl#4")
    assert problems[0].startswith("line 2 is not valid JSON")


def test_json_of_any_shape_keeps_its_keys():
    shop = {"name": "Acme", "hours": {"mon": [9, 17]}, "staff": [{"who": "Ann", "on": True}]}
    assert read_blocks("a.json", json.dumps(shop, indent=2)) == [
        (None, "name: Acme"),
        ("hours", "mon: 9, 17"),
        ("staff", "who: Ann | on: true"),
    ]
    listed = json.dumps([{"id": "x", "text": "One."}], indent=2)
    assert [document.source for document in read_documents("a.jsonl", listed)] == ["x"]
    one_a_line = '[\n{"id": "x", "text": "One."},\n{"id": "y", "text": "Two."}\n]'
    assert [document.source for document in read_documents("a.json", one_a_line)] == ["x", "y"]


def test_chunks_fit_lose_nothing_and_stay_in_their_section():
    long = " ".join(f"Sentence number {n} is here." for n in range(200))
    [document] = read_documents("a.md", f"# A\n\n{long}\n\n{'x' * 3000}\n\n# B\n\nShort.")
    pieces = chunk(document, lambda text: len(text) // 4, 64)
    assert all(len(piece.text) // 4 <= 64 for piece in pieces)
    assert "".join(p.text for p in pieces if p.section == "A") == f"{long}\n\n{'x' * 3000}\n\n"
    assert all(p.text.rstrip().endswith(".") for p in pieces if "x" not in p.text)


def test_a_table_written_as_text_repeats_its_header_in_every_chunk():
    [document] = read_documents(
        "a.txt", "Item | 2019\n" + "\n".join(f"Row {n} | {n}" for n in range(90))
    )
    pieces = chunk(document, words, 50)
    assert len(pieces) > 3
    assert all(piece.text.startswith("Item | 2019\nRow") for piece in pieces)


def test_each_bad_file_is_named_with_its_cause_and_the_rest_go_on(knowledge, docs, monkeypatch):
    monkeypatch.setattr(formats, "MAX_BYTES", 5000)
    monkeypatch.setattr(packages, "MAX_UNPACKED_BYTES", 5000)
    bomb = io.BytesIO()
    with zipfile.ZipFile(bomb, "w", zipfile.ZIP_DEFLATED) as package:
        package.writestr("word/document.xml", " " * 6000)
    bad = {
        "cut.pdf": (pdf("Some text that is long enough.")[:200], "corrupt"),
        "locked.pdf": (pdf("Some text that is long enough.", password="x"), "encrypted"),
        "scan.pdf": (pdf(None), "scanned"),
        "fake.docx": ("text", "corrupt"),
        "fake.xlsx": ("text", "corrupt"),
        "bomb.docx": (bomb.getvalue(), "too large"),
        "big.txt": ("word " * 2000, "too large"),
        "binary.txt": (bytes(range(256)) + bytes(64), "binary"),
        "empty.md": ("", "empty"),
        "front.md": ("---\ntenant: [a\n---\nText.", "front matter"),
        "broken.json": ("{", "not valid JSON"),
    }
    good = {"GOOD.TXT": "Fine.", "tool.exe": "x", ".hidden.md": "x", "~$lock.docx": "x"}
    report = knowledge.add(write(docs, {name: each[0] for name, each in bad.items()} | good))
    causes = {problem.source: problem.cause for problem in report.problems}
    assert {
        name: cause in causes[f"docs/{name}"] for name, (_, cause) in bad.items()
    } == dict.fromkeys(bad, True)
    assert (report.added, report.failed, report.skipped) == (1, len(bad), ("docs/tool.exe",))
    assert knowledge.add(docs).problems == report.problems


def word_table(rows, bold=False):
    file = docx.Document()
    table = file.add_table(len(rows), len(rows[0]))
    for number, (row, values) in enumerate(zip(table.rows, rows, strict=True)):
        for cell, value in zip(row.cells, values, strict=True):
            cell.paragraphs[0].add_run(value).bold = bold and not number
    return file


@pytest.mark.parametrize(
    ("table", "said"),
    [
        ("Fault,Hours\nGas,1\nTap,8", ["Fault: Gas; Hours: 1.", "Fault: Tap; Hours: 8."]),
        ("Gas,1,red\nTap,8,blue", ["Gas | 1 | red", "Tap | 8 | blue"]),
        ("room\ngym\npool", ["room: gym", "room: pool"]),
    ],
)
def test_a_row_reaches_the_models_with_nothing_of_another_row(table, said):
    [piece] = chunk(read_documents("a.csv", table)[0], words, 100)
    assert [statement.text for statement in statements(piece.text)] == said


def test_the_first_row_of_a_form_does_not_label_the_others():
    rows = [("Manager", "Dana Fox"), ("Billing", "Li Wen"), ("Staff", "40")]
    page = "<table>" + "".join(f"<tr><td>{label}<td>{value}" for label, value in rows)
    markdown = "| | |\n|-|-|\n" + "".join(f"|{label}|{value}|\n" for label, value in rows)
    files = {
        "a.docx": saved(word_table(rows).save),
        "a.xlsx": workbook(A=rows),
        "a.html": page,
        "a.md": markdown,
    }
    form = ["Manager: Dana Fox", "Billing: Li Wen", "Staff: 40"]
    assert {name: read_texts(name, file) for name, file in files.items()} == dict.fromkeys(
        files, form
    )
    marked = word_table([("Role", "Name"), rows[0]], bold=True)
    assert read_texts("a.docx", saved(marked.save)) == ["Role: Manager | Name: Dana Fox"]


def test_merged_cells_hold_for_each_row_and_a_title_for_none():
    book = openpyxl.Workbook()
    for row in [[], ["Zone", "Item", "Fee"], ["North", "Tea", 3], [None, "Milk", 4]]:
        book.active.append([None, *row] if row else [])
    book.active.merge_cells("B3:B4")
    assert read_texts("a.xlsx", saved(book.save))[1] == "Zone: North | Item: Milk | Fee: 4"
    file = word_table([("Prices", "", ""), ("Plan", "Seats", "Fee"), ("Pro", "5", "20")])
    file.tables[0].cell(0, 0).merge(file.tables[0].cell(0, 2))
    assert read_blocks("a.docx", saved(file.save)) == [("Prices", "Plan: Pro | Seats: 5 | Fee: 20")]


@pytest.mark.parametrize(
    ("rest", "last"),
    [
        ("Post\nCarrier,Days,Cost\nDHL,2,9", ("Post", "Carrier: DHL | Days: 2 | Cost: 9")),
        ("Carrier,Cost\nDHL,9", (None, "Carrier: DHL | Cost: 9")),
        ("Trial,1,Free\nMax,9,50", (None, "Plan: Max | Seats: 9 | Fee: 50")),
        ("Trial,n/a,n/a\nMax,9,50", (None, "Plan: Max | Seats: 9 | Fee: 50")),
    ],
)
def test_a_second_table_on_a_sheet_has_its_own_header(rest, last):
    assert read_blocks("a.csv", f"Plan,Seats,Fee\nPro,5,20\n\n{rest}")[-1] == last


def test_a_quote_that_is_never_closed_is_named():
    with pytest.raises(UnreadableError, match="row 2 opens a quote"):
        read_documents("a.csv", 'Item,Size\nPipe,"12 inch\nValve,3 inch\n')


def test_struck_out_text_is_left_out_and_a_power_is_not_more_digits():
    file = docx.Document()
    line = file.add_paragraph("Pay ")
    line.add_run("$9").font.strike = True
    line.add_run("$15 for 10").font.strike = False
    line.add_run("6").font.superscript = True
    line.add_run(" (draft)").font.hidden = True
    assert read_texts("a.docx", saved(file.save)) == ["Pay $15 for 10^6"]
    assert read_texts("a.html", "Pay <del>$9</del> $15 for 10<sup>6</sup>") == ["Pay $15 for 10^6"]
    assert read_texts("a.md", "<!-- x --> Pay ~~$9~~ $15, `~~a~~`") == ["Pay $15, `~~a~~`"]


def test_html_keeps_folded_questions_step_numbers_terms_and_whole_figures():
    page = """<h2><button>How do<br>I pay?</button></h2><button>Print</button>
    <ol start=3><li>Log in<li><p>Pay</ol><dl><dt>Bikes<dd>Free</dl>
    <table><tr><th>Fee<th>VAT<tr><td><b>1</b>,200<span>.50</span><td><img alt=Yes></table>"""
    said = ["3. Log in", "4. Pay", "Bikes: Free", "Fee: 1,200.50 | VAT: Yes"]
    assert read_blocks("a.html", page) == [("How do I pay?", text) for text in said]
    table = "<table><tr><th>Plan<th>Fee<tr><td>Pro<td>20</table>"
    assert read_texts("a.md", table) == ["Plan: Pro | Fee: 20"]


def test_a_json_list_of_names_stays_together_under_its_key():
    assert read_texts("a.json", '{"rooms": ["gym", "pool"], "floors": 6}')[1] == "rooms: gym, pool"


@pytest.mark.parametrize(
    ("table", "first"),
    [
        (
            "Name,Dept,\nAnn,Sales,away\nBob,Legal,left\nCy,HR,new\n",
            "Name: Ann | Dept: Sales | away",
        ),
        ("Name,Age,\nAnn,30,away\nBob,41,left\nCy,52,new\n", "Name: Ann | Age: 30 | away"),
        ("Prepared by,Jo\nName,Age,Note\nAnn,30,a\nBob,41,b\n", "Name: Ann | Age: 30 | Note: a"),
        ("Sales,North\nName,Q1,Q2\nAnn,30,1\nBob,41,2\n", "Name: Ann | Q1: 30 | Q2: 1"),
        (
            "Staff,Head office\nName,Team,City\nAnn,HR,Rome\nBob,IT,Oslo\n",
            "Name: Ann | Team: HR | City: Rome",
        ),
        ("Foo,Bar\nSLA,level,see\nPTO,leave,ask\nWFH,home,ask\n", "Foo: Bar"),
        ("Owner:,Jo\nName,Dept,Note\nAnn,HR,a\nBob,IT,b\n", "Name: Ann | Dept: HR | Note: a"),
    ],
)
def test_a_header_that_lacks_its_last_name_is_told_from_a_title(table, first):
    assert read_texts("a.csv", table)[0] == first


def test_quote_marks_between_tabs_swallow_no_row():
    table = 'Id\tNote\n1\t"Open\n2\t"Best" seller\n3\t27" screen\n4\t"Say ""hi"""\n'
    notes = [line.partition("Note: ")[2] for line in read_texts("a.tsv", table)]
    assert notes == ['"Open', '"Best" seller', '27" screen', 'Say "hi"']
    assert read_texts("a.tsv", 'Id\tNote\n1\t"Two\nlines"\n') == ["Id: 1 | Note: Two lines"]


def test_a_value_merged_across_columns_is_true_of_each():
    book = openpyxl.Workbook()
    for row in (["Plan", "Jan", "Feb"], ["Basic", 10], ["Pro", 20, 21]):
        book.active.append(row)
    book.active.merge_cells("B2:C2")
    assert read_texts("a.xlsx", saved(book.save))[0] == "Plan: Basic | Jan: 10 | Feb: 10"


def test_word_keeps_controls_in_tables_and_equations():
    from docx.oxml import parse_xml
    from docx.oxml.ns import nsdecls

    file = docx.Document()
    table = file.add_table(3, 3)
    for n, text in enumerate("Name Role Limit Jo Manager 500 Al Director 9000".split()):  # noqa: SIM905
        table.cell(*divmod(n, 3)).text = text
    for element in (table.cell(1, 1)._tc, table.rows[2]._tr):
        control = parse_xml(f"<w:sdt {nsdecls('w')}><w:sdtPr/><w:sdtContent/></w:sdt>")
        element.addprevious(control)
        control[1].append(element)
    half = "<m:f><m:num><m:r><m:t>1</m:t></m:r></m:num><m:den><m:r><m:t>2</m:t></m:r></m:den></m:f>"
    file.add_paragraph("Pay ")._p.append(parse_xml(f"<m:oMath {nsdecls('m')}>{half}</m:oMath>"))
    assert read_texts("a.docx", saved(file.save)) == [
        "Name: Jo | Role: Manager | Limit: 500",
        "Name: Al | Role: Director | Limit: 9000",
        r"Pay \frac{1}{2}",
    ]


@pytest.mark.parametrize(
    ("name", "cell", "value"),
    [
        ("a.md", "<del>500</del> 700", "700"),
        ("a.md", "cp <source> <U>", "cp <source> <U>"),
        ("a.md", "10<sup>6</sup>", "10^6"),
        ("a.md", "List<String><BR><abbr>only</abbr>", "List<String> only"),
        ("a.html", "<svg aria-label=Yes></svg>", "Yes"),
        ("a.html", "<input type=checkbox checked>", "yes"),
        ("a.html", "<input type=checkbox>", "no"),
    ],
)
def test_a_cell_says_what_it_shows(name, cell, value):
    table = {
        "a.md": f"| Plan | Limit |\n|--|--|\n| A | {cell} |\n",
        "a.html": f"<table><tr><th>Plan<th>Limit<tr><td>A<td>{cell}</table>",
    }
    assert read_texts(name, table[name]) == [f"Plan: A | Limit: {value}"]


def test_prose_between_two_rules_is_not_front_matter():
    assert "Please note: closed" in read_texts("a.md", "---\nPlease note: closed\n\n---\nMore.")
    assert "Last words: none" in read_texts(
        "a.md", "---\n# Slide\n\nLast words: none\n\n---\nMore."
    )


def test_a_filled_form_keeps_its_values():
    from pypdf import PdfWriter
    from pypdf.generic import DictionaryObject, NameObject, TextStringObject

    writer = PdfWriter(clone_from=io.BytesIO(pdf("Amount claimed:")))
    entries = {"/Subtype": "/Widget", "/T": "amount", "/V": "840 EUR"}
    field = DictionaryObject({NameObject(k): TextStringObject(v) for k, v in entries.items()})
    writer.add_annotation(0, field)
    assert read_texts("a.pdf", saved(writer.write)) == ["Amount claimed:", "amount: 840 EUR"]


@pytest.mark.parametrize(
    "date", ["March 3, 2019", "3 Mar 2019", "2019/03/03", 1551571200, 1551571200000]
)
def test_a_date_is_read_as_people_write_it(date):
    [document] = read_documents("a.json", json.dumps({"text": "Old.", "date": date}))
    assert document.timestamp == datetime.datetime(2019, 3, 3, tzinfo=datetime.UTC)


@pytest.mark.parametrize(
    "fields", ["# ours\nlevel: high", '"level": high', "Next review: 2\nlevel: high"]
)
def test_front_matter_may_begin_in_any_valid_way(fields):
    assert read_documents("a.md", f"---\n{fields}\n---\nText.")[0].metadata["level"] == "high"


@pytest.mark.parametrize(("name", "row"), [("Done", "Done: yes | Task: Pay"), ("", "Task: Pay")])
def test_a_box_that_only_selects_its_row_says_nothing(name, row):
    page = f"<table><tr><th>{name}<th>Task<tr><td><input type=checkbox checked><td>Pay</table>"
    assert read_texts("a.html", page) == [row]
