"""What the restricted key gives away of a record, to a caller who knows all of it but one column.

    python benchmarks/privacy.py --data FOLDER

A default model of housing.csv is served on loopback and asked about 100 of its own rows. For the
target, the answer is the guess. For another column, the caller scans 200 values around the truth,
takes the stretch whose answers come nearest to the record's target, finds that stretch's ends by
bisection, and guesses its middle. "Strangers" are 100 rows kept out of training: what is guessed of
them is luck or inference, not a leak.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from functools import partial
from http.client import HTTPConnection
from pathlib import Path

import numpy as np
import pandas as pd

import likewise
from harness.suite import print_table, verdict

TARGET = "median_house_value"
DECIMALS = {"median_income": 4, "population": 0, "total_rooms": 0}
RECORDS = 100


def guess(ask, record, column, random):
    def miss(value):
        return abs(ask(record | {column: value}) - record[TARGET])

    scan = record[column] * (np.linspace(0.8, 1.2, 200) + random.uniform(-0.1, 0.1))
    misses = np.array([miss(value) for value in scan])
    best = np.flatnonzero(misses == misses.min())
    ends = []
    for at, outwards in ((best[0], -1), (best[-1], 1)):
        inside, outside = scan[at], scan[at] + outwards * (scan[1] - scan[0])
        for _ in range(12):
            middle = (inside + outside) / 2
            inside, outside = (middle, outside) if miss(middle) <= misses.min() else (inside, middle)
        ends.append(inside)
    return round(np.mean(ends), DECIMALS[column])


def answer(http, case):
    body = json.dumps({"features": case}).encode()
    http.request("POST", "/predict?neighbors=0", body, {"authorization": "Bearer restricted"})
    return json.load(http.getresponse())["prediction"]


def recovered(ask, rows):
    records, random = rows.to_dict("records"), np.random.default_rng(0)
    return [sum(ask(record) == record[TARGET] for record in records)] + [
        sum(guess(ask, record, column, random) == record[column] for record in records) for column in DECIMALS
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, help="the folder of real tables")
    table = pd.read_csv(parser.parse_args().data / "housing.csv").dropna().sample(frac=1, random_state=0)
    people = {"Training rows": table[-RECORDS:], "Strangers": table[:RECORDS]}
    with tempfile.TemporaryDirectory() as folder:
        likewise.train(table[RECORDS:], TARGET, out=folder, no_report=True)
        command = [sys.executable, "-m", "likewise", "serve", folder, "--port=0"]
        keys = {"LIKEWISE_API_KEY": "full", "LIKEWISE_RESTRICTED_KEY": "restricted"}
        with subprocess.Popen(command, env=os.environ | keys, stdout=subprocess.PIPE, text=True) as server:
            try:
                http = HTTPConnection(re.search(r"127.0.0.1:\d+", server.stdout.readline())[0], timeout=60)
                found = {name: recovered(partial(answer, http), rows) for name, rows in people.items()}
                http.close()
            finally:
                server.terminate()
    rows = [[name, *counts] for name, counts in found.items()]
    print_table(f"Recovered exactly, of {RECORDS}", ["", TARGET, *DECIMALS], rows)
    print(verdict("At most 1 in 20", max(found["Training rows"]) <= RECORDS / 20), end=".\n")


if __name__ == "__main__":
    main()
