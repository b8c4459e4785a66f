"""Files as people really save them."""

import bz2
import csv
import datetime
import gzip
import io
import json
import lzma

import numpy as np
import pandas as pd
import polars as pl
import pytest

import likewise
from conftest import PINNED, make_customers, run
from reading import column, lines, saved, stored, train, workbook

TABLE = make_customers(60)


CLEAN = TABLE.to_csv(index=False)


def respelt(**spellers):
    changed = {name: TABLE[name].map(spell, na_action="ignore") for name, spell in spellers.items()}
    return TABLE.assign(**changed).to_csv(index=False)


def dates_as(pattern):
    return respelt(joined=lambda text: datetime.date.fromisoformat(text).strftime(pattern))


VARIANTS = {
    "semicolons.csv": TABLE.to_csv(index=False, sep=";", decimal=","),
    "tabs.tsv": TABLE.to_csv(index=False, sep="\t"),
    "pipes.txt": TABLE.to_csv(index=False, sep="|"),
    "hint.csv": "sep=;\n" + TABLE.to_csv(index=False, sep=";"),
    "bom.csv": CLEAN.encode("utf-8-sig"),
    "utf16.csv": CLEAN.encode("utf-16"),
    "utf16be.csv": CLEAN.encode("utf-16-be"),
    "joined-files.csv": TABLE[:30].to_csv(index=False) + TABLE[30:].to_csv(index=False),
    "totals.csv": CLEAN + "Total,2900,3000000,,,,33\n",
    "comment.csv": "# a, b, c, d, e, f, g\n" + CLEAN,
    "spaces-and-quotes.csv": TABLE.to_csv(index=False, quoting=csv.QUOTE_ALL).replace(",", " , "),
    "units.csv": respelt(income="EUR {:.2f}".format, age="{} years".format),
    "padded.csv": CLEAN.replace(",70,", ",070,", 1),
    "weekdays.csv": dates_as("%a, %d %b %Y"),
    "crlf.csv": CLEAN.replace("\n", "\r\n"),
    "cr.csv": CLEAN.replace("\n", "\r"),
    "blank-rows.csv": "\n" + CLEAN.replace("yes\n", "yes\n\n,,,,,,\n") + "  \n",
    "title.csv": "Customers, all regions\nExported on Monday\n\n" + CLEAN,
    "padded-title.csv": "Customers,,,,,,\n,,,,,,\n" + CLEAN,
    "spaces.csv": CLEAN.replace(",", " , "),
    "quoted.csv": TABLE.to_csv(index=False, quoting=csv.QUOTE_ALL),
    "markers.csv": TABLE.to_csv(index=False, na_rep="NA"),
    "question-marks.csv": TABLE.to_csv(index=False, na_rep="?"),
    "single-spaces.csv": TABLE.to_csv(index=False, na_rep=" "),
    "thousands.csv": respelt(income="{:,.2f}".format),
    "currency.csv": respelt(income="${:,.2f}".format),
    "day-first.csv": dates_as("%d/%m/%Y"),
    "month-first.csv": dates_as("%m/%d/%Y"),
    "dotted.csv": dates_as("%d.%m.%y"),
    "month-names.csv": dates_as("%d %b %Y"),
    "mixed-case.csv": CLEAN.replace("north", " NORTH", 2).replace("south", "South", 1),
    "book.xlsx": saved(
        TABLE.assign(joined=pd.to_datetime(TABLE["joined"])).pipe(
            lambda t: lambda to: t.to_excel(to, index=False, startrow=2)
        )
    ),
    "spaced-thousands.csv": TABLE.assign(
        income=TABLE["income"].map(lambda x: f"{x:,.2f}".replace(",", "\u202f").replace(".", ","), "ignore")
    ).to_csv(index=False, sep=";"),
    "python.jsonl": "\r\n".join(map(json.dumps, TABLE.to_dict("records"))),
    "text-cells.xlsx": saved(
        lambda to: TABLE.assign(income=TABLE["income"].astype(str).str.replace(".", ",")).to_excel(
            to, index=False
        )
    ),
    "rows.jsonl": TABLE.to_json(orient="records", lines=True),
    "columns.parquet": saved(pl.read_csv(CLEAN.encode(), try_parse_dates=True).write_parquet),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_a_variant_gives_the_clean_files_model(name):
    assert (
        train(VARIANTS[name], "bought", name).manifest.fingerprint
        == train(CLEAN, "bought").manifest.fingerprint
    )


def test_frames_give_the_files_version():
    for frame in (TABLE, pl.read_csv(CLEAN.encode())):
        assert likewise.train(frame, "bought", **PINNED | {"k": 1}).version == train(CLEAN, "bought").version


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_accents_survive_even_far_into_a_file(encoding):
    text = lines("town,y", ["Bern", "Wien"] * 10_000 + ["Zürich", "Besançon €"])
    assert column(train(text.encode(encoding)), "town").categories == ["Bern", "Besançon €", "Wien", "Zürich"]


def test_cells_and_names_of_every_length_are_served_whole():
    name, cells = "n" * 64, ["x" * size for size in range(1, 100)]
    answers = train(lines(f"{name},y", cells), keep=name).predict([{name: cell} for cell in cells])
    assert [answer["neighbors"][0]["features"] for answer in answers] == [{name: cell} for cell in cells]


def test_rare_characters_are_still_utf_8():
    assert (
        column(train(lines("town,y", ["Bern", "骋惩剿涪骋惩"] * 9)), "town").categories[1] == "骋惩剿涪骋惩"
    )


def test_a_long_file_is_read_like_a_short_one():
    cells = [f"{at % 97}.5,0{at % 3}" for at in range(500_000)]
    cells[-2:] = ['NA,"two\nlines"', '"1,000.5",x']
    model = train(lines("size,code,y", cells))
    assert (column(model, "size").high, column(model, "size").missing) == (
        1000.5,
        1,
    ) and model.manifest.rows == 500_000


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("x;y\n1,234;a\n2,500;b", {}, "1,234.*--decimal"),
        ("x;y\n1.234;a\n2.500;b", {}, "--decimal"),
        ("x,z;y\n1,2;a\n3,4;b", {}, "--separator"),
        (lines("day,y", ["01/02/2024", "03/04/2024"]), {}, "Row 1.*01/02/2024.*--date-order"),
        (lines("x,y", [1, 2, "12o", 4, 5]), {}, "Row 3: 'x'.*'12o'"),
        (lines("x,y", [1, 2, "inf", 4, 5]), {}, "Row 3: 'x'"),
        (lines("x,y", [1, 5, 7]), {"k": 5}, "--k 5.*has 3"),
        (lines("x,y", [1, 5, 7], "a"), {}, "only one class"),
        (lines("born,y", ["15/03/55", "21/05/70"]), {}, "Row 1.*four-digit year"),
        (lines("x,picks,y", ['1.100,"0,2"', '2.107,"1,3"']), {}, "1.100.*--decimal"),
        ('x,y\n1,a\n2,"b\n', {}, "Line 3.*quote"),
        (lines("day,y", ["13/01/2020", "14/01/2020", "01/15/2020", "01/16/2020"]), {}, "--date-order"),
        (lines("x,y", [12.5, 13, "12o", "1a.2", 15, 16, 17, 18, 19, 11]), {}, "Row 3: 'x'"),
        (lines("x,y", range(60), "01" * 29 + "o1"), {}, "Row 59: 'y'"),
        ("x,y\n", {}, "0 rows"),
        ("", {}, "empty"),
        ("x,x,y\n1,2,a\n3,4,b", {}, "both named 'x'"),
        ("x,y\n1,a\n2,b,9\n3,a", {}, r"Row 2 \(line 3\) has 3 cells"),
        ("x,z,y\n1,2,a\n2,b\n3,4,a", {}, r"Row 2 \(line 3\) has 2 cells"),
        ('x,y\n1,a\n2,"b\n3,a', {}, "Line 3.*quote"),
        ("x,Purchased\n1,a\n2,b", {"target": "Purchsed"}, "Did you mean 'Purchased'"),
        ("x,y\n1,a\n1,b", {}, "No column is left"),
        ("x,y\n1,a\n2,b", {"task": "regression"}, "Row 1: 'y' must be a number"),
        ("x,y\n1,a\n2,b", {"encoding": "no-such"}, "--encoding"),
        ("x,y\n1,a\n2,b", {"name": "fake.xlsx"}, "workbook"),
        ("x,y\n1,a\n2,b", {"name": "fake.parquet"}, "Cannot read"),
        ("x,y\n1,a\n2,b", {"name": "fake.jsonl"}, "JSON Lines"),
    ],
)
def test_a_refusal_names_the_cause(text, options, message):
    with pytest.raises(likewise.TableError, match=message):
        train(text, **options)


def test_options_settle_what_is_ambiguous():
    assert column(train("x;y\n1,234;a\n2,500;b", decimal=","), "x").low == 1.234
    assert column(train("x;y\n1,234;a\n2,500;b", decimal="."), "x").low == 1234
    assert train("x,z;y\n1,2;a\n3,4;b", separator=";").columns == ["x,z"]
    model = train(lines("day,y", ["01/02/2024", "03/04/2024"]), date_order="mdy")
    assert model.predict({"day": "2024-01-02"})[0]["neighbors"][0]["features"] == {"day": "2024-01-02"}
    assert (
        column(train("x,y\nŁódź,a\nŻary,b".encode("cp1250"), encoding="cp1250"), "x").categories[0] == "Łódź"
    )


def test_a_workbook_of_several_sheets_needs_a_choice():
    with pd.ExcelWriter(book := io.BytesIO()) as writer:
        TABLE[:30].to_excel(writer, sheet_name="old", index=False)
        TABLE.to_excel(writer, sheet_name="new", index=False)
    with pytest.raises(likewise.TableError, match=r"'old', 'new'.*--sheet"):
        train(book.getvalue(), "bought", "book.xlsx")
    assert train(book.getvalue(), "BOUGHT", "book.xlsx", sheet="new").manifest.rows == 60


def test_a_file_of_numbers_without_a_header_is_refused(tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 4)).round(3))
    table.to_csv(tmp_path / "bare.csv", index=False, header=False)
    with pytest.raises(likewise.TableError, match="Add a header row"):
        likewise.train(tmp_path / "bare.csv", str(table[3][0]), **PINNED)
    table.to_csv(tmp_path / "bands.csv", index=False, header=["400.5", "401.5", "402.5", "403.5"])
    assert likewise.train(tmp_path / "bands.csv", "403.5", **PINNED).columns == ["400.5", "401.5", "402.5"]


def test_joined_files_may_each_start_with_a_byte_order_mark(tmp_path):
    table = make_customers(60).drop(columns="customer_id")
    halves = (half.to_csv(index=False).encode("utf-8-sig") for half in (table[:30], table[30:]))
    (tmp_path / "joined.csv").write_bytes(b"".join(halves))
    joined, whole = (likewise.train(each, "bought", **PINNED) for each in (tmp_path / "joined.csv", table))
    assert joined.version == whole.version


@pytest.mark.parametrize(
    ("suffix", "pack"), [("gz", gzip.compress), ("bz2", bz2.compress), ("xz", lzma.compress)]
)
def test_a_packed_file_is_read_like_its_content(suffix, pack):
    clean = train(CLEAN, "bought")
    for name in ("utf16.csv", "rows.jsonl"):
        content = VARIANTS[name] if isinstance(VARIANTS[name], bytes) else VARIANTS[name].encode()
        model = train(pack(content), "bought", f"{name}.{suffix}")
        assert (model.version, model.name) == (clean.version, name.partition(".")[0])
    with pytest.raises(likewise.TableError, match="damaged"):
        train(pack(CLEAN.encode())[:-30], "bought", f"cut.csv.{suffix}")


def test_a_table_may_come_through_a_pipe(customers_model, tmp_path):
    (tmp_path / "new.csv").write_text(CLEAN)
    for data, out in [("-", "piped.jsonl"), (tmp_path / "new.csv", "named.jsonl")]:
        run("predict", customers_model, data, "--out", tmp_path / out, input=CLEAN)
    assert (tmp_path / "piped.jsonl").read_text() == (tmp_path / "named.jsonl").read_text() != ""


def test_a_merged_cell_stands_in_each_of_its_rows():
    def write(sheet, formatted):
        sheet.merge_range(1, 1, 1, 3, "Yields", formatted("@"))
        sheet.write_row(3, 1, ["x", "size", "y"])
        sheet.merge_range(4, 1, 6, 1, "barley", formatted("@"))
        sheet.merge_range(7, 1, 8, 1, "oats", formatted("@"))
        sheet.write_column(4, 2, [3, 8, 1, 9, 4])
        sheet.write_column(4, 3, "ababa")

    assert stored(train(workbook(write), name="book.xlsx")) == ["barley"] * 3 + ["oats"] * 2
