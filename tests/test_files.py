"""Files as people really save them give the clean file's result, or a message that names the cause."""

import gzip

import openpyxl
import pytest
import xlsxwriter
from helpers import create, plain

from armful import File, InputError

CLEAN = "id,y\na,1.5\nb,-0.25\nc,1200\n"
EXPECTED = [("a", 1.5), ("b", -0.25), ("c", 1200)]


def stored(path):
    campaign = plain()
    campaign.tell(path)
    return campaign.pulls().select("id", "y").rows()


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        "id;y\na;1,5\nb;-0,25\nc;1.200,0\n",
        "sep=;\nid;y\na;1,5\nb;-0,25\nc;1 200\n",
        'id,y\na,"1,5"\nb,"-0,25"\nc,1200\n',
        'id,y\na,1.5\nb,−0.25\nc,"1,200.0"\n',
        "Plate 4, Tuesday\n\n" + CLEAN,
        "id,y\n\na,1.5\n,\nb,-0.25\nc,1200\n\n,\n",
        'note, Y ,ID,\n"two\nlines",1.5, a,\n,-0.25 ,b,\nx,1.2E+03,c,',
        "id, y\na, 1.5\nb, -0.25\nc, 1200\n",
    ],
)
def test_messy_text_reads_as_the_clean_file(tmp_path, text):
    (tmp_path / "r.csv").write_bytes(text.encode())
    assert stored(tmp_path / "r.csv") == EXPECTED


def test_gzip_and_workbooks(tmp_path):
    (tmp_path / "r.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    with xlsxwriter.Workbook(tmp_path / "r.xlsx") as book:
        book.add_worksheet("notes").write("A1", "nothing here")
        sheet = book.add_worksheet()
        for at, cells in {0: ["Results"], 2: ["ID ", "y"], 3: ["a", 1.5], 5: ["b", "-0.25"], 6: ["c", 1200]}.items():
            sheet.write_row(at, 1, cells)
    assert stored(tmp_path / "r.csv.gz") == stored(tmp_path / "r.xlsx") == EXPECTED


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'id,y\na,"1,234"\n', r"line 2.*'1,234'.*--decimal"),
        ("id,y\né,1\n".encode("cp1252"), "--encoding"),
        (CLEAN.encode("utf-16"), "--encoding"),
        (b"id,y\na,1\nb,1,5\n", "line 3: more cells"),
        (b'id,y\na,1\n"b,2\nc,3\n', "line 3"),
        (b"id,y\n\na,1\nb,12 mg\n", r"line 4, column 'y': '12 mg' is not a number"),
        (b"id,yield\na,1\n", "no column 'y'"),
        (b"id,y,y\na,1,2\n", "more than once"),
        (b"", "empty"),
    ],
)
def test_what_is_wrong_or_in_doubt_is_named(tmp_path, content, message):
    (tmp_path / "r.csv").write_bytes(content)
    with pytest.raises(InputError, match=message):
        stored(tmp_path / "r.csv")


def test_the_options_settle_the_doubt(tmp_path):
    (path := tmp_path / "r.csv").write_text('id,y\na,"1,234"\n', "utf-16")
    assert stored(File(path, "utf-16", ".")) == [("a", 1234)]
    assert stored(File(path, "utf-16", ",")) == [("a", 1.234)]


def test_a_stray_word_never_makes_a_number_a_category(tmp_path):
    (path := tmp_path / "arms.csv").write_text("id,depth,ok,rock\na,1,yes,x\nb,2,No,x\nc,deep,yes,z\nd,4,no,z\n")
    with pytest.raises(InputError, match=r"line 4, column 'depth': 'deep'.*--categorical"):
        create(path)
    assert [column["kind"] for column in create(path, categorical=["depth"]).columns()] == [
        "category",
        "boolean",
        "category",
    ]


def test_rows_under_the_table_are_no_arms(tmp_path):
    path, rows = tmp_path / "arms.csv", "id,u,v\na,1,4\nb,2,5\nc,3,7\n"
    path.write_text(rows + "Total:,6,16\n")
    assert create(path).arms()["id"].to_list() == ["a", "b", "c"]
    path.write_text(rows + "Total,4,6\n")
    assert create(path).arms().height == 4
    path.write_text(rows + "\nSource: the 2024 survey,,\n")
    with pytest.raises(InputError, match=r"line 6.*stands alone"):
        create(path)


@pytest.mark.parametrize(("cell", "message"), [("#DIV/0!", "row 3.*DIV/0"), ("=2*3", r"row 3.*=2\*3"), ("#N/A", None)])
def test_errors_and_uncalculated_formulas_in_a_workbook_are_not_blank(tmp_path, cell, message):
    book, campaign = openpyxl.Workbook(), create()
    for row in (["id", "y"], ["a1", 0.123456789012345], ["a2", cell]):
        book.active.append(row)
    book.save(path := tmp_path / "results.xlsx")
    if message:
        with pytest.raises(InputError, match=message):
            campaign.tell(path)
    else:
        assert campaign.tell(path).changes.select("state", "y").rows() == [
            ("done", 0.123456789012345),
            ("failed", None),
        ]


def test_one_typed_point_among_decimal_commas_is_no_thousand(tmp_path):
    (path := tmp_path / "results.csv").write_text("id;y\na1;1.234\na2;2,5\n")
    with pytest.raises(InputError, match=r"line 2.*--decimal"):
        create().tell(path)
