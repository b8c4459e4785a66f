"""A distance with score coordinates is still told in the user's columns."""

import numpy as np
import pandas as pd
import pytest

import likewise
from likewise.predict.settings import VoteRule
from likewise.training.tuning.search_space import Choice, SearchSpace


def made_up(rows, classes, seed):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(rows, 3)), columns=list("abc")).round(1)
    table["kind"] = random.choice(list("pqrs"), rows)
    signal = table.a * (1 + 2 * table.b) + (table.kind == "q") + random.normal(size=rows) / 5
    table = table.mask(random.random(table.shape) < 0.04)
    return table.assign(y=pd.qcut(signal, classes, labels=False).map("c{}".format) if classes else signal)


@pytest.fixture(autouse=True)
def with_trees(monkeypatch):
    monkeypatch.setattr(
        SearchSpace, "best", lambda self, _: Choice(self.candidates[-1], VoteRule(15, "smooth"))
    )


@pytest.mark.parametrize("classes", [0, 2, 3, 12])
def test_gaps_account_for_the_whole_distance(classes):
    model = likewise.train(made_up(400, classes, 0), "y", no_report=True)
    space, cases = model.snapshot.space, made_up(8, classes, 1).drop(columns="y")
    cases.loc[0, "kind"] = "never seen"
    for case in cases.to_dict("records"):
        rows = pd.DataFrame(model.explain(case, audience="analyst")["neighbors"]).query("distance > 0")
        gaps, cells = pd.DataFrame(list(rows.gaps)), pd.DataFrame(list(rows.features))
        np.testing.assert_allclose(gaps.sum(axis=1), 1)
        assert not gaps.to_numpy()[(cells == pd.Series(case)).to_numpy()].any()
        # A column has at least its own coordinates' part; the score's part comes on top.
        points = space.transform(
            np.vstack([model.snapshot.cases.one(case), model.snapshot.values[rows.row - 1]])
        )
        own = np.abs(points[1:] - points[0])[:, : len(space.source_columns)] @ np.eye(4)[space.source_columns]
        assert (gaps.to_numpy() * rows.distance.to_numpy()[:, None] >= own - 1e-9).all()
        assert own.sum() < rows.distance.sum()
        values = np.vstack([model.snapshot.cases.one(case), model.snapshot.values[rows.row - 1]])
        shared = space.score.gaps(
            values, points[:, : len(space.source_columns)].copy(), space.source_columns, 4
        )
        np.testing.assert_allclose(own.sum(axis=1) + shared.sum(axis=1), rows.distance)


@pytest.mark.parametrize("classes", [0, 3])
def test_a_case_is_placed_alike_alone_and_among_many(classes):
    model = likewise.train(made_up(300, classes, 0), "y", no_report=True)
    cases = made_up(300, classes, 0).drop(columns="y").to_dict("records")
    assert model.predict(cases) == [model.predict(case)[0] for case in cases]
    assert not model.kneighbors(cases, k=1)[0].any()


def test_the_report_says_what_was_learnt(tmp_path):
    folder = likewise.train(made_up(1500, 0, 0), "y").save(tmp_path)
    page = (folder / "report.html").read_text().replace('<bdi class="name">', "").replace("</bdi>", "")
    assert "The effect of a depends on b." in page and "depends on c." not in page
    assert "As a goes from" in page and "it rises from" in page
