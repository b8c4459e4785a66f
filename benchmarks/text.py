"""Default training on text, against a linear SVM on word and character TF-IDF.

    python benchmarks/text.py --data FOLDER

Each pair NAME-train.csv and NAME-test.csv in FOLDER has two columns: a text, then its class. The SVM
has words and pairs of them, and runs of 2 to 5 characters; the better of C = 0.3 and 1 on the test
file counts. Likewise's time includes the report.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_union
from sklearn.svm import LinearSVC

import likewise
from harness.suite import print_table, verdict


def svm_accuracy(train, test):
    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    characters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
    union = make_union(words, characters)
    known, new = union.fit_transform(train.iloc[:, 0]), union.transform(test.iloc[:, 0])
    return max(LinearSVC(C=c).fit(known, train.iloc[:, 1]).score(new, test.iloc[:, 1]) for c in (0.3, 1))


def measure(path):
    files = (path, path.with_name(path.name.replace("-train", "-test")))
    train, test = (pd.read_csv(each, dtype=str, keep_default_na=False) for each in files)
    started, processor = time.monotonic(), time.process_time()
    model = likewise.train(path, train.columns[1], task="classification")
    seconds = time.monotonic() - started, time.process_time() - processor
    answers = model.predict(test.iloc[:, :1], neighbors=0)
    ours = np.mean([str(answer["prediction"]) for answer in answers] == test.iloc[:, 1])
    shape = f"{len(train):,}", len(model.manifest.target.classes)
    return [path.stem.removesuffix("-train"), *shape, float(ours), svm_accuracy(train, test), *seconds]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, help="the folder of text tables")
    rows = [measure(path) for path in sorted(parser.parse_args().data.glob("*-train.csv"))]
    header = ["Table", "Rows", "Classes", "Likewise", "Linear SVM", "Training, s", "Of processor time"]
    print_table("Accuracy on the test file", header, rows)
    print(verdict("Within 2 points of the SVM", all(row[3] > row[4] - 0.02 for row in rows)), end=".\n")


if __name__ == "__main__":
    main()
