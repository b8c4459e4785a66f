"""FastAPI giving a prediction and its SHAP values, from LightGBM and from CatBoost.

Both have one thread and 100 rounds, and are trained at the start on PEER_TABLE. Each gets
a row in the form that it reads fastest. They name no change to try, no rows and no sentences.
"""

import gc
import os
from typing import Any

import catboost
import lightgbm
import numpy as np
import orjson
import pandas as pd
import uvicorn
from fastapi import FastAPI, Request, Response
from scipy.special import expit, softmax

table = pd.read_csv(os.environ["PEER_TABLE"])
labels, classes = pd.factorize(table.pop("target"))
names = list(table)
categories = [at for at, name in enumerate(names) if table[name].dtype.kind not in "fi"]
codes = {
    names[at]: {each: code for code, each in enumerate(table[names[at]].dropna().unique())}
    for at in categories
}


def as_numbers(row: dict[str, Any]) -> list[Any]:
    return [codes[name].get(row[name]) if name in codes else row[name] for name in names]


def as_cells(row: dict[str, Any]) -> list[Any]:
    return [str(row[name]) if name in codes else row[name] for name in names]


rows = orjson.loads(table.to_json(orient="records"))
light = lightgbm.LGBMClassifier(verbose=-1, n_jobs=1)
light.fit(np.array(list(map(as_numbers, rows)), float), labels, categorical_feature=categories)
# A tenth of its default, which favours it: the time of SHAP grows with the trees.
cat = catboost.CatBoostClassifier(iterations=100, verbose=False, thread_count=1, allow_writing_files=False)
cat.fit(list(map(as_cells, rows)), labels, cat_features=categories)
app = FastAPI()


def reply(contributions: Any) -> Response:
    """They sum to the raw score, so the prediction needs no call of its own."""
    contributions = contributions.reshape(-1, len(names) + 1)
    scores = contributions.sum(axis=1)
    chances = softmax(scores) if len(scores) > 1 else expit([-scores[0], scores[0]])
    best = int(chances.argmax())
    answer = {
        "prediction": str(classes[best]),
        "probabilities": chances.tolist(),
        "shap": dict(zip(names, contributions[min(best, len(scores) - 1)].tolist(), strict=False)),
    }
    return Response(orjson.dumps(answer), media_type="application/json")


@app.post("/predict")
@app.post("/lightgbm")
async def by_lightgbm(request: Request) -> Response:
    row = np.array([as_numbers(orjson.loads(await request.body())["features"])], float)
    return reply(light.booster_.predict(row, pred_contrib=True, num_threads=1))


@app.post("/catboost")
async def by_catboost(request: Request) -> Response:
    row = as_cells(orjson.loads(await request.body())["features"])
    pool = catboost.Pool([row], cat_features=categories, thread_count=1)
    return reply(cat.get_feature_importance(pool, type="ShapValues", shap_mode="NoPreCalc", thread_count=1))


if __name__ == "__main__":
    gc.freeze()
    port = int(os.environ["PEER_PORT"])
    uvicorn.run(app, host="127.0.0.1", port=port, loop="uvloop", http="httptools", access_log=False)
