"""Many answers are made as dicts, and one is parsed from its JSON. Nobody may see a difference."""

import copy
import json
import pickle

import numpy as np
import pandas as pd
import pytest

import likewise
from conftest import PINNED, make_customers


def customers(target, **options):
    model = likewise.train(make_customers(), target, **PINNED | options)
    cases = make_customers(120, seed=4).drop(columns=[target, "customer_id"])
    cases.loc[::9, "region"], cases.loc[::11, "income"] = "abroad", 9e9
    return model, cases


def changed():
    model, cases = customers("bought", id="customer_id", show="member", cost="yes=3")
    model.add(make_customers(20, seed=5).assign(customer_id=range(20)))
    model.erase(50_003)
    return model, cases


def copies(**options):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"__class__": random.integers(0, 9, 300), "y": random.integers(0, 3, 300)})
    return likewise.train(table, "y", no_report=True, **options), table[:120].drop(columns="y") / 2


def wide():
    table = pd.DataFrame(np.random.default_rng(0).random((100, 41))).add_prefix("x")
    return likewise.train(table, "x0", **PINNED), table.drop(columns="x0") * 1.01


def vectors():
    points = np.random.default_rng(0).random((100, 4))
    table = pd.DataFrame({"v": points.tolist(), "y": points[:, 0] > 0.5})
    return likewise.train(table, "y", vector="v", **PINNED), table[["v"]]


MODELS = {
    "classes": lambda: customers("bought"),
    "adjusted": lambda: customers("age", adjust=True, weights="smooth"),
    "changed": changed,
    "all matches": copies,
    "some matches": lambda: copies(k=3),
    "wide": wide,
    "vectors": vectors,
}


def containers(value):
    if isinstance(value, dict | list):
        assert type(value) in (dict, list)
        yield id(value)
        for each in value.values() if isinstance(value, dict) else value:
            yield from containers(each)


@pytest.mark.parametrize("name", MODELS)
def test_many_answers_equal_single_ones_and_share_nothing(name):
    model, table = MODELS[name]()
    cases = table.to_dict("records") * 2  # so that rows are listed more than once
    for options in ({}, {"neighbors": 0}, {"neighbors": 2}, {"k": 7}):
        answers = model.predict(cases, **options)
        assert json.dumps(answers) == json.dumps([model.predict(case, **options)[0] for case in cases])
        assert len(seen := list(containers(answers))) == len(set(seen))
    before = copy.deepcopy(answers)
    assert pickle.loads(pickle.dumps(answers)) == before
    for part in (answers[0]["neighbors"][0]["features"], answers[0]["neighbors"][0], answers[0]):
        part.popitem()
        part["note"] = 1
    assert answers[1:] == before[1:] and model.predict(cases, **options) == before
