"""Files as people really save them."""

import csv
import datetime
import io
import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import likewise
from conftest import PINNED, make_customers

TABLE = make_customers(60)
CLEAN = TABLE.to_csv(index=False)


@pytest.fixture
def train(tmp_path):
    def train_on(content, target="y", name="table.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return likewise.train(tmp_path / name, target, **PINNED | {"k": 1} | options)

    return train_on


def lines(header, cells, labels="ab"):
    return "\n".join([header, *(f"{cell},{labels[at % len(labels)]}" for at, cell in enumerate(cells))])


def column(model, name):
    return next(each for each in model.manifest.columns if each.name == name)


def respelt(**spellers):
    changed = {name: TABLE[name].map(spell, na_action="ignore") for name, spell in spellers.items()}
    return TABLE.assign(**changed).to_csv(index=False)


def dates_as(pattern):
    return respelt(joined=lambda text: datetime.date.fromisoformat(text).strftime(pattern))


def saved(write):
    write(buffer := io.BytesIO())
    return buffer.getvalue()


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
def test_a_variant_gives_the_clean_files_model(train, name):
    assert (
        train(VARIANTS[name], "bought", name).manifest.fingerprint
        == train(CLEAN, "bought").manifest.fingerprint
    )


def test_frames_give_the_files_version(train):
    for frame in (TABLE, pl.read_csv(CLEAN.encode())):
        assert likewise.train(frame, "bought", **PINNED | {"k": 1}).version == train(CLEAN, "bought").version


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_accents_survive_even_far_into_a_file(train, encoding):
    text = lines("town,y", ["Bern", "Wien"] * 10_000 + ["Zürich", "Besançon €"])
    assert column(train(text.encode(encoding)), "town").categories == ["Bern", "Besançon €", "Wien", "Zürich"]


def test_cells_and_names_of_every_length_are_served_whole(train):
    name, cells = "n" * 64, ["x" * size for size in range(1, 100)]
    answers = train(lines(f"{name},y", cells), keep=name).predict([{name: cell} for cell in cells])
    assert [answer["neighbors"][0]["features"] for answer in answers] == [{name: cell} for cell in cells]


def test_rare_characters_are_still_utf_8(train):
    assert (
        column(train(lines("town,y", ["Bern", "骋惩剿涪骋惩"] * 9)), "town").categories[1] == "骋惩剿涪骋惩"
    )


def test_a_long_file_is_read_like_a_short_one(train):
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
def test_a_refusal_names_the_cause(train, text, options, message):
    with pytest.raises(likewise.TableError, match=message):
        train(text, **options)


def test_options_settle_what_is_ambiguous(train):
    assert column(train("x;y\n1,234;a\n2,500;b", decimal=","), "x").low == 1.234
    assert column(train("x;y\n1,234;a\n2,500;b", decimal="."), "x").low == 1234
    assert train("x,z;y\n1,2;a\n3,4;b", separator=";").columns == ["x,z"]
    model = train(lines("day,y", ["01/02/2024", "03/04/2024"]), date_order="mdy")
    assert model.predict({"day": "2024-01-02"})[0]["neighbors"][0]["features"] == {"day": "2024-01-02"}
    assert (
        column(train("x,y\nŁódź,a\nŻary,b".encode("cp1250"), encoding="cp1250"), "x").categories[0] == "Łódź"
    )


def test_a_workbook_of_several_sheets_needs_a_choice(train):
    with pd.ExcelWriter(book := io.BytesIO()) as writer:
        TABLE[:30].to_excel(writer, sheet_name="old", index=False)
        TABLE.to_excel(writer, sheet_name="new", index=False)
    with pytest.raises(likewise.TableError, match=r"'old', 'new'.*--sheet"):
        train(book.getvalue(), "bought", "book.xlsx")
    assert train(book.getvalue(), "BOUGHT", "book.xlsx", sheet="new").manifest.rows == 60


@pytest.mark.parametrize(
    ("labels", "classes", "rows"),
    [
        (["None", "NA", "Mild", ""], ["Mild", "NA", "None"], 9),
        (["1", "0", "NA"], [0, 1], 8),
        (["1.0", "2.0"], [1, 2], 12),
        (["007", "7"], ["007", "7"], 12),
        (["True", "FALSE"], [False, True], 12),
        (["1", "2", "3+"], ["1", "2", "3+"], 12),
        (["0.5", "1"], [], 12),
        ([str(31_250 + 997 * at) for at in range(12)], [], 12),
    ],
)
def test_labels_keep_their_type(train, labels, classes, rows):
    model = train(lines("x,y", np.arange(12) * 1.5, labels))
    assert repr(model.manifest.target.classes) == repr(classes)
    assert model.manifest.rows == rows
    assert any("no label" in notice for notice in model.manifest.notices) == (rows < 12)
    assert model.kneighbors([[13.5]])[1].item() == 10  # rows without a label keep their numbers


def test_codes_stay_as_written(train):
    model = train(lines("zip,y", ["00501", "501"] * 2))
    assert [model.predict({"zip": code})[0]["prediction"] for code in ("00501", "501", 501)] == [
        "a",
        "b",
        "b",
    ]
    assert column(train(lines("area,y", ["NA", "EU", "APAC"] * 2)), "area").categories == ["APAC", "EU", "NA"]


def test_a_padded_measurement_is_a_number_and_a_number_can_name_a_category(train):
    assert column(train(lines("x,y", ["08", "9.5", "10"])), "x").kind == "number"
    model = train(lines("x,y", ["3.0", "2.50"] * 2), categorical="x")
    assert [(a["prediction"], a["warnings"]) for a in model.predict([{"x": 3}, {"x": 2.5}])] == [
        ("a", []),
        ("b", []),
    ]


def test_more_options_settle_more(train):
    assert train("Acme, Inc.\nx,y\n1,a\n2,b", skip_rows=1).columns == ["x"]
    assert column(train(lines("x,y", ["007", "010", "123"]), numeric="x"), "x").low == 7
    assert column(train("x;y\n-99,9;a\n1,5;b\n2,5;a", na="x=-99,9"), "x").missing == 1


def test_a_frames_declared_categories_hold():
    codes = pd.Categorical(np.arange(150) % 30)
    model = likewise.train(pd.DataFrame({"x": pd.Categorical([10, 20, 99] * 50), 2: codes}), 2, **PINNED)
    assert (column(model, "x").kind, model.manifest.target.classes) == ("category", list(range(30)))
    assert (
        model.predict(pd.Series({"x": 10.0})) == model.predict({" x ": "10.0"}) != model.predict({"x": pd.NA})
    )


def test_a_scored_row_does_not_depend_on_other_cells(train, tmp_path):
    model = train(lines("x,day,y", ["7.925,13/01/2024", "7925,03/04/2024", "1.5,04/03/2024"]))
    (tmp_path / "new.csv").write_text('x,day,note\n7.925,03/04/2024,"12,14"\n')
    (alone,) = model.predict({"x": 7.925, "day": "2024-04-03"})
    assert model.predict(tmp_path / "new.csv") == [alone | {"input_row": 1}]
    (tmp_path / "new.csv").write_text("x,day\n1,03/04/2024\n1,01/13/2024\n")
    with pytest.raises(likewise.InputError, match=r"Row 2.*--date-order"):
        model.predict(tmp_path / "new.csv")
    (tmp_path / "new.csv").write_text('x\n1\n""\n3\n')
    assert len(train(lines("x,y", [1, 5])).predict(tmp_path / "new.csv")) == 3


@pytest.mark.parametrize(
    ("name", "low", "kept"),
    [("price", 10**6, True), ("created_at", 10**9, True), ("Reynolds number", 100, True),
     ("PATIENTID", 10**4, False), ("Kundennummer", 10**4, False), ("anything", 10**9, False)],
)  # fmt: skip
def test_distinct_whole_numbers_are_measurements_unless_they_look_issued(train, name, low, kept):
    numbers = low + np.random.default_rng(0).choice(8 * max(low, 10**4), 50, replace=False)
    assert (name in train(lines(f"{name},z,y", [f"{n},{n % 7}" for n in numbers])).columns) == kept


def test_columns_that_name_rows_or_say_nothing_are_left_out(train):
    random = np.random.default_rng(0)
    useless = {
        "n": np.arange(50) + 1,
        "Customer No": random.permutation(900)[:50] + 10_000,
        "who": [f"Person {at}" for at in range(50)],
        "mail": [f"p{at % 30}@example.com" for at in range(50)],
        "note": [f"a remark of quite some length about case {at % 25}" for at in range(50)],
        "constant": 14.62,
        "empty": None,
    }
    table = pd.DataFrame(useless | {"weight": random.permutation(5000)[:50] + 2000, "y": [0, 1] * 25})
    model = train(table.to_csv())
    assert model.columns == ["weight"]
    assert model.manifest.left_out.keys() == {"Unnamed: 0", *useless}
    assert model.predict({"weight": 3000, "constant": 1000}) == model.predict({"weight": 3000})
    assert train(table.to_csv(), keep=["n", "who"]).columns == ["n", "who", "weight"]


def test_unused_columns_are_not_stored(train, tmp_path):
    table = TABLE.assign(secret=[f"hush-{at}" for at in range(60)], badge=[f"shown-{at}" for at in range(60)])
    model = train(table.to_csv(index=False), "bought", show="badge", no_report=False)
    stored = b"".join(path.read_bytes() for path in model.save(tmp_path / "model").iterdir())
    assert b"hush-" not in stored
    assert model.predict(table[7:8])[0]["neighbors"][0]["info"] == {"badge": "shown-7"}


def test_a_marker_is_missing_in_training_and_in_requests(train):
    model = train(lines("x,y", [0, 10, 20, 30]), na="x=0")
    assert (column(model, "x").missing, column(model, "x").low) == (1, 10)
    assert model.predict({"x": 0}) == model.predict({"x": None}) == model.predict(np.zeros((1, 1)))
    assert model.predict({"x": 0})[0]["neighbors"][0]["features"] == {"x": None}


def test_thousands_of_categories_stay_narrow_and_distinct(train):
    model = train(lines("shop,y", [f"s{at % 3000}" for at in range(9000)]), k=4)
    assert model.snapshot.space.width <= 64
    distances, rows = model.kneighbors({"shop": "s2500"})
    assert rows[0, :3].tolist() == [2501, 5501, 8501] and distances[0, 2] == 0 < distances[0, 3]


CELLS = st.sampled_from(
    ["", " ", "NA", "0", "1", "2", "-1", "0.5", "1e99", "1e-300", "007", "1,5", "a", "A", "b", "true",
     "FALSE", "nan", "inf", "2024-01-31", "31/01/2024", "0001-01-01", '"', "=1+1", "größe", "\n", "\0", ";"]
)  # fmt: skip
NAMES = st.sampled_from(
    ["a", "b", "id", "", "class", "model_config", "a b/c", "<script>", "*", "^a.*$", "größe"]
)


@st.composite
def small_tables(draw):
    names = [*draw(st.lists(NAMES, min_size=1, max_size=4, unique=True)), "y"]
    choices = [st.sampled_from(draw(st.lists(CELLS, min_size=2, max_size=4, unique=True))) for _ in names]
    return [names, *draw(st.lists(st.tuples(*choices), min_size=1, max_size=14))]


@settings(max_examples=150)
@given(
    small_tables(),
    st.sampled_from([None, None, "standard", "minmax", "robust", "quantile", "none", "learned"]),
)
def test_any_small_table_trains_and_answers_or_is_refused(tmp_path_factory, rows, scaler):
    path = tmp_path_factory.mktemp("any") / "table.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    try:
        model = likewise.train(
            path, "y", scaler=scaler, no_report=scaler is not None, out=path.parent / "model"
        )
    except likewise.LikewiseError as error:
        assert len(str(error)) > 20
        return
    model = likewise.load(path.parent / "model")
    own_rows = [answer["neighbors"][0]["features"] for answer in model.predict(model_rows(model))]
    for answer in model.predict(own_rows):
        assert answer["neighbors"][0]["distance"] == 0
    assert model.explain(own_rows[0])["summary"]


def model_rows(model):
    """Every training row, as the model serves it."""

    columns = model.manifest.columns
    return [
        {c.name: c.show(value) for c, value in zip(columns, row, strict=True)}
        for row in model.snapshot.values
    ]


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


def test_typical_values_of_whole_columns_are_whole(tmp_path, serve):
    days = (np.datetime64("2020-01-01") + np.arange(20)).astype(str)
    table = pd.DataFrame({"day": days, "flag": [0, 1] * 10, "y": list("aabb") * 5})
    likewise.train(table, "y", out=tmp_path, **PINNED)
    columns = serve(tmp_path).http.get("/model").json()["columns"]
    assert [column["typical"] for column in columns] == ["2020-01-10", 0]
