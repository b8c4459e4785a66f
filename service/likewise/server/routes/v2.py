"""The REST routes of the Open Inference Protocol (V2)."""

import json
import re
from importlib.metadata import version as package_version
from typing import Any

import msgspec
import numpy as np
import orjson
from fastapi import FastAPI, Request
from numpy.typing import NDArray

from likewise.errors import InputError, quote
from likewise.model import Model
from likewise.native.arrays import Floats
from likewise.predict.outputs import output_arrays
from likewise.predict.snapshot import Decisions
from likewise.server.http import SMALL_BODY, Call, Refusal, Reply
from likewise.server.reloader import Live, Version
from likewise.server.routes.v2_tensors import InferRequest, Parameters, datatype_of, read_tensor, write_tensor

INFER = "/v2/models/{name}/infer"
INFER_PATH = re.compile(r"/v2/models/([^/]+)(?:/versions/([^/]+))?/infer")

_HEADER_LENGTH = b"inference-header-content-length"
_decode_strictly = msgspec.json.Decoder(InferRequest).decode


def add_v2(app: FastAPI, live: Live) -> None:
    """The routes that describe; the gate calls `infer` itself."""

    def named(request: Request) -> Model:
        return _check_name(
            live.version.model, request.path_params["name"], request.path_params.get("version")
        )

    async def server() -> dict[str, Any]:
        return {
            "name": "likewise",
            "version": package_version("likewise"),
            "extensions": ["binary_tensor_data"],
        }

    async def health() -> dict[str, Any]:
        return {"live": True, "ready": True}

    async def metadata(request: Request) -> dict[str, Any]:
        return _metadata(named(request))

    async def ready(request: Request) -> dict[str, Any]:
        return {"name": named(request).name, "ready": True}

    routes: dict[str, Any] = {"/v2": server, "/v2/health/live": health, "/v2/health/ready": health}
    for path in ("/v2/models/{name}", "/v2/models/{name}/versions/{version}"):
        routes |= {path: metadata, f"{path}/ready": ready}
    for path, endpoint in routes.items():
        app.add_api_route(path, endpoint, include_in_schema=False, response_model=None)


async def infer(call: Call, live: Live) -> Reply:
    body = await call.body()
    version = live.version
    match = INFER_PATH.fullmatch(call.path)
    _check_name(version.model, *(match.groups() if match else ("",)))
    try:
        if len(body) > SMALL_BODY:
            return await live.batches.run(
                call, lambda: _answer(version, *_read(call, version.model, body), live.threads)
            )
        request, values = _read(call, version.model, body)
        if version.budget.allows(values):
            return _answer(version, request, values, 1)
        call.take_slot()
        return await live.batches.run(call, _answer, version, request, values, live.threads)
    except InputError as error:
        raise Refusal(400, str(error)) from None


def _check_name(model: Model, name: str, version: str | None = None) -> Model:
    if name != model.name or version not in (None, model.version):
        raise Refusal(404, f"This service has the model {quote(model.name)}, version {model.version}, only.")
    return model


def _outputs(model: Model, decisions: Decisions) -> dict[str, NDArray[Any]]:
    return {field.tensor: array for field, array in output_arrays(model.snapshot, decisions) if field.tensor}


def _metadata(model: Model) -> dict[str, Any]:
    columns = model.manifest.columns
    outputs = _outputs(model, model.snapshot.decide(np.empty((0, len(columns)))))
    return {
        "name": model.name,
        "versions": [model.version],
        "platform": "likewise",
        "inputs": [
            {"name": column.name, "datatype": "FP64" if column.numeric else "BYTES", "shape": [-1]}
            for column in columns
        ],
        "outputs": [
            {"name": name, "datatype": datatype_of(array), "shape": [-1, *array.shape[1:]]}
            for name, array in outputs.items()
        ],
    }


def _decode(text: memoryview) -> InferRequest:
    try:
        return _decode_strictly(text)
    except msgspec.DecodeError:
        if b"NaN" not in (whole := bytes(text)):
            raise
    # A bare NaN is not JSON, but it is how Python clients write a missing number.
    request = msgspec.convert(json.loads(whole, object_hook=lambda members: members), InferRequest)
    (request.id or "").encode()  # unlike msgspec, json lets half a character through
    return request


def _read(call: Call, model: Model, body: bytes) -> tuple[InferRequest, Floats]:
    stated = call.headers.get(_HEADER_LENGTH, b"%d" % len(body))
    if not stated.isdigit() or len(stated) > 18 or int(stated) > len(body):
        raise InputError("Inference-Header-Content-Length must be a number of bytes within the body.")
    try:
        request = _decode(memoryview(body)[: int(stated)])
    except (msgspec.MsgspecError, RecursionError, ValueError) as error:
        raise InputError(f"The body is not an inference request: {str(error)[:200]}.") from None
    tensors, binary = {}, memoryview(body)[int(stated) :]
    for tensor in request.inputs:
        call.check_rows(tensor.shape[0] if tensor.shape else 0)
        if tensor.name in tensors:
            raise InputError(f"There are two inputs named {quote(tensor.name)}.")
        tensors[tensor.name], binary = read_tensor(tensor, binary)
    cases = model.snapshot.cases
    if tensors.keys() == {"features"} and cases.names != ["features"]:
        return request, cases.from_array(tensors["features"])
    tensors = cases.checked(tensors)
    rows = len(tensors[cases.names[0]])
    for name in cases.names:
        if tensors[name].shape not in ((rows,), (rows, 1)):
            raise InputError(
                f"Input {quote(name)} must have the shape [{rows}] or [{rows}, 1], like the others."
            )
    return request, cases.from_columns([tensors[name].ravel() for name in cases.names])


def _answer(version: Version, request: InferRequest, values: Floats, threads: int) -> Reply:
    model = version.model
    outputs = _outputs(model, version.decide(values, threads))
    all_binary = bool(request.parameters and request.parameters.binary_data_output)
    wanted = {each.name: (each.parameters or Parameters()).binary_data for each in request.outputs or []}
    for name in wanted.keys() - outputs.keys():
        raise InputError(f"There is no output {quote(name)}. The outputs are {', '.join(outputs)}.")
    written = [
        write_tensor(name, outputs[name], binary=all_binary if binary is None else binary)
        for name, binary in (wanted or dict.fromkeys(outputs)).items()
    ]
    content = {
        "model_name": model.name,
        "model_version": model.version,
        "outputs": [each for each, _ in written],
    }
    if request.id is not None:
        content["id"] = request.id
    header = orjson.dumps(content, option=orjson.OPT_SERIALIZE_NUMPY)
    if all("data" in tensor for tensor, _ in written):
        return Reply(header)
    body = b"".join([header, *(data for _, data in written)])
    return Reply(body, 200, b"application/octet-stream", [(_HEADER_LENGTH, b"%d" % len(header))])
