"""Howso Engine answering with its cases, adding a row and removing one. Prints median times as JSON.

    python -m peers.howso_rows TRAIN.csv OTHERS.csv

It is called through its direct client, without `analyze`, which takes minutes, and keeps its rows
in memory. Its version check, which would call home, is off.
"""

import json
import sys
import warnings

import pandas as pd
from howso.direct import HowsoDirectClient
from howso.utilities import infer_feature_attributes

from harness.suite import median_milliseconds as milliseconds

if __name__ == "__main__":
    warnings.simplefilter("ignore")  # it would print one at each answer
    table, others = map(pd.read_csv, sys.argv[1:])
    names = [name for name in table if name != "target"]
    client = HowsoDirectClient(version_check=False)
    trainee = client.create_trainee(features=infer_feature_attributes(table, max_workers=0)).id
    client.train(trainee, table, features=list(table))
    rows, session = json.loads(others[[*names, "target"]].to_json(orient="values")), client.active_session.id

    def answer(row):
        found = client.react(
            trainee,
            contexts=[row[:-1]],
            context_features=names,
            action_features=["target"],
            details={"influential_cases": True},
        )
        assert found["details"]["influential_cases"][0]

    def erase(position):
        assert client.remove_cases(trainee, 1, case_indices=[(session, position)]) == 1

    figures = [
        milliseconds(answer, rows),
        milliseconds(lambda row: client.train(trainee, [row], features=[*names, "target"]), rows),
        milliseconds(erase, range(len(rows))),
    ]
    assert client.get_num_training_cases(trainee) == len(table)
    print(json.dumps(figures))
