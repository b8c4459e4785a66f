"""The routes that show, add, correct and erase rows."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Annotated, Any
from urllib.parse import unquote_to_bytes

import orjson
from fastapi import APIRouter, Depends, HTTPException, Path, Request, Response
from starlette.convertors import PathConvertor, register_url_convertor

from likewise.errors import DatabaseUnavailable, InputError, ModelError, RowNotFound, quote
from likewise.server.http import (
    JSON,
    InvalidRequest,
    allow_in_query,
    is_csv,
    open_csv,
    parse_json,
    reading_rows,
)
from likewise.server.live_rows import Change
from likewise.server.routes.row_schemas import Receipt, Receipts, RowSchemas
from likewise.server.routes.schemas import Error, errors
from likewise.server.service import Service
from likewise.server.version import Version
from likewise.tables.options import ReadOptions


class _AnyText(PathConvertor):
    regex = "(?s:.*)"  # an id may hold slashes and line breaks, and its row must still be erasable


async def _checked_id(
    request: Request,
    id: Annotated[str, Path(description="The row's value in the --id column; without one, its row number.")],
) -> str:
    """The server replaces bytes that are not UTF-8, which would make two ids one."""
    try:
        unquote_to_bytes(request.scope.get("raw_path") or b"").decode()
    except UnicodeDecodeError:
        raise InvalidRequest("Percent-encode the id as UTF-8.", "path", "id") from None
    return id


register_url_convertor("any_text", _AnyText())
_ONE = "/rows/{id:any_text}"
_Id = Annotated[str, Depends(_checked_id)]
_NOT_FOUND = {404: {"description": "No row has this id.", "model": Error}}
_UNAVAILABLE = {
    503: {"description": "The database is away or full, or writes are queued up.", "model": Error}
}


def add_routes(router: APIRouter, service: Service, version: Version) -> None:
    schemas = RowSchemas(version.snapshot.manifest, service.settings.max_rows)
    route = partial(
        router.api_route,
        responses=errors() | _NOT_FOUND | _UNAVAILABLE,
        generate_unique_id_function=lambda route: route.name,
    )

    async def write(request: Request, change: Change) -> list[Any]:
        await request.body()
        allow_in_query(request, ReadOptions.model_fields.keys() if is_csv(request) else ())
        try:
            return await service.writes.run(request, service.reloader.rows.write, change)
        except RowNotFound as error:
            raise HTTPException(404, str(error)) from None
        except (DatabaseUnavailable, ModelError) as error:
            raise HTTPException(503, str(error), {"retry-after": "1"}) from None

    @route(_ONE, methods=["GET"], response_model=schemas.stored, summary="Show a row")
    def show_row(id: _Id) -> Response:
        snapshot = version.snapshot
        if (position := snapshot.rows.find(id)) is None:
            raise HTTPException(404, f"There is no row with the id {quote(id)}.")
        (row,) = snapshot.rows.get([position])
        shown = {name: getattr(row, name) for name in ("row", "id", "features", "label", "info")}
        return Response(orjson.dumps(shown | {"revision": snapshot.revision}), media_type=JSON)

    @route(_ONE, methods=["PUT"], response_model=Receipt, summary="Add or correct a row")
    async def put_row(request: Request, id: _Id, body: schemas.one) -> Any:  # type: ignore[name-defined]
        record = await request.json()
        if record.get("id") is not None and str(record["id"]) != id:
            raise InvalidRequest("The body's id differs from the one in the URL.", "body", "id")
        with _lone_row():
            return (await write(request, lambda log, snapshot: log.put(snapshot, [record | {"id": id}])))[0]

    @route(_ONE, methods=["DELETE"], response_model=Receipt, summary="Erase a row")
    async def erase_row(request: Request, id: _Id) -> Any:
        try:
            return (await write(request, lambda log, snapshot: log.erase(snapshot, [id])))[0]
        except InputError as error:
            raise InvalidRequest(str(error), "path", "id") from None

    bodies = {"requestBody": {"required": True, "content": schemas.many_content}}

    # Like a batch of cases, the body is read here and on a thread, not by FastAPI.
    @route(
        "/rows",
        methods=["POST"],
        response_model=Receipts,
        summary="Add or correct rows",
        openapi_extra=bodies,
    )
    async def put_rows(request: Request) -> Response:
        read = partial(from_csv, request) if is_csv(request) else from_json
        with reading_rows():
            records = await service.batches.run(request, read, await request.body())
            receipts = await write(request, lambda log, snapshot: log.put(snapshot, records))
        revision = receipts[-1]["revision"] if receipts else version.snapshot.revision
        return Response(orjson.dumps({"rows": receipts, "revision": revision}), media_type=JSON)

    def from_json(body: bytes) -> list[Any]:
        service.limits.check_rows(body.count(b'"features"') // 2)  # far too many show before they are parsed
        records: list[Any] = schemas.many.model_validate(parse_json(body)).rows
        service.limits.check_rows(len(records))
        return records

    def from_csv(request: Request, body: bytes) -> list[Any]:
        from likewise.storage.table_records import records_from_table

        return records_from_table(version.snapshot, open_csv(request, body), service.limits.check_rows)


@contextmanager
def _lone_row() -> Iterator[None]:
    """A lone row needs no number in its 422."""
    try:
        yield
    except InputError as error:
        location = error.location[1:] if error.location[:1] == (0,) else error.location
        raise InvalidRequest(str(error).removeprefix("Row 1: "), "body", *location, kind=error.kind) from None
