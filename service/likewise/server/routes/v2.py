"""The REST routes of the Open Inference Protocol (V2)."""

import json
from collections.abc import Callable
from functools import partial
from importlib.metadata import version as package_version
from typing import Any

import msgspec
import numpy as np
import orjson
from fastapi import APIRouter, HTTPException, Request, Response
from numpy.typing import NDArray

from likewise.answering import Answerer, Cases
from likewise.columns.base import Column
from likewise.columns.cases import Cells
from likewise.columns.vector import Vector
from likewise.errors import InputError, quote
from likewise.model import Model
from likewise.predict.case_ids import checked_id, ids_in
from likewise.predict.outputs import output_arrays
from likewise.predict.snapshot import Decisions, Snapshot
from likewise.server.draft import Draft
from likewise.server.http import JSON, SMALL_BODY, refuse_in_query
from likewise.server.routes.v2_tensors import InferRequest, Parameters, datatype_of, read_tensor, write_tensor
from likewise.server.service import Service
from likewise.server.version import Version, View
from likewise.server.work_queue import Run, on_loop

_HEADER_LENGTH = "inference-header-content-length"


def add_routes(router: APIRouter, service: Service, version: Version) -> None:
    model = version.model
    output_names = list(_outputs(model.snapshot, model.snapshot.decide(model.snapshot.values[:0])))
    add = partial(router.add_api_route, include_in_schema=False, response_model=None)

    def check_name(request: Request) -> None:
        given = request.path_params
        if given["name"] != model.name or given.get("version", model.version) != model.version:
            raise HTTPException(
                404, f"This service has the model {quote(model.name)}, version {model.version}, only."
            )

    async def infer(request: Request) -> Response:
        check_name(request)
        refuse_in_query(request)
        body, stated = await request.body(), request.headers.get(_HEADER_LENGTH)
        read = partial(_read, version, body, stated, service.limits.check_rows)
        on_thread = partial(service.batches.run, request)
        try:
            asked, cases = read() if len(body) <= SMALL_BODY else await on_thread(read)
            if len(body) <= SMALL_BODY and version.budget.allows(cases.values):
                return await answer(on_loop, asked, cases, threads=1)
            service.limits.take_slot(request.scope)
            return await answer(on_thread, asked, cases, service.threads)
        except InputError as error:
            raise HTTPException(400, str(error)) from None

    async def answer(run: Run, asked: InferRequest, cases: Cases, threads: int) -> Response:
        view = View(0, dry_run=(asked.parameters or Parameters()).dry_run, threads=threads)
        recorder = None if view.dry_run else service.recorder
        known = [*output_names, *["decision"] * bool(recorder)]
        for name in {each.name for each in asked.outputs or []}.difference(known):
            raise InputError(f"There is no output {quote(name)}. The outputs are {', '.join(known)}.")
        if not recorder:
            return await run(lambda: _response(asked, *version.decide(cases, view)[0], None))
        ids = ids_in(cases.given, version.id_column, len(cases.values))
        if ids == [None]:  # the request's own id names a lone case
            ids = [checked_id(asked.id)]
        runs = await run(version.decide, cases, view)
        draft = await run(lambda: Draft(runs, view, ids, version.requests(cases, view, ids)))
        return await run(_response, asked, *runs[0], await recorder.store(draft.entries))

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
        return _metadata(model, logged=bool(service.recorder))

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


def _outputs(snapshot: Snapshot, decisions: Decisions) -> dict[str, NDArray[Any]]:
    return {field.tensor: array for field, array in output_arrays(snapshot, decisions) if field.tensor}


def _input(column: Column) -> dict[str, Any]:
    if isinstance(column, Vector):
        return {"name": column.name, "datatype": "FP64", "shape": [-1, column.length]}
    return {"name": column.name, "datatype": "FP64" if column.numeric else "BYTES", "shape": [-1]}


def _metadata(model: Model, *, logged: bool) -> dict[str, Any]:
    outputs = _outputs(model.snapshot, model.snapshot.decide(model.snapshot.values[:0]))
    outputs |= {"decision": np.empty(0, object)} if logged else {}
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
    version: Version, body: bytes, stated: str | None, check_rows: Callable[[int], None]
) -> tuple[InferRequest, Cases]:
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
    cases = version.snapshot.cases
    if tensors.keys() == {"features"} and cases.names != ["features"]:
        values, cells = cases.from_array(tensors["features"]), dict[str, Cells]()
        cells.update(zip(cases.names, tensors["features"].T, strict=True))
    else:
        tensors = cases.checked(tensors)
        rows = len(tensors[cases.names[0]])
        vectors = {each.name: each.length for each in cases.columns if isinstance(each, Vector)}
        names = dict.fromkeys([*cases.names, *filter(tensors.__contains__, version.kept)])
        cells = {name: _cells(name, vectors.get(name), tensors[name], rows) for name in names}
        values = cases.from_columns([cells[name] for name in cases.names])
    kept = {name: _plain(cells[name]) for name in version.kept if name in cells}
    given = [dict(zip(kept, row, strict=True)) for row in zip(*kept.values(), strict=True)]
    return request, Cases(values, given=given)


def _plain(cells: Cells) -> list[Any]:
    return list(np.asarray(cells).tolist())


def _cells(name: str, vector_length: int | None, tensor: NDArray[Any], rows: int) -> Cells:
    if vector_length and tensor.ndim == 2 and len(tensor) == rows:
        return list(tensor)
    if tensor.shape not in ((rows,), (rows, 1)):
        shapes = f"[{rows}, {vector_length}]" if vector_length else f"[{rows}] or [{rows}, 1]"
        raise InputError(f"Input {quote(name)} must have the shape {shapes}, like the others.")
    return tensor.ravel()


def _response(
    request: InferRequest, answerer: Answerer, decisions: Decisions, names: list[str] | None
) -> Response:
    """`names` are those of the logged decisions, which are sent whichever outputs were asked for."""
    outputs, manifest = _outputs(answerer.snapshot, decisions), answerer.snapshot.manifest
    all_binary = bool(request.parameters and request.parameters.binary_data_output)
    wanted = {each.name: (each.parameters or Parameters()).binary_data for each in request.outputs or []}
    wanted = wanted or dict.fromkeys(outputs)
    if names is not None:
        outputs["decision"] = np.array(names, object)
        wanted.setdefault("decision")
    written = [
        write_tensor(name, outputs[name], binary=all_binary if binary is None else binary)
        for name, binary in wanted.items()
    ]
    content = {
        "model_name": manifest.name,
        "model_version": manifest.version,
        "outputs": [each for each, _ in written],
    }
    if request.id is not None:
        content["id"] = request.id
    header = orjson.dumps(content, option=orjson.OPT_SERIALIZE_NUMPY)
    if all("data" in tensor for tensor, _ in written):
        return Response(header, media_type=JSON)
    body = b"".join([header, *(data for _, data in written)])
    return Response(body, headers={_HEADER_LENGTH: str(len(header))}, media_type="application/octet-stream")
