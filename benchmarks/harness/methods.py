"""Each method trains on one split and gives its answers as a dict of arrays."""

import time

import numpy as np

import likewise
from harness.tables import TARGET, categories

NEAREST = 5


def classes_of(training):
    return sorted(training[TARGET].unique()) if training[TARGET].dtype.kind != "f" else []


def run_catboost(training, test):
    from catboost import CatBoostClassifier, CatBoostRegressor

    named = categories(training)
    inputs, cases = (
        rows.drop(columns=TARGET).fillna(dict.fromkeys(named, "missing")) for rows in (training, test)
    )
    kind = CatBoostClassifier if classes_of(training) else CatBoostRegressor
    model = kind(cat_features=named, allow_writing_files=False, verbose=False, thread_count=1)
    start = time.process_time()
    model.fit(inputs, training[TARGET].to_numpy())
    result = {"seconds": time.process_time() - start, "importances": model.feature_importances_}
    result["predictions"] = np.array(model.predict(cases).ravel().tolist())
    if classes_of(training):
        result["probabilities"] = model.predict_proba(cases)[:, np.argsort(model.classes_)]
    return result


def train(training):
    """Default training, but for the task, which a target of few whole numbers leaves open."""
    task = "classification" if classes_of(training) else "regression"
    return likewise.train(training, TARGET, task=task, no_report=True)


def run_likewise(training, test):
    start = time.process_time()
    model = train(training)
    return {"seconds": time.process_time() - start, **answers_of(model, training, test)}


def answers_of(model, training, test):
    cases = test.drop(columns=TARGET)
    answers = model.predict(cases, neighbors=0)
    result = {
        "predictions": np.array([answer["prediction"] for answer in answers]),
        "nearest": model.kneighbors(cases, k=NEAREST)[1] - 1,  # rows are numbered from 1
    }
    if classes := classes_of(training):
        shares = [answer.get("probabilities", answer["votes"]) for answer in answers]
        result["probabilities"] = np.array([[each.get(name, 0.0) for name in classes] for each in shares])
    elif "interval" in answers[0]:
        result["intervals"] = np.array([answer["interval"] for answer in answers])
    else:  # commit ead99c4 gives its interval only in an explanation, which is too slow for every row
        calibration = model.explainer._guide.calibration
        result["intervals"] = np.array([calibration.interval(each) for each in result["predictions"]])
    return result
