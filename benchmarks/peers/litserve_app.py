"""LitServe: one worker, with request batching and its fast queue, without access log."""

import os
from typing import Any

import litserve
import orjson
from fastapi import Response

from peers.answers import FEW, Case, from_environment


class Api(litserve.LitAPI):
    def setup(self, device: str) -> None:
        self.answerer = from_environment()

    def predict(self, requests: list[Case]) -> list[Case]:
        return self.answerer.for_rows([request["features"] for request in requests])

    def encode_response(self, output: Any) -> Response:
        return Response(orjson.dumps(output), media_type="application/json")


if __name__ == "__main__":
    api = Api(max_batch_size=FEW, batch_timeout=0.005)
    litserve.LitServer(api, accelerator="cpu", workers_per_device=1, fast_queue=True).run(
        host="127.0.0.1", port=int(os.environ["PEER_PORT"]), log_level="warning", generate_client_file=False
    )
