"""Free text: when it is used, and what answers and reasons then show."""

import numpy as np
import pandas as pd
import pytest

import likewise
from conftest import TOPICS, make_tickets, predict_without_likewise, predictions, shares
from likewise.errors import InputError


@pytest.fixture(scope="module")
def tickets():
    return make_tickets(600)


@pytest.fixture(scope="module")
def folder(tickets, tmp_path_factory):
    root = tmp_path_factory.mktemp("models") / "tickets"
    likewise.train(tickets, "queue", out=root)
    return root


@pytest.fixture(scope="module")
def model(folder):
    return likewise.load(folder)


def test_a_telling_text_is_used_and_training_says_that_it_is_stored(model):
    new = make_tickets(200, seed=1)
    assert np.mean(predictions(model, new.drop(columns="queue")) == new["queue"]) > 0.9
    assert model.manifest.scores.value > 0.9
    assert any("'message' is stored" in notice for notice in model.manifest.notices)


def test_names_addresses_and_idle_talk_stay_out(tickets, tmp_path):
    random, rows = np.random.default_rng(0), len(tickets)
    spelt = ["".join(word) for word in random.choice(list("aeioulmnrst"), (3 * rows, 6))]
    table = tickets.assign(
        who=[f"{spelt[at].title()} {spelt[-at].title()} {tickets.queue[at].title()}" for at in range(rows)],
        where=[f"{at + 1} {spelt[at]} road, {tickets.queue[at]} town" for at in range(rows)],
        note=make_tickets(rows, seed=9)["message"] + " zebrafish",
    )
    trained = likewise.train(table, "queue", out=tmp_path / "model", no_report=True)
    assert {"who", "where", "note"} <= trained.manifest.left_out.keys()
    assert "--text" in trained.manifest.left_out["note"]
    stored = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert b"zebrafish" not in stored
    assert spelt[5].encode() not in stored
    asked = likewise.train(table, "queue", text="note", no_report=True)
    assert "note" not in asked.manifest.left_out
    assert asked.manifest.scores.value > 0.9


def test_a_text_of_noise_scores_at_chance(tickets):
    table = pd.DataFrame({"message": make_tickets(600, seed=3)["message"], "queue": tickets["queue"]})
    assert likewise.train(table, "queue", no_report=True).manifest.scores.value < 1 / 3 + 0.08


def test_text_and_other_columns_count_together():
    table = make_tickets(900)
    table["hours"] = 10 * (table.pop("queue") == "billing") + table["age"] / 6
    trained = likewise.train(table, "hours", no_report=True)
    assert trained.manifest.scores.value < 2  # either alone leaves an error of 2.9 or more


def test_a_script_without_spaces_is_learnt():
    random = np.random.default_rng(0)
    labels = random.integers(2, size=300)
    filler = ["".join(each) for each in random.choice(list("我的今天这个请问一下已经还是没有"), (300, 9))]
    texts = [own[:4] + ("退款", "密码")[label] + own[4:] for own, label in zip(filler, labels, strict=True)]
    trained = likewise.train(pd.DataFrame({"text": texts, "y": labels}), "y", no_report=True)
    assert predictions(trained, [{"text": "请问退款已经到了吗"}, {"text": "我的密码不对"}]) == [0, 1]


def test_neighbours_show_their_text_and_reasons_name_words(model, tickets):
    case = {"message": "Hello, could you please look at my invoice today?", "age": 40}
    answer = model.explain(case, audience="analyst")
    assert answer["prediction"] == "billing"
    assert answer["reasons"][0]["column"] == "message"
    assert "“invoice”" in answer["reasons"][0]["text"]
    for neighbor in answer["neighbors"]:
        assert neighbor["features"]["message"] == tickets["message"][neighbor["row"] - 1]
    told = str(model.explain(case, audience="person"))
    assert not any(neighbor["features"]["message"] in told for neighbor in answer["neighbors"])


def test_the_service_answers_as_the_library_does(model, folder, serve):
    http = serve(folder).http
    cases = [{"message": text, "age": 30} for text in ("my parcel is late", "", None, "😀", "x" * 20_000)]
    answers = [http.post("/predict", json={"features": case}).json() for case in cases]
    assert answers == http.post("/predict/batch", json={"rows": cases}).json()["results"]
    assert [answer["prediction"] for answer in answers] == predictions(model, cases)
    assert answers[1] == answers[2]
    for case in cases:
        assert http.post("/explain", json={"features": case}).status_code == 200
    for bad, cause in (("x" * 20_001, "the limit is 20,000"), (["a"], "must be text")):
        refused = http.post("/predict", json={"features": {"message": bad, "age": 30}})
        assert (refused.status_code, refused.json()["detail"][0]["loc"][-1]) == (422, "message")
        assert cause in refused.text
        with pytest.raises(InputError, match=cause):
            model.predict({"message": bad, "age": 30})
    assert not any(word in http.get("/openapi.json").text for word in ("invoice", "parcel"))


def test_the_pipeline_gives_the_same_shares_without_likewise(model, folder):
    cases = make_tickets(50, seed=2).drop(columns="queue")
    cases.loc[0, "message"], cases.loc[1, "message"] = np.nan, "ÜBER  die " + TOPICS["login"][0].upper()
    np.testing.assert_allclose(predict_without_likewise(folder, cases), shares(model, cases), atol=1e-5)
