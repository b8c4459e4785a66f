"""A batch's JSON or CSV body, read in slices."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import msgspec
import numpy as np
from fastapi import Request
from msgspec.structs import astuple

from likewise.answering import Cases
from likewise.errors import InputError
from likewise.predict.selection import Selection, read_where
from likewise.server.http import (
    NOT_JSON,
    SLICE_BYTES,
    InvalidRequest,
    is_csv,
    open_csv,
    parse_json,
    reading_rows,
    refuse_in_query,
)
from likewise.server.service import Service
from likewise.server.version import Version

_Select = Callable[[Any, Any], Selection | None]  # from `where` and `k`


class Batch(NamedTuple):
    cases: Cases
    selection: Selection | None = None
    dry_run: bool = False


class _UnparsedRows(msgspec.Struct, forbid_unknown_fields=True):
    rows: list[msgspec.Raw]
    dry_run: bool = False


class BatchReader:
    def __init__(self, service: Service, version: Version, schema: Any) -> None:
        self._service, self._version, self._schema = service, version, schema
        self._cases, self._check_rows = version.snapshot.cases, service.limits.check_rows

    async def read(self, request: Request, select: _Select) -> Batch:
        with reading_rows():
            if is_csv(request):
                return await self._service.batches.run(
                    request, self._csv, await request.body(), request, select
                )
            refuse_in_query(request, ("k", "where"))
            return await self._service.parse(request, partial(self._json, select=select))

    def _json(self, body: bytes, select: _Select) -> Batch:
        rows, dry_run = None, False
        if len(body) > SLICE_BYTES:
            self._check_rows(body.count(b",") // (8 * len(self._cases.allowed)))  # far too many show at once
            with suppress(*NOT_JSON):  # parsing it whole names the fault
                rows, dry_run = astuple(msgspec.json.decode(body, type=_UnparsedRows))
        if not rows:
            return self._json_slice(body, 0, select)
        self._check_rows(len(rows))
        step = max(1, len(rows) * SLICE_BYTES // len(body))
        slices = (
            (b'{"rows":[%b]}' % b",".join(rows[at : at + step]), at) for at in range(0, len(rows), step)
        )
        parts = [self._json_slice(*each, select).cases for each in slices]
        given = [case for part in parts for case in part.given]
        return Batch(Cases(np.concatenate([part.values for part in parts]), given=given), dry_run=dry_run)

    def _json_slice(self, body: bytes, first: int, select: _Select) -> Batch:
        if (cases := self._version.decoder.batch(body)) is not None:
            self._check_rows(len(cases.values))
            return Batch(cases)
        batch = self._schema.model_validate(parse_json(body))
        self._check_rows(len(batch.rows))
        selection = select(batch.where, batch.k)
        values = self._cases.many(batch.rows, first)
        wanted = self._version.kept or (selection and selection.follows)
        given = list(map(self._cases.checked, batch.rows)) if wanted else ()
        return Batch(Cases(values, given=given), selection, batch.dry_run)

    def _csv(self, body: bytes, request: Request, select: _Select) -> Batch:
        from likewise.server.routes.csv_cases import read_cases

        source, query = open_csv(request, body), request.query_params
        where, k = query.get("where"), query.get("k")
        try:
            selection = select(
                where and read_where(where), int(k) if k and k.isdecimal() and len(k) < 9 else k
            )
        except InputError as error:
            raise InvalidRequest.of(error, "query") from None
        follows = selection.follows if selection else ()
        return Batch(read_cases(source, self._version, follows, self._check_rows), selection)
