"""The reported score is the one that new cases get: groups, time splits and the baseline."""

import json
import uuid
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import likewise
from conftest import PINNED, PINNED_FLAGS, run
from likewise.tables.dataset import read_dataset
from likewise.training.options import TrainOptions
from likewise.training.tuning.tune import tune

ONE = {"k": 5, "metric": "euclidean", "weights": "uniform"}


def train(table, **options):
    return likewise.train(table, "y", **PINNED | options)


def split_of(table, **options):
    split = train(table, **options).manifest.scores.split
    return split.method, *split.time, *split.groups


def held_out(table, **options):
    options = TrainOptions(target="y", **options)
    return tune(read_dataset(table, options), options, lambda *_: None).held_out


def visits(people=150, each=6, seed=0):
    """Each person's target is a coin toss, and their measurements give them away."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(people, 3))).add_prefix("x")
    table = table.assign(who=np.arange(people), y=random.choice(["no", "yes"], people))
    table = table.loc[table.index.repeat(each)].sample(frac=1, random_state=seed).reset_index(drop=True)
    return table.assign(x0=table.x0 + random.normal(0, 0.05, len(table)))


def sales(slope=0.05, first=0, rows=800):
    """A sale a day, in no order."""
    random = np.random.default_rng(first)
    days, size = first + random.permutation(rows), random.normal(size=rows)
    when = pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D")
    return pd.DataFrame({"size": size, "when": when, "y": size + slope * days + random.normal(0, 0.5, rows)})


IDENTIFIERS = {
    "customer_id": "C{:05}".format,
    "PatientNo": lambda who: who,
    "contact": "someone{}@example.com".format,
    "token": lambda who: str(uuid.uuid5(uuid.NAMESPACE_OID, str(who))),
    "kunde": "K{}".format,
    "handle": lambda who: "".join(chr(97 + int(digit)) for digit in str(who)) + "son",
    "v1": lambda who: who,
    "v2": lambda who: 7_000_000 + who * 7919,
}


@pytest.mark.parametrize("name", IDENTIFIERS)
@pytest.mark.parametrize("option", [None, "drop", "show"])
def test_a_repeating_identifier_keeps_its_rows_together(name, option):
    table = visits()
    table[name] = table.pop("who").map(IDENTIFIERS[name])
    scores = train(table, **{option: name} if option else {}).manifest.scores
    assert scores.value < 0.65
    assert (scores.split.method, scores.split.groups) == ("groups", [name])


def test_an_identifier_that_is_the_only_giveaway_is_found():
    table = visits().assign(x0=np.random.default_rng(1).normal(size=900))[["x0", "who", "y"]]
    assert split_of(table) == ("groups", "who")


def test_blank_and_placeholder_identifiers_are_no_group():
    table = visits().rename(columns={"who": "user_id"})
    table["user_id"] = table.user_id.mask(table.user_id < 60, 0).mask(table.user_id > 140)
    assert max(len(answered) for _, answered in held_out(table, **ONE, scaler="standard").folds) < 200


@pytest.mark.parametrize(
    ("name", "count", "spell", "clustered"),
    [
        ("Neighbourhood", 60, "place {}".format, True),
        ("postcode", 200, lambda at: 10_000 + 37 * at, True),
        ("region_id", 60, lambda at: at, True),
        ("product_type", 40, "T{:04}".format, True),
        ("ticket_class", 3, lambda at: at, True),
        ("shelf", 100, "S{}".format, False),
        ("rpm", 100, lambda at: 1000 + 10 * at, False),
    ],
)
def test_categories_and_measurements_are_no_identifiers(name, count, spell, clustered):
    random = np.random.default_rng(0)
    at, x = random.integers(count, size=1200), random.normal(size=1200)
    table = pd.DataFrame({name: map(spell, at), "x": x, "y": x + random.normal(size=count)[at]})
    if clustered:
        table["east"] = random.normal(size=count)[at]
    assert split_of(table) == ("shuffled",)


def test_a_measurement_that_others_follow_is_no_identifier():
    speed = np.random.default_rng(0).integers(100, 200, 1000)
    table = pd.DataFrame({"speed": speed, "drag": speed**2 / 7, "y": np.sqrt(speed)})
    assert split_of(table) == ("shuffled",)


def seconds(when):
    return (when - pd.Timestamp(0)) // pd.Timedelta("1s")


TIMES = {
    "date": lambda when: {"sold": when.dt.strftime("%Y-%m-%d")},
    "parts": lambda when: {"year": when.dt.year, "month": when.dt.month, "day": when.dt.day},
    "named parts": lambda when: {"Year_Sold": when.dt.year, "Mo_Sold": when.dt.month},
    "month names": lambda when: {"yr": when.dt.year, "month": when.dt.month_name()},
    "padded": lambda when: {"year": when.dt.year, "month": when.dt.strftime("%m")},
    "year-month": lambda when: {"period": when.dt.strftime("%Y-%m")},
    "digits": lambda when: {"d": when.dt.strftime("%Y%m%d").astype(int)},
    "seconds": lambda when: {"t": seconds(when)},
    "milliseconds": lambda when: {"created_at": seconds(when) * 1000},
}


@pytest.mark.parametrize("spelling", TIMES)
@pytest.mark.parametrize("option", [None, "drop", "show"])
def test_a_trend_is_held_out_by_time(spelling, option, tmp_path):
    table, later = sales(), sales(first=800, rows=160)
    for each in (table, later):
        columns = TIMES[spelling](each.pop("when"))
        each[list(columns)] = pd.DataFrame(columns)
    table.to_csv(tmp_path / "sales.csv", index=False)
    model = train(tmp_path / "sales.csv", **{option: list(columns)} if option else {})
    answers = [answer["prediction"] for answer in model.predict(later[model.columns], neighbors=0)]
    scores = model.manifest.scores
    ratio = scores.value / np.sqrt(np.mean((answers - later.y) ** 2))
    assert ratio > 0.5
    # With the month as an input the error jumps at New Year, which only the held-out period has.
    assert ratio < (2 if option or len(columns) == 1 else 3)
    assert (scores.split.method, scores.split.time) == ("time", list(columns))


def wandering(calm):
    """Five periods, in which the price swings by 10 either way, but for the `calm` one."""
    table = sales(slope=0)
    days = (table.when - table.when.min()).dt.days
    return table.assign(y=table.y + 10 * np.sin(np.pi * days / 80) * (days // 160 != calm))


def test_one_calm_period_does_not_set_the_score_or_the_intervals():
    lucky, usual = (train(wandering(calm), time="when", drop="when", k=45) for calm in (4, 0))
    assert (lucky.manifest.scores.rows, usual.manifest.scores.rows) == (320, 160)
    later = wandering(None)
    low, high = np.transpose([answer["interval"] for answer in lucky.predict(later, neighbors=0)])
    assert lucky.manifest.scores.value > 4.5 and later.y.between(low, high).mean() > 0.7


def test_errors_that_follow_the_time_widen_the_standard_error():
    scores = train(wandering(0), time="when", drop="when").manifest.scores
    assert scores.error > 1.5 * scores.value / np.sqrt(2 * scores.rows)


def test_a_year_is_no_identifier_whatever_its_name_ends_in():
    people = visits(people=60, each=12)
    assert split_of(people.assign(who=people.who + 1950).rename(columns={"who": "Year_Remod_Add"})) == (
        "shuffled",
    )


def test_a_time_without_drift_leaves_the_folds_shuffled():
    assert split_of(sales(slope=0)) == ("shuffled",)


def test_birth_dates_and_build_years_are_no_time():
    table = sales()
    days = (table.when - table.when.min()).dt.days
    for name in ("date_of_birth", "DOB", "BirthDate"):
        assert split_of(table.rename(columns={"when": name})) == ("shuffled",)
    assert split_of(table.assign(when=pd.Timestamp("1945") + pd.to_timedelta(days * 25, "D"))) == (
        "shuffled",
    )
    built = table.drop(columns="when").assign(Year_Built=1990 + days // 40, Mo_Sold=1 + days % 12)
    assert split_of(built) == ("shuffled",)


def test_no_later_row_has_a_part_in_a_periods_answers():
    table, options = sales(rows=400), TrainOptions(target="y", time="when")
    dataset = read_dataset(table, options)
    before = tune(dataset, options, lambda *_: None).held_out
    for learning, answered in before.folds:
        assert table.when[learning].max() < table.when[answered].min()
    earliest = before.folds[-1][1]
    targets = np.where(table.when >= table.when[earliest].min(), 100 * table["size"], dataset.targets)
    after = tune(replace(dataset, targets=targets), options, lambda *_: None).held_out
    np.testing.assert_array_equal(before.outcomes[-len(earliest) :], after.outcomes[-len(earliest) :])
    assert before.spaces[-1].axes == after.spaces[-1].axes


def test_time_and_groups_are_held_out_together():
    table = sales().assign(customer_id=np.arange(800) % 80)
    assert split_of(table) == ("time", "when", "customer_id")
    for learning, answered in held_out(table, **ONE, scaler="standard").folds:
        assert table.when[learning].max() < table.when[answered].min()
        assert not {*table.customer_id[learning]} & {*table.customer_id[answered]}
        assert len(answered) > 20


def test_options_override_what_is_found():
    table = sales().assign(customer_id=np.arange(800) % 80, week=np.arange(800) // 7, kind="a")
    assert split_of(table, shuffle=True) == ("shuffled",)
    assert split_of(table, shuffle=True, time="WEEK") == ("time", "week")
    assert split_of(table, shuffle=True, group="week") == ("groups", "week")
    for name, message in (("y", "names the target"), ("kind", "dates or numbers"), ("wen", "'when'")):
        with pytest.raises(likewise.LikewiseError, match=message):
            train(table, time=name)


def test_sweep_holds_rows_out_as_training_does():
    def mean(table, **options):
        return likewise.sweep(table, "y", **ONE | options)[0]["mean"]

    people = visits().rename(columns={"who": "customer_id"})
    assert mean(people) < 0.65
    assert min(mean(people, **{name: True}) for name in ("shuffle", "plain_folds", "no_shuffle")) > 0.9
    assert mean(sales()) == mean(sales(), repeats=2) == mean(sales(), time="when")
    assert mean(sales()) > 2 * mean(sales(), shuffle=True)


@pytest.mark.parametrize("scaler", ["standard", "learned"])
def test_the_review_rate_holds_for_new_groups(scaler):
    table, new = (visits(seed=seed).rename(columns={"who": "customer_id"}) for seed in (0, 1))
    model = train(table, scaler=scaler)
    cases = new.drop_duplicates("customer_id")[model.columns]
    reviewed = np.mean([model.explain(case)["review"] for case in cases.to_dict("records")])
    assert reviewed == pytest.approx(0.1, abs=0.08)
    assert np.mean([answer["unusual"] for answer in model.predict(cases)]) < 0.1


def test_the_guard_compares_only_scores_that_were_held_out_alike(tmp_path):
    table = sales()
    train(table[:750], out=tmp_path, shuffle=True)
    assert train(table, out=tmp_path).version == likewise.load(tmp_path).version
    with pytest.raises(likewise.NotPromoted, match=r"the score \(rmse\) went from"):
        train(sales(slope=0.2), out=tmp_path)
    with pytest.raises(likewise.NotPromoted, match="no better than the baseline, and cannot be compared"):
        train(table.assign(y=table.y.to_numpy()[::-1]), out=tmp_path)


def test_training_says_how_rows_were_held_out_and_first_that_nothing_was_learnt(tmp_path, serve):
    visits().rename(columns={"who": "customer_id"}).to_csv(tmp_path / "visits.csv", index=False)
    command = ["train", tmp_path / "visits.csv", "--target=y", "--out", tmp_path / "m", *PINNED_FLAGS[:-1]]
    text = run(*command).stdout
    assert text.startswith("The model is no better than the baseline")
    assert "Held out: folds of whole groups by 'customer_id'. Values of" in text
    http = serve(tmp_path / "m").http
    scores = http.get("/model").json()["scores"]
    assert (scores["split"]["groups"], scores["beats_baseline"]) == (["customer_id"], False)
    report = http.get("/report").text
    assert report.index("no better than the baseline") < report.index("folds of whole groups")
    shuffled = json.loads(run(*command, "--shuffle", "--no-report", "--json").stdout)["scores"]
    assert (shuffled["split"]["method"], shuffled["beats_baseline"]) == ("shuffled", True)


def test_the_model_is_saved_before_anything_is_printed(tmp_path, monkeypatch):
    from likewise.cli import printing, training

    def broken(*_, **__):
        raise OSError("nowhere to print")

    monkeypatch.setattr(printing, "print", broken, raising=False)
    sales(slope=0).to_csv(tmp_path / "sales.csv", index=False)
    with pytest.raises(OSError, match="nowhere to print"):
        training.train(data=tmp_path / "sales.csv", target="y", out=tmp_path / "model", **PINNED)
    assert likewise.load(tmp_path / "model").manifest.rows == 800


def test_the_guard_does_not_blame_a_version_for_a_few_hard_rows_in_its_period(tmp_path):
    table = sales(slope=0, rows=400)
    old = train(table, time="when", out=tmp_path).manifest.scores
    table.loc[table.when.nlargest(2).index, "y"] += 6
    new = train(table, time="when", out=tmp_path).manifest.scores
    assert new.value > 1.15 * old.value
