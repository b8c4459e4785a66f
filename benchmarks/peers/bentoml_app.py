"""BentoML: one worker, without access log or metrics, with adaptive batching on /batching."""

import os
from typing import Any

import bentoml
import orjson
from starlette.responses import Response

from peers.answers import FEW, from_environment


@bentoml.service(workers=1, metrics={"enabled": False}, logging={"access": {"enabled": False}})
class Service:
    def __init__(self) -> None:
        self.answerer = from_environment()

    @bentoml.api
    async def predict(self, features: dict[str, Any]) -> Any:
        return Response(orjson.dumps(self.answerer.for_rows([features])[0]), media_type="application/json")

    @bentoml.api(batchable=True, max_batch_size=FEW)
    async def batching(self, rows: list[Any]) -> list[Any]:
        return self.answerer.for_rows(rows)


if __name__ == "__main__":
    from bentoml_cli.cli import cli

    cli(["serve", "peers.bentoml_app:Service", "--host", "127.0.0.1", "--port", os.environ["PEER_PORT"]])
