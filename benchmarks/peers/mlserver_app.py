"""MLServer: in its own process (no worker pool), without access log, metrics or gzip.

/predict and /predict/batch are custom handlers on raw bodies. Adaptive batching works on the V2
route only, so the model "batching" takes a case there as one JSON text, and answers with one.
"""

import json
import os
import sys
from functools import cache
from pathlib import Path

import orjson
from fastapi import Request, Response
from mlserver import MLModel
from mlserver.handlers import custom_handler
from mlserver.types import InferenceRequest, InferenceResponse, ResponseOutput

from peers.answers import FEW, from_environment

answerer = cache(from_environment)


class Plain(MLModel):
    async def load(self) -> bool:
        return bool(answerer())

    @custom_handler(rest_path="/predict")
    async def single(self, request: Request) -> Response:
        (answer,) = answerer().for_rows([orjson.loads(await request.body())["features"]])
        return Response(orjson.dumps(answer), media_type="application/json")

    @custom_handler(rest_path="/predict/batch")
    async def batch(self, request: Request) -> Response:
        answers = answerer().for_body(await request.body(), request.headers["content-type"])
        return Response(orjson.dumps({"results": answers}), media_type="application/json")

    async def predict(self, payload: InferenceRequest) -> InferenceResponse:
        outputs = answerer().for_tensors({each.name: each.data.root for each in payload.inputs})
        return InferenceResponse(model_name=self.name, outputs=outputs)


class Batching(MLModel):
    async def predict(self, payload: InferenceRequest) -> InferenceResponse:
        answers = answerer().for_rows([orjson.loads(text) for text in payload.inputs[0].data.root])
        texts = [orjson.dumps(answer).decode() for answer in answers]
        output = ResponseOutput(name="answer", datatype="BYTES", shape=[len(texts)], data=texts)
        return InferenceResponse(model_name=self.name, outputs=[output])


if __name__ == "__main__":
    from mlserver.cli import main

    settings = {
        "settings.json": {
            "host": "127.0.0.1",
            "http_port": int(os.environ["PEER_PORT"]),
            "grpc_port": 0,
            "parallel_workers": 0,
            "debug": False,
            "metrics_endpoint": None,
            "gzip_enabled": False,
        },
        "plain/model-settings.json": {"name": "model", "implementation": "peers.mlserver_app.Plain"},
        "batching/model-settings.json": {
            "name": "batching",
            "implementation": "peers.mlserver_app.Batching",
            "max_batch_size": FEW,
            "max_batch_time": 0.005,
        },
    }
    for name, content in settings.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(json.dumps(content))
    sys.argv[1:] = ["start", "."]
    main()
