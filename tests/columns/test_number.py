"""Numbers with units, currencies, percent signs and decimal commas."""

import zipfile
from pathlib import Path

import pytest

import likewise
from reading import column, lines, notices, one_column, read, stored, train, workbook


@pytest.mark.parametrize(
    ("cells", "numbers", "unit"),
    [
        (["3 weeks", "1 week", "12 weeks"], [3, 1, 12], "weeks"),
        (["4.5kg", "7 KG", "12 kgs."], [4.5, 7, 12], "kg"),
        (["$1.1K", "$2.5M", "$300", "$1bn"], [1100, 2_500_000, 300, 10**9], "$"),
        (["950", "1.2K", "3M"], [950, 1200, 3_000_000], ""),
        (["12 €", "EUR 7", "(€3)", "-4 €"], [12, 7, -3, -4], "€"),
        (["90 hp", "null hp", "hp", "75 hp", "90"], [90, None, None, 75, 90], "hp"),
        (["30%", "0.25", "55%", "0.4"], [0.3, 0.25, 0.55, 0.4], ""),
        (["30%", "25", "55%", "0"], [30, 25, 55, 0], "%"),
        (["1,200 sq ft", "850 sqft"], [1200, 850], "sq ft"),
        (["21 °C", "-3°C"], [21, -3], "°C"),
    ],
)
def test_numbers_as_people_write_them(cells, numbers, unit):
    model = one_column(cells)
    assert (stored(model), column(model, "x").unit) == (numbers, unit)
    assert [read(model, cell) for cell in cells] == [read(model, number) for number in numbers] == numbers


@pytest.mark.parametrize(
    "cells",
    [["3G", "4G", "5G"], ["1st", "2nd", "3rd"], ["1 Low", "2 High"], ["1 Jan", "2 Jan"], ["2S", "4D"],
     ["1d", "2w", "3m"],
     ["1 year", "2 years", "3 years", "10+ years"],
     [f"{row}{seat}" for row in range(1, 9) for seat in "ACF"]],
)  # fmt: skip
def test_letters_beside_numbers_are_not_always_units(cells):
    assert column(one_column(cells * 4), "x").categories == sorted(cells)


@pytest.mark.parametrize(
    ("unit", "cell"), [("m", "5 mm"), ("m", "1m80"), ("m", "$2"), ("m", "2%"), ("£", "2 €")]
)
def test_another_unit_is_refused(unit, cell):
    with pytest.raises(likewise.InputError, match=f"must be a number in '{unit}'"):
        read(one_column([f"1.5 {unit}", f"2 {unit}"]), cell)


@pytest.mark.parametrize(
    ("cells", "other"),
    [(["$4", "$9", "£4"], "£"), (["3 oz", "9 g", "4 g"], "oz"),
     ([f"{at}.5 {'kmpl' if at % 4 else 'km/kg'}" for at in range(20)], "km/kg")],
)  # fmt: skip
def test_mixed_units_are_named_and_an_option_converts_them(cells, other):
    with pytest.raises(likewise.TableError, match=f"mixes the units .*'{other}'.*--unit 'x={other}:FACTOR'"):
        one_column(cells)
    model = one_column(cells, unit=f"x={other}:1.1")
    assert read(model, f"3 {other}") == 3.3
    assert stored(model) == [read(model, cell) for cell in cells]
    with pytest.raises(likewise.OptionError, match="UNIT:FACTOR"):
        one_column(cells, unit=f"x={other}")


def test_a_percent_sign_takes_the_columns_scale():
    assert read(one_column([0.1, 0.35, 0.8]), "7%") == 0.07
    assert read(one_column([10, 35, 80]), "7%") == read(one_column(["0.1%", "0.9%"]), "7%") == 7
    with pytest.raises(likewise.InputError, match="fractions or percentages"):
        read(one_column([0.2, 0.7, 2.5]), "7%")
    assert "'30%' is read as 0.3" in notices(one_column(["30%", "0.25"]))


def test_a_workbook_that_displays_percentages_agrees_with_its_csv(tmp_path):
    def write(sheet, formatted):
        sheet.write_row(2, 1, ["x", "y"])
        for row, (share, code) in enumerate([(0.07, "0%"), (1.5, "0.0%"), (1.62, "0.00%")], 3):
            sheet.write(row, 1, share, formatted(code))
            sheet.write(row, 2, "abb"[row - 3])

    (book := tmp_path / "new.xlsx").write_bytes(workbook(write))
    (text := tmp_path / "new.csv").write_text(lines("x,y", ["7%", "150%", "162%"], "abb"))
    from_text, from_book = (train(path.read_bytes(), name=path.name) for path in (text, book))
    assert (stored(from_text), stored(from_book)) == ([7, 150, 162], [0.07, 1.5, 1.62])
    for model in (from_text, from_book):
        assert model.predict(book) == model.predict(text)
        assert model.kneighbors(book)[0].tolist() == [[0], [0], [0]]


def test_a_workbook_that_hides_its_formats_is_refused_for_percentages(tmp_path):
    cells = ['o:value-type="string" o:string-value="x"', 'o:value-type="percentage" o:value="0.07"']
    rows = "".join(f"<table:table-row><table:table-cell {cell}/></table:table-row>" for cell in cells)
    with zipfile.ZipFile(tmp_path / "new.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        book.writestr(
            "content.xml", f'<table:table table:name="s">{rows}</table:table>'.replace(" o:", " office:")
        )
    assert one_column([0.07, 0.5]).kneighbors(tmp_path / "new.ods")[0].item() == 0
    with pytest.raises(likewise.TableError, match=r"12% from 0\.12"):
        one_column(["7%", "50%"]).predict(tmp_path / "new.ods")


def test_a_model_remembers_decimal_commas(tmp_path):
    model = train("x;y\n1,25;a\n3,5;b")
    assert [read(model, cell) for cell in ("1,250", "1,25", "1.25", "1.250", 1.25)] == [1.25] * 5
    (tmp_path / "new.csv").write_text('x,note\n"1,250",first\n')
    assert model.kneighbors(tmp_path / "new.csv")[0].item() == 0
    with pytest.raises(likewise.InputError, match="thousands"):
        read(train("x;y\n1,25;a\n3.000,5;b"), "1.250")


def test_a_unit_does_not_hide_the_decimal_mark():
    assert stored(train("x;y\n1,25 kWh;a\n3,5 kWh;b")) == [1.25, 3.5]
    with pytest.raises(likewise.TableError, match=r"'0\.5 kWh'.*--decimal"):
        train("x;z;y\n" + "".join(f"{at}.5 kWh;1,5;{at % 2}\n" for at in range(20)), decimal=",")


def test_a_model_of_format_1_reads_requests_as_it_did():
    model = likewise.load(Path(__file__).parents[1] / "formats" / "1")
    assert [read(model, cell, "income") for cell in ("$1,250", "1250 €", "1250%")] == [1250] * 3
    small = column(model, "income").model_copy(update={"low": 0.1, "high": 0.9, "typical": 0.5}).parser()
    assert (small("0.5%"), small("12%")) == (0.5, 0.12)  # it may have been trained on either


def test_amounts_of_money_are_a_number_to_predict():
    model = train(lines("x,y", [1, 5, 9], ["$4.2M", "$610K", "$1M"]))
    assert [answer["prediction"] for answer in model.predict([{"x": 1}, {"x": 5}])] == [4_200_000, 610_000]


@pytest.mark.parametrize("options", [{}, {"categorical": "x"}])
@pytest.mark.parametrize("marker", ["x=0", "x=0.0", "*=0.00"])
def test_a_marker_matches_by_value(marker, options):
    model = one_column(["0", "0.0", "4", "7"], na=marker, **options)
    assert stored(model)[:2] == [None, None] == [read(model, 0), read(model, "0.0")]
    assert "No cell" not in notices(model)


def test_a_code_for_missing_is_noticed_and_one_option_covers_every_column():
    table = lines("x,z,w,y", ["21.5,3,-1", "-999,4,0", "19,-999,1", "-999,7,-1", "22,-999,2", "20,5,3"])
    assert "-999 recurs in 'x', 'z', far" in (told := notices(train(table))) and "--na '*=-999'" in told
    assert "'w'" not in told
    model = train(table, na="*=-999")
    assert [each.missing for each in model.manifest.columns] == [2, 2, 0] and "recurs" not in notices(model)
