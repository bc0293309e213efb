import datetime
import random
import tracemalloc

import openpyxl
import pytest
import xlfmt
from openpyxl.styles import Font

from rna.knowledge.readers.sheets.number_formats import BUILT_IN_FORMATS, formatter
from tests.knowledge.support import packed, read_blocks, read_texts, saved, unpacked, workbook


@pytest.mark.parametrize(
    ("value", "number_format", "shown"),
    [
        (0.125, "0.0%", "12.5%"),
        (0.2, "0%", "20%"),
        (-1500, '"$"#,##0_);("$"#,##0)', "($1,500)"),
        (9.5, "#,##0.00\\ [$€-407]", "9.50 €"),
        (42, "00000", "00042"),
        (datetime.date(2024, 3, 1), "mmm-yy", "Mar-24"),
        (datetime.date(2024, 3, 1), "mm-dd-yy", "2024-03-01"),
        (True, "General", "TRUE"),
    ],
)
def test_a_cell_is_read_as_it_is_shown(value, number_format, shown):
    book = openpyxl.Workbook()
    book.active["A1"] = value
    book.active["A1"].number_format = number_format
    assert read_texts("a.xlsx", saved(book.save)) == [shown]


def test_a_stray_cell_in_the_far_corner_costs_no_memory():
    book = openpyxl.Workbook()
    for row in (["Crop", "Tons"], ["Rye", 12], ["Oats", 4]):
        book.active.append(row)
    book.active["XFD1048576"] = "oops"
    file = saved(book.save)
    tracemalloc.start()
    found = read_texts("a.xlsx", file)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found == ["Crop: Rye | Tons: 12", "Crop: Oats | Tons: 4", "oops"]
    assert peak < 10 << 20


def test_a_damaged_sheet_does_not_lose_the_others():
    parts = unpacked(workbook(A=[["Lost"]], B=[["Kept"]]))
    parts["xl/worksheets/sheet1.xml"] = "<worksheet"
    problems = []
    assert read_texts("a.xlsx", packed(parts), problems) == ["Kept"]
    assert "sheet A is damaged" in problems[0]


def test_an_open_document_sheet_skips_its_repeated_blanks():
    def row(*cells):
        return (
            "<t:table-row>"
            + "".join(f"<t:table-cell><x:p>{cell}</x:p></t:table-cell>" for cell in cells)
            + '<t:table-cell t:number-columns-repeated="16000"/></t:table-row>'
        )

    blank = '<t:table-row t:number-rows-repeated="1000000"><t:table-cell/></t:table-row>'
    table = row("Loan", "Rate") + row("Car", "4.5%") + blank
    content = (
        '<d xmlns:t="t" xmlns:x="x"><body><spreadsheet>'
        f'<t:table t:name="Rates">{table}</t:table></spreadsheet></body></d>'
    )
    assert read_blocks("a.ods", packed({"content.xml": content})) == [
        ("sheet Rates", "Loan: Car | Rate: 4.5%")
    ]


@pytest.mark.parametrize(
    ("table", "last"),
    [
        (  # The liabilities are not assets.
            "Assets,2024,2023\nCash,9,8\nTotal assets,9,8\nLiabilities,,\nLoans,3,2",
            ("Liabilities", "Loans | 2024: 3 | 2023: 2"),
        ),
        (
            "Assets,2024,2023\nCash,9,8\nLiabilities,2024,2023\nLoans,3,2",
            (None, "Liabilities: Loans | 2024: 3 | 2023: 2"),
        ),
        (
            "Assets,Amount\nCash,9\nStock,4\n\nLiabilities,Amount\nLoans,3",
            (None, "Liabilities: Loans | Amount: 3"),
        ),
        (
            "Assets,EUR,,Liabilities,EUR\nCash,9,,Loans,3\nStock,4,,Tax,1",
            (None, "Liabilities: Tax | EUR: 1"),
        ),
        (  # Each period has its own title.
            "Spring\nCrop,Sown,Sold\nRye,1,2\n\nAutumn\nCrop,Sown,Sold\nRye,3,4",
            ("Autumn", "Crop: Rye | Sown: 3 | Sold: 4"),
        ),
        (  # A blank column may only make space.
            "Crop,Sown,,Sold,Lost\nRye,1,,2,0\nOats,3,,4,1",
            (None, "Crop: Oats | Sown: 3 | Sold: 4 | Lost: 1"),
        ),
        (  # A name with no values heads nothing.
            "Name,Age,City\nAnn,30,Rome\nBob,,\nCy,52,Oslo",
            (None, "Name: Cy | Age: 52 | City: Oslo"),
        ),
        ("Item,Sign,Fee\nTea,€,3\nMilk,$,4", (None, "Item: Milk | Sign: $ | Fee: 4")),
        (  # A heading may be centred over its group.
            ",,East,,,West,\nCrop,A,B,C,A,B,C\nRye,1,2,3,4,5,6",
            (
                None,
                "Crop: Rye | East A: 1 | East B: 2 | East C: 3 | West A: 4 | West B: 5 | West C: 6",
            ),
        ),
        (  # The last total is of no one group.
            "(In tons),2024,2023\nGrain:,,\nRye,1,2\nFruit:,,\nFigs,3,4\nTotal,4,6",
            ("(In tons)", "Total | 2024: 4 | 2023: 6"),
        ),
        ("Rye,1,2\nOats,,4", (None, "Oats | | 4")),
    ],
)
def test_a_row_gets_only_the_labels_that_are_true_of_it(table, last):
    assert read_blocks("a.csv", table)[-1] == last


def test_the_title_block_of_a_data_sheet_labels_nothing():
    sheet = "P-7,,PUMP DATA,,,Draft\n1,Flow,l/s,=,40,\n2,Seal,,=,Double,\n3,Use,,=,Indoor,Note\n"
    assert read_texts("a.csv", sheet)[1] == "1 | Flow | l/s | = | 40"


def test_a_bold_row_starts_a_second_table_of_words():
    book = openpyxl.Workbook()
    rows = [["Team", "Lead", "Site"], ["HR", "Ann", "Rome"], ["IT", "Bob", "Oslo"], []]
    for row in [*rows, ["Tool", "Vendor", "Plan"], ["Chat", "Acme", "Free"]]:
        book.active.append(row)
    for cell in (*book.active[1], *book.active[5]):
        cell.font = Font(bold=True)
    assert read_texts("a.xlsx", saved(book.save))[-1] == "Tool: Chat | Vendor: Acme | Plan: Free"


def test_spanning_headers_label_amounts_that_are_split_over_cells():
    page = """<table><tr><td><td colspan=6>Quarter<td colspan=6>Year
    <tr><td><td colspan=3>2021<td colspan=3>2020<td colspan=3>2021<td colspan=3>2020
    <tr><td colspan=13>Costs:
    <tr><td>Rent<td>$<td>(15<td>)<td>$<td>14<td><td>$<td>60<td><td>$<td>—<td>
    <tr><td>Share<td colspan=2>5<td>%<td colspan=2>4<td>%<td><td>6<td>%<td><td>7<td>%</table>"""
    assert read_blocks("a.html", page) == [
        (
            "Costs",
            "Rent | Quarter 2021: $(15) | Quarter 2020: $14 | Year 2021: $60 | Year 2020: $—",
        ),
        ("Costs", "Share | Quarter 2021: 5% | Quarter 2020: 4% | Year 2021: 6% | Year 2020: 7%"),
    ]


def test_a_header_of_two_rows_labels_words_too():
    page = """<table><tr><th rowspan=2>Site<th colspan=2>Contact<tr><th>Name<th>Role
    <tr><td>Rome<td>Ann<td>Lead</table>"""
    assert read_texts("a.html", page) == ["Site: Rome | Contact Name: Ann | Contact Role: Lead"]


@pytest.mark.parametrize(
    "number_format",
    [
        *BUILT_IN_FORMATS.values(),
        "0000",
        "#,###",
        "0.0#",
        "#,##0,",
        '[>100]0"k";0.0',
        "0.00 €;-0 €",
    ],
)
def test_the_quick_way_to_format_a_number_agrees_with_the_library(number_format):
    chance, shown = random.Random(0), formatter(from_1904=False)
    values = [round(chance.uniform(-1, 1) * 10 ** (n % 7), n % 5) for n in range(60)]
    for value in (*values, 0.0, 2.675, 0.005, 999.995):
        if value >= 0 or "0" in number_format.replace("ss.0", ""):  # No date is negative.
            assert shown(value, number_format) == str(xlfmt.format_value(value, number_format))


def test_tables_of_the_same_height_side_by_side_are_not_joined():
    rows = [["Region", "Sales", None, "Part", "Stock"], ["North", 12, None, "Bolts", 40]]
    rows.append(["South", 9, None, "Nuts", 55])
    assert read_texts("a.xlsx", workbook(Sheet=rows)) == [
        "Region: North | Sales: 12",
        "Region: South | Sales: 9",
        "Part: Bolts | Stock: 40",
        "Part: Nuts | Stock: 55",
    ]


def test_records_with_a_blank_column_among_their_fields_stay_whole():
    table = "Name,Age,,City,Rent\nAnn,31,,Rome,900\nBob,45,,Rome,750\n"
    assert read_texts("a.csv", table)[0] == "Name: Ann | Age: 31 | City: Rome | Rent: 900"


def test_a_struck_cell_is_left_out_and_a_formula_with_no_value_is_noted():
    book, notes = openpyxl.Workbook(), []
    for row in (["Crop", "Tons"], ["Rye", 12], ["Oats", 4], ["Total", "=B2+B3"]):
        book.active.append(row)
    book.active["B3"].font = Font(strike=True)
    found = read_texts("a.xlsx", saved(book.save), note=notes.append)
    assert found == ["Crop: Rye | Tons: 12", "Crop: Oats", "Crop: Total"]
    assert "never calculated" in notes[0]


def test_a_code_fence_around_a_csv_file_is_not_a_row():
    assert read_texts("a.csv", "```csv\nCrop,Tons\nRye,12\n```\n") == ["Crop: Rye | Tons: 12"]
