from polyharness_tui.widgets.table import Column, fit

COLUMNS = [
    Column("name", lambda row: row[0], least=6),
    Column("state", lambda row: row[1]),
    Column("about", lambda row: row[2], least=10, is_spare=True),
]
ROWS = [("a-long-name", "failed", "x" * 40), ("b", "ok", "")]


def widths(width):
    return {column.name: room for column, room in fit(COLUMNS, ROWS, width)}


def test_columns_take_what_they_need_then_the_widest_gives_way_then_a_spare_one_goes():
    assert widths(100) == {"name": 11, "state": 6, "about": 40}
    assert widths(40) == {"name": 11, "state": 6, "about": 19}
    assert widths(26) == {"name": 6, "state": 6, "about": 10}
    assert widths(25) == {"name": 11, "state": 6}
