import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics

import likewise
from conftest import PINNED
from likewise.columns.protected import looks_protected
from likewise.fairness import Answered, compare_groups, intervals, proxies
from likewise.tables.dataset import read_dataset
from likewise.tables.options import DataOptions


def people(rows, seed=0):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "x": random.normal(size=rows),
            "team": random.choice(list("abcde"), rows),
            "side": random.choice(["left", "right"], rows),
            "label": random.choice(["no", "yes"], rows, p=[0.7, 0.3]),
        }
    )


def manifest_of(table, **options):
    return likewise.train(table, "label", audit=["team", "side"], **PINNED | options).manifest


@pytest.fixture(scope="module")
def classes():
    return manifest_of(people(200))


@pytest.fixture(scope="module")
def numbers():
    return manifest_of(people(200).assign(label=lambda table: table.x * 3.1))


def class_answers(random, rows, share=0.3):
    chance = random.beta(2 * share, 2 * (1 - share), rows)
    truth = 1.0 * (random.random(rows) < chance)
    return Answered(truth, 1.0 * (chance > 0.5), np.column_stack([1 - chance, chance]))


def number_answers(random, rows):
    predictions = random.lognormal(size=rows)
    truth = predictions * random.lognormal(0, 0.5, rows)  # errors with a long tail
    return Answered(truth, predictions, None, np.column_stack([predictions / 2, predictions * 2]))


def span(figure):
    return pytest.approx([figure["value"], figure["low"], figure["high"]])


def wilson(hits):
    return [hits.mean(), *stats.binomtest(int(hits.sum()), len(hits)).proportion_ci(method="wilson")]


def student(cells):
    return [cells.mean(), *stats.ttest_1samp(cells, 0).confidence_interval()]


def test_figures_for_classes_agree_with_scikit_learn_and_scipy(classes):
    random = np.random.default_rng(1)
    answers, codes = class_answers(random, 900), random.integers(0, 5, 900, np.uint8)
    (found,) = compare_groups(classes, {"team": codes}, answers)
    assert (found["class"], found["favourable"], found["named"]) == ("yes", False, True)
    for code, group in enumerate(found["groups"]):
        truth, given, chance = (each[codes == code] for each in answers[:3])
        assert (group["group"], group["rows"]) == ("abcde"[code], len(truth))
        assert group["misses"]["value"] == pytest.approx(1 - metrics.recall_score(truth, given))
        assert group["false_alarms"]["value"] == pytest.approx(
            1 - metrics.recall_score(truth, given, pos_label=0)
        )
        assert wilson(given) == span(group["rate"])
        assert wilson(1 - given[truth == 1]) == span(group["misses"])
        assert wilson(given[truth == 0]) == span(group["false_alarms"])
        assert student(chance[:, 1] - truth) == span(group["calibration"])
        assert group["rate"]["others"] == pytest.approx(answers.predictions[codes != code].mean())


@pytest.mark.parametrize("score", ["rmse", "mae"])
def test_figures_for_numbers_agree_with_scikit_learn_and_scipy(score):
    manifest = manifest_of(people(200).assign(label=lambda table: table.x * 3.1), score=score)
    random = np.random.default_rng(2)
    answers, codes = number_answers(random, 600), random.integers(0, 2, 600, np.uint8)
    oracle = {"rmse": metrics.root_mean_squared_error, "mae": metrics.mean_absolute_error}[score]
    for code, group in enumerate(compare_groups(manifest, {"side": codes}, answers)[0]["groups"]):
        truth, given = answers.truth[codes == code], answers.predictions[codes == code]
        assert group["error"]["low"] < group["error"]["value"] == pytest.approx(oracle(truth, given))
        assert student(given) == span(group["prediction"])
        assert student(given - truth) == span(group["bias"])
        assert wilson((truth >= given / 2) & (truth <= given * 2)) == span(group["coverage"])


def test_chances_agree_with_scipy():
    random = np.random.default_rng(3)
    for sizes in random.integers(10, 400, (30, 2)):
        own, others = (1.0 * (random.random(size) < random.random()) for size in sizes)
        table = [[each.sum(), len(each) - each.sum()] for each in (own, others)]
        tails = [stats.fisher_exact(table, side).pvalue for side in ("less", "greater")]
        assert intervals.share_gap_chance(own, others) == pytest.approx(min(1, 2 * min(tails)))
        own, others = own + random.normal(size=len(own)), 2 * others + random.normal(size=len(others))
        tests = [stats.ttest_ind(own, others, equal_var=equal).pvalue for equal in (True, False)]
        assert intervals.mean_gap_chance(own, others) >= max(tests) * (1 - 1e-9)


@pytest.mark.parametrize("rows", [150, 2000])
def test_like_groups_are_seldom_flagged(classes, numbers, rows):
    random, flags = np.random.default_rng(rows), []
    for _ in range(100):
        codes = {
            "team": random.choice(5, rows, p=[0.6, 0.2, 0.1, 0.08, 0.02]).astype(np.uint8),
            "side": random.choice(2, rows, p=[0.85, 0.15]).astype(np.uint8),
        }
        found = compare_groups(classes, codes, class_answers(random, rows, random.uniform(0.05, 0.5)))
        found += compare_groups(numbers, codes, number_answers(random, rows))
        flags += [each["flag"] for each in found]
    assert len(flags) > 390
    assert np.mean(flags) <= 0.025


def test_a_flag_needs_a_gap_that_is_both_real_and_large(classes):
    def flagged(rows, one, other):
        given = np.concatenate([np.arange(rows) < rows * share for share in (one, other)]) * 1.0
        codes = {"side": np.repeat(np.uint8([0, 1]), rows)}
        (found,) = compare_groups(classes, codes, Answered(np.full(2 * rows, np.nan), given))
        assert found["groups"][0]["misses"] is None  # no outcome is known
        return found["flag"]

    assert flagged(1000, 0.4, 0.6)
    assert not flagged(10, 0.4, 0.6)
    assert not flagged(100_000, 0.50, 0.53)
    assert flagged(100_000, 0.05, 0.08)  # less than four fifths


def test_equal_accuracy_does_not_hide_unequal_misses(classes):
    truth, codes = np.tile([0.0, 1.0], 400), np.repeat(np.uint8([0, 1]), 400)
    wrong = (np.arange(800) % 8 < 2) & (truth == codes)
    (found,) = compare_groups(classes, {"side": codes}, Answered(truth, np.where(wrong, 1 - truth, truth)))
    assert all(group[name]["flag"] for group in found["groups"] for name in ("misses", "false_alarms"))
    assert "misses 0% for 'left' against 25% for 'right'" in found["summary"]


def test_the_class_is_the_favourable_one_or_else_a_stated_choice():
    def about(table, **options):
        answers, codes = Answered(np.zeros(40), np.zeros(40)), {"side": np.arange(40, dtype=np.uint8) % 2}
        (found,) = compare_groups(manifest_of(table, **options), codes, answers)
        return found["class"], found["favourable"], "errors" in found["groups"][0]

    table = people(200)
    assert about(table, favourable="no") == ("no", True, False)
    assert about(table, cost="no=4") == ("no", False, False)
    assert about(table.assign(label=table.label.mask(table.x > 1, "maybe"))) == ("no", False, True)


def dataset_of(table, **options):
    return read_dataset(table, DataOptions.checked(target="label", **options))


def test_stand_ins_are_named_and_noise_is_not():
    random, table = np.random.default_rng(4), people(3000)
    right = table.side == "right"
    table["height"] = random.normal(size=3000) + 1.5 * right
    noise = {f"noise{at}": random.normal(size=3000) for at in range(30)}
    side, team = proxies(dataset_of(table.assign(**noise), audit=["side", "team"]))
    (named,) = side["inputs"]
    assert named["input"] == "height"
    assert named["auc"] == pytest.approx(metrics.roc_auc_score(right, table.height), abs=0.02)
    assert (team["inputs"], team["summary"]) == ([], None)


def test_weak_inputs_can_stand_in_together():
    random, table = np.random.default_rng(5), people(4000)
    weak = {f"weak{at}": random.normal(size=4000) + 0.35 * (table.side == "right") for at in range(15)}
    (found,) = proxies(dataset_of(table.assign(**weak), audit="side"))
    assert found["inputs"] == []
    assert found["together"]["auc"] == pytest.approx(
        metrics.roc_auc_score(table.side == "right", sum(weak.values())), abs=0.06
    )
    assert "no single input" in found["summary"]


@pytest.mark.parametrize(
    ("cells", "groups"),
    [
        (
            np.arange(18, 78).repeat(10),
            ["under 20", "20 to 29", "30 to 39", "40 to 49", "50 to 59", "60 to 69", "70 and over"],
        ),
        (
            np.linspace(0, 0.58, 600),
            [
                "under 0.1",
                "0.1 to under 0.2",
                "0.2 to under 0.3",
                "0.3 to under 0.4",
                "0.4 to under 0.5",
                "0.5 and over",
            ],
        ),
        (
            pd.date_range("1950-01-01", "1999-12-31", 600).date,
            ["before 1960", "1960 to 1969", "1970 to 1979", "1980 to 1989", "1990 and later"],
        ),
        (["$5", "$10"] * 300, ["under 6", "6 and over"]),
        (np.arange(600) % 3, ["0", "1", "2"]),
        (["Red", "red ", "blue", None] * 148 + list("stuvwxyz"), ["Red", "blue", "(other)", "(missing)"]),
    ],
)
def test_groups_are_readable(cells, groups):
    ((grouping, codes),) = dataset_of(people(600).assign(trait=cells), audit="trait").audit
    assert [grouping.groups[code] for code in np.unique(codes)] == groups
    assert [grouping.group_of(cell) for cell in cells] == [grouping.groups[code] for code in codes]


def test_protected_traits_are_known_by_whole_words():
    traits = (
        "Sex CODE_GENDER Age applicantAge age_at_entry native-country race marital.status DAYS_BIRTH zip_code"
    )
    others = "housing_median_age month wage Essex account_age age_of_car race_time foreign_currency message"
    assert [name for name in f"{traits} {others}".split() if looks_protected(name)] == traits.split()


def test_traits_are_compared_by_default_wherever_they_stand():
    table = people(300).rename(columns={"side": "Sex", "team": "month"})
    table = table.assign(race=table.month, religion=table.month, zip=10_001 + np.arange(300) % 15)
    dataset = dataset_of(table, drop="race", show="religion")
    assert {each.grouping.name for each in dataset.audit} == {"Sex", "race", "religion", "zip"}
    assert not any(each.grouping.stored or each.grouping.bands for each in dataset.audit)
