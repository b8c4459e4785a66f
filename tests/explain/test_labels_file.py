import tomllib

import pytest

import likewise
from conftest import CASE, PINNED, make_customers, run
from likewise.errors import OptionError
from likewise.explain.notice import notice_html, notice_text
from likewise.explain.sentences import SENTENCES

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
        ('[sentences]\ntitel = "x"', "Did you mean 'title'"),
        ('[sentences]\nanswer = "{result}"', "It may use {subject}, {outcome}"),
        ('[sentences]\nanswer = "{outcome.upper}"', "cannot use"),
        ('[sentences]\nanswer = "{outcome:>999999999}"', "cannot use"),
        ('[sentences]\nanswer = "{outcome"', "stray brace"),
        ('[formats]\nmonths = "Jan Feb"', "twelve names"),
        ('[notice]\nlanguage = "German"', "language tag"),
        ('[notice]\nisuer = "x"', "Did you mean 'issuer'"),
        ('[notice]\ntemplate = "absent.html"', "cannot read the template"),
    ],
)
def test_a_mistake_in_the_labels_is_named(tmp_path, labels, message):
    with pytest.raises(OptionError, match=message):
        train(tmp_path, labels)


def test_other_mistakes_are_named(tmp_path):
    with pytest.raises(OptionError, match=r"--changeable names 'regin'.*Did you mean 'region'"):
        train(tmp_path, "", changeable="regin")
    with pytest.raises(OptionError, match="must end in =up or =down"):
        train(tmp_path, "", changeable="age=more")
    with pytest.raises(OptionError, match="'region' has no order"):
        train(tmp_path, "", changeable="region=up")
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


def test_labels_survive_retraining_and_can_be_replaced(tmp_path):
    (tmp_path / "letter.html").write_text("<p>{{ issuer }}: {{ reasons[0].code if reasons }}</p>")
    more = '[notice]\nissuer = "Acme"\ntemplate = "letter.html"\n[sentences]\nanswer = "We say {outcome}."'
    labels = LABELS.replace('unit = "years"', 'unit = "years", code = 7') + more
    root = tmp_path / "model"
    train(tmp_path, labels, changeable=["income=up", "member"]).save(root)
    (tmp_path / "letter.html").unlink()
    for options in ({"drop": ["member"]}, {"keep_distance": True}):
        model = likewise.retrain(root, promote=True, **options)
        answer = model.explain(CASE | {"age": 20})
        assert answer["summary"].startswith("We say “declined”.")
        assert notice_html(answer, model.manifest) == "<p>Acme: 7</p>"
        assert model.manifest.statistics["directions"] == {"income": "up"}
    (tmp_path / "other.toml").write_text('[notice]\nclosing = "Write to us to appeal."')
    other = likewise.retrain(root, keep_distance=True, labels=tmp_path / "other.toml")
    again = other.explain(CASE | {"age": 20})
    assert again["votes"] == answer["votes"] and other.version != model.version
    page = notice_html(again, other.manifest)
    assert "Write to us to appeal." in page and "Acme" not in page and "declined" not in page


def test_the_printed_file_gives_the_same_labels(tmp_path):
    model = train(tmp_path, LABELS + 'member = { code = "M\\"1" }\n[formats]\nquoted = "«{text}»"')
    printed = run("labels", model.save(tmp_path / "model")).stdout
    assert tomllib.loads(printed)["sentences"].keys() == SENTENCES.keys()
    assert train(tmp_path, printed).version == model.version
