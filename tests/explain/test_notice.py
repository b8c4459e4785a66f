import html
import json
import re

import numpy as np
import pandas as pd
import pytest

import likewise
from conftest import CASE, PINNED, make_customers
from likewise.errors import ModelError, OptionError
from likewise.explain.notice import notice_html, notice_text
from likewise.explain.sentences import FORMATS, SENTENCES

GREEK = str.maketrans(
    {letter: chr(0x3B1 + at % 17) for at, letter in enumerate("abcdefghijklmnopqrstuvwxyz")}
    | {letter: chr(0x391 + at % 17) for at, letter in enumerate("ABCDEFGHIJKLMNOPQRSTUVWXYZ")}
)


def train(tmp_path, labels, table=None, target="bought", **options):
    (tmp_path / "labels.toml").write_text(labels, "utf-8")
    table = make_customers() if table is None else table
    return likewise.train(table, target, labels=tmp_path / "labels.toml", **PINNED | options)


def with_template(tmp_path, template):
    (tmp_path / "letter.html").write_text(template)
    return train(tmp_path, '[notice]\ntemplate = "letter.html"')


def visible(page):
    return html.unescape(re.sub(r"<style>.*?</style>|<[^>]*>", " ", page, flags=re.S))


def in_greek(name, sentences):
    """A table of the labels file, with every letter outside braces replaced."""

    def translated(text):
        return re.sub(r"(\{\w+\})|[A-Za-z]+", lambda word: word[1] or word[0].translate(GREEK), text)

    return f"[{name}]\n" + "".join(
        f"{key} = {json.dumps(translated(text))}\n" for key, text in sentences.items()
    )


@pytest.mark.parametrize(
    ("target", "options"), [("bought", {"cost": "no=4", "favourable": "yes"}), ("bought", {}), ("income", {})]
)
def test_a_translated_notice_holds_no_english(tmp_path, target, options):
    table = make_customers().drop(columns="customer_id").dropna()
    table["wait"] = [f"{age // 10}h {age % 60}m" for age in table.age]
    table[["latitude", "longitude"]] = np.column_stack([50 + table.age / 97, 8 + np.log(table.income) / 9])
    for name in ("region", "bought"):
        table[name] = table[name].str.translate(GREEK)
    options = {key: text.translate(GREEK) for key, text in options.items()}
    names = {name: name.translate(GREEK) for name in [*table.columns, "location"]}
    labels = '[notice]\nlanguage = "el"\n' + in_greek("formats", FORMATS) + in_greek("sentences", SENTENCES)
    labels += in_greek("columns", names)
    model = train(
        tmp_path,
        labels,
        table,
        target,
        name="δ",
        location="latitude,longitude",
        changeable=["age", "region"],
        **options,
    )
    assert not any("English" in notice for notice in model.manifest.notices)
    cases = table[model.columns][:25].to_dict("records")
    cases += [
        cases[0] | odd
        for odd in ({"age": None}, {"age": 900}, {"region": "ω"}, {"joined": "2020-01-02T03:04"})
    ]
    requests = [{"row": case} for case in cases]
    requests += [{"row": cases[0]} | more for more in ({"k": 1}, {"fixed": ["age", "region"]}, {"k": 2})]
    for request in requests:
        answer = model.explain(**request) | {"id": 7, "decision": "8"}
        page = notice_html(answer, model.manifest)
        assert '<html lang="el"' in page
        text = (visible(page) + notice_text(answer, model.manifest)).replace(model.version, "")
        assert not re.findall("[A-Za-z]+", text.replace(answer["time"], ""))


def test_a_language_has_its_own_numbers_dates_and_plurals(tmp_path):
    labels = """
    notice = { language = "de", issuer = "Bank & Co", closing = "Einspruch <bitte> schriftlich.\\n\\nGruß" }
    formats = { decimal_mark = ",", thousands_mark = ".", date = "{dd}.{mm}.{year}" }
    [columns]
    income = { name = "Einkommen", suffix = " €" }
    age = { name = "Alter", unit = "Jahre", singular = "Jahr", code = "A1" }
    """
    model = train(tmp_path, labels)
    assert any("in English: and, about" in notice for notice in model.manifest.notices)
    answer = model.explain(CASE | {"age": 1}) | {"id": "<i>7", "decision": "d-42"}
    assert answer["reasons"][0]["code"] == "A1"
    page = notice_html(answer, model.manifest)
    assert "<bitte>" not in page and "<i>" not in page
    for text in (visible(page), notice_text(answer, model.manifest)):
        parts = (
            "52.000,5 €",
            "04.03.2021",
            "1 Jahr ",
            "Code A1",
            "Bank & Co",
            "<bitte>",
            "Gruß",
            "<i>7",
            "d-42",
        )
        assert [part for part in parts if part not in text] == []


def test_units_come_from_the_file_and_agree_with_their_number():
    numbers = np.arange(60)
    units = {
        "time_in_job": "{} years",
        "LoanAmount": "${}",
        "rate": "{}%",
        "height": "{} inches",
        "speed": "{} m/s",
    }
    table = pd.DataFrame({name: list(map(unit.format, numbers % 30)) for name, unit in units.items()})
    model = likewise.train(table.assign(y=numbers % 30 > 14), "y", **PINNED)
    ones, twos = (notice_text(model.explain(table.iloc[at].to_dict()), model.manifest) for at in (1, 2))
    assert "Time in job: 1 year\n  Loan amount: $1\n  Rate: 1%\n  Height: 1 inch\n  Speed: 1 m/s\n" in ones
    assert "Time in job: 2 years\n" in twos


def test_a_person_reads_none_of_our_words(customers_model):
    model = likewise.load(customers_model)
    answer = model.explain(CASE | {"age": 900, "income": None, "region": "moon"}, k=3)
    assert len(answer["warnings"]) >= 4
    assert not re.search(
        r"train|calibrat|filled|\bk\b|rows?\b|filter|vote", notice_text(answer, model.manifest)
    )


def test_a_decision_without_its_reasons_still_has_a_notice(customers_model):
    model = likewise.load(customers_model)
    bare = model.predict(CASE, neighbors=0)[0] | {"features": {"age": 41}, "time": "2025-01-02T03:04:05Z"}
    text = notice_text(bare, model.manifest)
    assert all(
        part in text for part in (f"“{bare['prediction']}”", "not recorded", "Age: 41", "2 January 2025")
    )


def test_a_template_is_escaped_and_kept_with_the_version(tmp_path):
    template = "<b>{{ outcome | upper }}</b>"
    template += "{% for each in details %}{{ loop.index * 2 }}={{ each.value }};{% endfor %}"
    folder = with_template(tmp_path, template).save(tmp_path / "model")
    (tmp_path / "letter.html").unlink()
    model = likewise.load(folder)
    page = notice_html(model.explain(CASE | {"age": 20, "region": "<script>"}), model.manifest)
    assert page == "<b>NO</b>2=20;4=52,000.5;6=&lt;script&gt;;8=yes;10=4 March 2021;"


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("one\n{% if review %}", "mistake on line 2"),
        ("{% if id == 'rare' %}{{ outcom }}{% endif %}", "there is no 'outcom'; it may use language, issuer"),
        ("{{ reasons[0].text }}", "without reasons"),
        ("{% for reason in reasons %}{{ reason.txt }}{% endfor %}", "txt"),
        ("{{ summary | safe }}", "filter safe is not allowed"),
        ("{% autoescape false %}{{ summary }}{% endautoescape %}", "not allowed"),
        ("{% include 'other.html' %}", "include is not allowed"),
        ("{{ summary.__class__ }}", "unsafe"),
        ("{{ summary.center(9) }}", "call is not allowed"),
        ("{{ summary * 9 }}", "numbers only"),
        ("{% set twice = [summary, summary] %}", "constants only"),
        ("{% for a in sentences %}" * 3 + "{% endfor %}" * 3, "over 50,000 steps"),
        ("{% for a in sentences %}" * 2 + "x" * 999 + "{% endfor %}" * 2, "over 4,000,000 characters"),
        pytest.param("x" * 300_000, "to 262,144 bytes", id="long"),
    ],
    ids=lambda text: text[:30],
)
def test_a_faulty_template_is_refused_at_training(tmp_path, template, message):
    with pytest.raises(OptionError, match=message):
        with_template(tmp_path, template)


def test_a_template_that_fails_on_one_case_says_so(tmp_path):
    model = with_template(tmp_path, "{% if id == 'rare' %}{{ reasons[9].text }}{% endif %}")
    with pytest.raises(ModelError, match="template fails"):
        notice_html(model.explain(CASE) | {"id": "rare"}, model.manifest)


def test_the_analyst_reads_rows_by_their_ids():
    table = make_customers()
    table["customer_id"] = "S-" + table.customer_id.astype(str)
    model = likewise.train(table, "bought", id="customer_id", **PINNED)
    answer = model.explain(CASE, audience="analyst")
    text = notice_text(answer, model.manifest)
    assert all(f"row {row['id']}:" in text for row in [*answer["neighbors"], answer["counterexample"]])
