import pytest

import likewise
from conftest import CASE, PINNED, make_customers
from likewise.errors import OptionError
from likewise.explain.notice import notice_html, notice_text

LABELS = """
target = "the offer"

[classes]
yes = "accepted"
NO = "declined"

[columns]
Income = { name = "yearly income", unit = "$" }
age = { unit = "years" }
region = { name = "<b>home</b>", values = { north = "the North" } }
"""


def train(tmp_path, labels, **options):
    path = tmp_path / "labels.toml"
    path.write_text(labels)
    return likewise.train(make_customers(), "bought", labels=path, **PINNED, **options)


def test_labels_change_the_words_and_not_the_data(tmp_path):
    model = train(tmp_path, LABELS, changeable="INCOME")
    answer = model.explain(CASE | {"income": 25_000})
    assert answer["prediction"] == "no"
    assert "the offer is “declined”" in answer["summary"]
    texts = {reason["column"]: reason["text"] for reason in answer["reasons"]}
    assert texts["income"].startswith("Yearly income of $25,000 counted towards “declined”.")
    assert "instead of $25,000, the model would answer “accepted”" in answer["changes"][0]["text"]
    page = notice_html(answer, model.manifest)
    assert all(part in page for part in ("41 years", "the North", "&lt;b&gt;home"))
    assert "<b>" not in page


def test_the_version_follows_the_content_of_the_labels(tmp_path):
    same, again, other = (
        train(tmp_path, text).version for text in (LABELS, LABELS + "# note", 'target = "x"')
    )
    assert same == again != other


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ('[columns]\nincom = "pay"', "Did you mean 'income'"),
        ('[classes]\nyess = "accepted"', "not a class. Did you mean 'yes'"),
        ('[columns.region.values]\nnort = "N"', "Did you mean 'north'"),
        ('[columns.age]\nunits = "years"', "Did you mean 'unit'"),
        ('[column]\nage = "years"', "Did you mean 'columns'"),
        ('[columns.a.b]\nname = "x"', "Put quotes around"),
        ("[columns]\nage = 3", "'columns.age' is wrong"),
        ("[columns", "is not TOML"),
    ],
)
def test_a_mistake_in_the_labels_is_named(tmp_path, labels, message):
    with pytest.raises(OptionError, match=message):
        train(tmp_path, labels)


def test_other_mistakes_are_named(tmp_path):
    with pytest.raises(OptionError, match=r"--changeable names 'regin'.*Did you mean 'region'"):
        train(tmp_path, "", changeable="regin")
    with pytest.raises(OptionError, match="Cannot read --labels"):
        likewise.train(make_customers(), "bought", labels=tmp_path / "absent.toml", **PINNED)


def test_training_points_out_protected_traits():
    names = {"age": "ApplicantAge", "member": "marital.status", "income": "average_wage", "region": "Essex"}
    table = make_customers().rename(columns=names)
    model = likewise.train(table, "bought", changeable="ApplicantAge", **PINNED)
    (notice,) = [notice for notice in model.manifest.notices if "protected" in notice]
    assert ": 'ApplicantAge', 'marital.status'." in notice
    assert "told to change 'ApplicantAge'" in notice


def test_the_text_notice_holds_no_control_characters(customers_model):
    model = likewise.load(customers_model)
    text = notice_text(model.explain(CASE | {"region": "\x1b[2Jmoon"}, audience="analyst"), model.manifest)
    assert "moon" in text
    assert "\x1b" not in text
