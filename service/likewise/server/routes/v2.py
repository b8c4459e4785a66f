"""The REST routes of the Open Inference Protocol (V2)."""

import json
from collections.abc import Callable
from functools import partial
from importlib.metadata import version as package_version
from typing import Any

import msgspec
import orjson
from fastapi import APIRouter, HTTPException, Request, Response
from numpy.typing import NDArray

from likewise.columns.base import Column
from likewise.columns.cases import Cells
from likewise.columns.vector import Vector
from likewise.errors import InputError, quote
from likewise.model import Model
from likewise.native.arrays import Floats
from likewise.predict.outputs import output_arrays
from likewise.predict.snapshot import Decisions
from likewise.server.http import JSON, SMALL_BODY
from likewise.server.routes.v2_tensors import InferRequest, Parameters, datatype_of, read_tensor, write_tensor
from likewise.server.service import Service
from likewise.server.version import Version

_HEADER_LENGTH = "inference-header-content-length"


def add_routes(router: APIRouter, service: Service, version: Version) -> None:
    model = version.model
    add = partial(router.add_api_route, include_in_schema=False, response_model=None)

    def check_name(request: Request) -> None:
        given = request.path_params
        if given["name"] != model.name or given.get("version", model.version) != model.version:
            raise HTTPException(
                404, f"This service has the model {quote(model.name)}, version {model.version}, only."
            )

    async def infer(request: Request) -> Response:
        check_name(request)
        body, stated = await request.body(), request.headers.get(_HEADER_LENGTH)
        read = partial(_read, model, body, stated, service.limits.check_rows)
        try:
            if len(body) > SMALL_BODY:
                return await service.batches.run(request, lambda: _answer(version, *read(), service.threads))
            asked, values = read()
            if version.budget.allows(values):
                return _answer(version, asked, values, threads=1)
            service.limits.take_slot(request.scope)
            return await service.batches.run(request, _answer, version, asked, values, service.threads)
        except InputError as error:
            raise HTTPException(400, str(error)) from None

    async def server() -> dict[str, Any]:
        return {
            "name": "likewise",
            "version": package_version("likewise"),
            "extensions": ["binary_tensor_data"],
        }

    async def health() -> dict[str, Any]:
        return {"live": True, "ready": True}

    async def metadata(request: Request) -> dict[str, Any]:
        check_name(request)
        return _metadata(model)

    async def ready(request: Request) -> dict[str, Any]:
        check_name(request)
        return {"name": model.name, "ready": True}

    for path in ("/v2/models/{name}", "/v2/models/{name}/versions/{version}"):
        add(f"{path}/infer", infer, methods=["POST"])
        add(f"{path}/ready", ready)
        add(path, metadata)
    add("/v2", server)
    add("/v2/health/live", health)
    add("/v2/health/ready", health)


def _outputs(model: Model, decisions: Decisions) -> dict[str, NDArray[Any]]:
    return {field.tensor: array for field, array in output_arrays(model.snapshot, decisions) if field.tensor}


def _input(column: Column) -> dict[str, Any]:
    if isinstance(column, Vector):
        return {"name": column.name, "datatype": "FP64", "shape": [-1, column.length]}
    return {"name": column.name, "datatype": "FP64" if column.numeric else "BYTES", "shape": [-1]}


def _metadata(model: Model) -> dict[str, Any]:
    outputs = _outputs(model, model.snapshot.decide(model.snapshot.values[:0]))
    return {
        "name": model.name,
        "versions": [model.version],
        "platform": "likewise",
        "inputs": list(map(_input, model.manifest.columns)),
        "outputs": [
            {"name": name, "datatype": datatype_of(array), "shape": [-1, *array.shape[1:]]}
            for name, array in outputs.items()
        ],
    }


def _decode(text: memoryview) -> InferRequest:
    try:
        return msgspec.json.decode(text, type=InferRequest)
    except msgspec.DecodeError:
        if b"NaN" not in (whole := bytes(text)):
            raise
    # A bare NaN is not JSON, but it is how Python clients write a missing number.
    request = msgspec.convert(json.loads(whole, object_hook=lambda members: members), InferRequest)
    (request.id or "").encode()  # unlike msgspec, json lets half a character through
    return request


def _read(
    model: Model, body: bytes, stated: str | None, check_rows: Callable[[int], None]
) -> tuple[InferRequest, Floats]:
    stated = str(len(body)) if stated is None else stated
    if not stated.isdecimal() or len(stated) > 18 or int(stated) > len(body):
        raise InputError("Inference-Header-Content-Length must be a number of bytes within the body.")
    try:
        request = _decode(memoryview(body)[: int(stated)])
    except (msgspec.MsgspecError, RecursionError, ValueError) as error:
        raise InputError(f"The body is not an inference request: {str(error)[:200]}.") from None
    tensors, binary = {}, memoryview(body)[int(stated) :]
    for tensor in request.inputs:
        check_rows(tensor.shape[0] if tensor.shape else 0)
        if tensor.name in tensors:
            raise InputError(f"There are two inputs named {quote(tensor.name)}.")
        tensors[tensor.name], binary = read_tensor(tensor, binary)
    cases = model.snapshot.cases
    if tensors.keys() == {"features"} and cases.names != ["features"]:
        return request, cases.from_array(tensors["features"])
    tensors = cases.checked(tensors)
    rows = len(tensors[cases.names[0]])
    return request, cases.from_columns(
        [_cells(each, tensors[each.name], rows) for each in model.manifest.columns]
    )


def _cells(column: Column, tensor: NDArray[Any], rows: int) -> Cells:
    if isinstance(column, Vector) and tensor.ndim == 2 and len(tensor) == rows:
        return list(tensor)
    if tensor.shape not in ((rows,), (rows, 1)):
        shapes = f"[{rows}, {column.length}]" if isinstance(column, Vector) else f"[{rows}] or [{rows}, 1]"
        raise InputError(f"Input {quote(column.name)} must have the shape {shapes}, like the others.")
    return tensor.ravel()


def _answer(version: Version, request: InferRequest, values: Floats, threads: int) -> Response:
    version = version.pinned()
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
        return Response(header, media_type=JSON)
    body = b"".join([header, *(data for _, data in written)])
    return Response(body, headers={_HEADER_LENGTH: str(len(header))}, media_type="application/octet-stream")
