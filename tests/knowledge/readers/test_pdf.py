import pytest

from tests.knowledge.support import pdf, read_blocks, read_texts

PROSE = "Deliveries are checked at the gate by a porter"


def grid(rows, top=700, xs=(60, 220, 340, 460), pitch=18):
    return [
        (x, top - pitch * n, 10, cell)
        for n, row in enumerate(rows)
        for x, cell in zip(xs, row, strict=False)
        if cell
    ]


def lines(*texts, x=60, top=700):
    return [(x, top - 12 * n, 10, text) for n, text in enumerate(texts)]


def rules(xs, ys):
    upright = (f"{x} {ys[0]} m {x} {ys[-1]} l S" for x in xs)
    return [*upright, *(f"{xs[0]} {y} m {xs[-1]} {y} l S" for y in ys)]


STOCK = [("Crop", "Sown", "Sold"), ("Rye", "12", "9"), ("Oats", "", "4"), ("Hops", "7", "")]
STOCK_ROWS = ["Crop: Rye | Sown: 12 | Sold: 9", "Crop: Oats | Sold: 4", "Crop: Hops | Sown: 7"]


@pytest.mark.parametrize("order", [list, sorted, lambda runs: runs[::-1]])
def test_a_table_is_read_by_position_in_whatever_order_it_was_written(order):
    assert read_texts("a.pdf", pdf(order(grid(STOCK)))) == STOCK_ROWS


def test_a_table_on_a_turned_page_is_read():
    assert read_texts("a.pdf", pdf(["0 1 -1 0 800 0 cm", *grid(STOCK)])) == STOCK_ROWS


def test_a_table_keeps_its_names_on_the_next_page_whether_or_not_they_are_repeated():
    pages = [grid(STOCK, 770), grid([("Flax", "3", ""), ("Peas", "5", "2")], 770), grid(STOCK, 770)]
    assert read_texts("a.pdf", pdf(*pages))[3:] == [
        "Crop: Flax | Sown: 3",
        "Crop: Peas | Sown: 5 | Sold: 2",
        *STOCK_ROWS,
    ]


def test_a_ruled_cell_keeps_its_lines_together():
    cells = grid([("Fault", "Hours"), ("Leak in the", "4"), ("Main Hall", "")], pitch=14)
    page = [*cells, *grid([("Gas", "1")], 650), *rules((55, 210, 300), (712, 696, 665, 640))]
    assert read_texts("a.pdf", pdf(page)) == [
        "Fault: Leak in the Main Hall | Hours: 4",
        "Fault: Gas | Hours: 1",
    ]


def test_rows_of_words_with_no_sign_of_a_header_stay_as_they_stand():
    rows = [("Ann", "Rome", "yes"), ("Bob", "Oslo", "no"), ("Cy", "Bern", "all")]
    assert read_texts("a.pdf", pdf(grid(rows))) == [" | ".join(row) for row in rows]


def test_a_statement_keeps_its_years_groups_and_signs():
    rows = [("Assets", "2024", "2023"), ("Cash", "90", "80"), ("Total assets", "90", "80")]
    rows += [("Liabilities", "", ""), ("Loans" + "." * 44, "(30)", "20"), ("Total", "(30)", "20")]
    found = read_blocks("a.pdf", pdf([*grid(rows), (205, 682, 10, "$"), (325, 682, 10, "$")]))
    assert found[0] == ("page 1 > Assets", "Cash | 2024: $90 | 2023: $80")
    assert found[2] == ("page 1 > Liabilities", "Loans | 2024: (30) | 2023: 20")


def test_a_raised_mark_is_not_a_digit():
    page = ["BT /F 10 Tf 60 700 Td (It seats 1,200) Tj /F 6 Tf 4 Ts (3) Tj ET"]
    assert read_texts("a.pdf", pdf(page)) == ["It seats 1,200^3"]


@pytest.mark.parametrize(
    "page",
    [
        [(60, 700, 10, "Pay 1100"), (60.3, 700, 10, "Pay 1100")],
        ["BT /F 10 Tf 60 700 Td [(Pay 1) 530 (11) 530 (10) 530 (00) 530 (0)] TJ ET"],
    ],
)
def test_letters_printed_twice_for_bold_are_read_once(page):
    assert read_texts("a.pdf", pdf(page)) == ["Pay 1100"]


def test_a_running_footer_is_kept_once_and_a_changing_number_each_time():
    pages = [
        [(60, 780, 9, f"Invoice {4000 + n}"), (60, 500, 10, "Paid."), (60, 30, 8, f"Page {n} of 3")]
        for n in (1, 2, 3)
    ]
    found = read_texts("a.pdf", pdf(*pages))
    assert [text for text in found if text != "Paid."] == [
        "Invoice 4001",
        "Page 1 of 3",
        "Invoice 4002",
        "Invoice 4003",
    ]


def test_a_figure_at_the_foot_of_each_page_is_not_taken_for_its_number():
    feet = [f"Number of crates carried forward {count}" for count in (40, 95, 130)]
    assert read_texts("a.pdf", pdf(*[[(60, 30, 8, foot)] for foot in feet])) == feet


def test_a_cut_word_is_joined_and_a_real_hyphen_kept():
    page = lines(
        "The premium is set each year, and the whole pre-",
        "mium of any member of staff who works part-",
        "time is due within the period of days 10-",
        "14 of the month. Part-time is 20 hours a week.",
    )
    assert read_texts("a.pdf", pdf(page)) == [
        "The premium is set each year, and the whole premium of any member of staff who works "
        "part-time is due within the period of days 10-14 of the month. "
        "Part-time is 20 hours a week."
    ]
    page = lines("We never share any of your data with a third-", "party service.")
    assert read_texts("a.pdf", pdf(page))[0].endswith("third-party service.")


def test_columns_of_prose_are_read_one_after_the_other():
    left, right = ([f"{PROSE} {side}{n}." for n in range(4)] for side in "LR")
    found = read_texts("a.pdf", pdf([*lines(*left, x=40), *lines(*right, x=320)]))
    assert "\n".join(found).split("\n") == [*left, *right]


def test_a_figure_that_is_struck_out_does_not_join_its_replacement():
    text = lines("Fee is: 4055 euros")
    assert read_texts("a.pdf", pdf([*text, "92.8 703 m 103.9 703 l S"])) == ["Fee is: 55 euros"]
    underlined, crossed = "92.8 699 m 103.9 699 l S", "20 703 m 500 703 l S"
    boxed, stray = "92.8 703 11.1 40 re S", "95 703.5 m 108 703.5 l S"
    assert read_texts("a.pdf", pdf([*text, underlined, crossed, boxed, stray])) == [
        "Fee is: 4055 euros"
    ]


def test_a_fraction_is_written_on_its_line_and_a_columns_sum_is_not_one():
    fraction = [(60, 700, 10, "x = 2"), (86, 707, 10, "a + 1"), (94, 693, 10, "4")]
    assert read_texts("a.pdf", pdf([*fraction, "85 703 m 110 703 l S"])) == ["x = 2 (a + 1)/4"]
    column = grid([("Rye", "12"), ("Total", "12")], pitch=14)
    assert read_texts("a.pdf", pdf([*column, "219 696 m 232 696 l S"])) == ["Rye: 12", "Total: 12"]


def test_a_listing_keeps_its_lines_and_a_typewritten_table_stays_a_table():
    code = lines("SELECT     user_name,", "FROM       user_list", "WHERE      user_id=7;")
    assert read_texts("a.pdf", pdf(code, font="Courier")) == [
        "SELECT user_name,\nFROM user_list\nWHERE user_id=7;"
    ]
    assert read_texts("a.pdf", pdf(grid(STOCK), font="Courier")) == STOCK_ROWS


def test_a_cell_of_several_lines_stays_in_its_row_in_a_table_without_lines():
    wrapped = [*lines("North", top=686), *lines("Paid by the", "Head Office", x=220, top=686)]
    page = [*grid([("Site", "Terms", "Days")]), *wrapped, (340, 686, 10, "30")]
    assert read_texts("a.pdf", pdf([*page, *grid([("South", "Cash", "7")], 660)])) == [
        "Site: North | Terms: Paid by the Head Office | Days: 30",
        "Site: South | Terms: Cash | Days: 7",
    ]


def test_a_table_that_is_written_column_by_column_keeps_a_row_with_blank_cells():
    rows = [
        ("Crop", "Field", "Sold"),
        ("Rye", "East", "9"),
        ("Oats", "West", ""),
        ("Hops", "Top", "7"),
    ]
    page = sorted(grid(rows, pitch=12), key=lambda run: (run[0], -run[1]))
    assert read_texts("a.pdf", pdf(page))[1] == "Crop: Oats | Field: West"


def test_figures_on_two_lines_of_one_ruled_cell_are_two_values_of_its_row():
    cells = grid([("Plan", "Limits"), ("Basic", "10"), ("", "250")], pitch=14)
    page = [*cells, *rules((55, 210, 300), (712, 696, 665))]
    assert read_texts("a.pdf", pdf(page)) == ["Plan | Limits", "Basic | 10; 250"]


def test_a_tick_from_a_font_of_pictures_is_not_read_as_a_digit():
    page = [*lines("Approved"), "BT /Signs 10 Tf 108 700 Td (3) Tj ET"]
    assert read_texts("a.pdf", pdf(page)) == ["Approved ✓"]


def test_a_cell_that_nearly_touches_the_next_is_parted_at_its_column():
    rows = [("Site", "Terms", "Days"), ("North", "Cash", "7"), ("South", "Paid monthly", "30")]
    assert read_texts("a.pdf", pdf(grid(rows, xs=(60, 220, 281)))) == [
        "Site: North | Terms: Cash | Days: 7",
        "Site: South | Terms: Paid monthly | Days: 30",
    ]


def test_a_figure_with_a_space_for_thousands_is_not_parted_where_shorter_figures_start():
    page = [*grid([("Site", "Tons"), ("North", "450"), ("South", "900"), ("East", "")])]
    page += [(211.66, 646, 10, "1 200")]
    assert read_texts("a.pdf", pdf(page))[-1] == "Site: East | Tons: 1 200"
