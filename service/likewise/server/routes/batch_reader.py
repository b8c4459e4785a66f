"""A batch's JSON or CSV body, read in slices because a parser holds the GIL until it is done."""

from contextlib import suppress
from typing import Any, NamedTuple

import msgspec
import numpy as np
from fastapi import Request
from pydantic import ValidationError

from likewise.errors import InputError, LikewiseError
from likewise.native.arrays import Floats, Ints
from likewise.server.http import NOT_JSON, InvalidRequest, parse_json
from likewise.server.service import Service
from likewise.server.version import Version
from likewise.tables.options import ReadOptions

_SLICE_BYTES = 1 << 19
_CSV_TYPES = ("text/csv", "application/csv", "text/tab-separated-values")


class Batch(NamedTuple):
    values: Floats
    input_rows: Ints | None = None


class _UnparsedRows(msgspec.Struct, forbid_unknown_fields=True):
    rows: list[msgspec.Raw]


class BatchReader:
    def __init__(self, service: Service, version: Version, schema: Any) -> None:
        self._service, self._version, self._schema = service, version, schema
        self._cases, self._check_rows = version.snapshot.cases, service.limits.check_rows

    async def read(self, request: Request) -> Batch:
        try:
            if request.headers.get("content-type", "").lower().startswith(_CSV_TYPES):
                return await self._service.batches.run(
                    request, self._csv, await request.body(), request.query_params
                )
            return Batch(await self._service.parse(request, self._json))
        except ValidationError as error:
            raise InvalidRequest.first_of(error.errors(), "body") from None
        except InputError as error:
            raise InvalidRequest.of(error, "body", "rows") from None
        except LikewiseError as error:
            raise InvalidRequest(str(error), "body") from None

    def _json(self, body: bytes) -> Floats:
        rows = None
        if len(body) > _SLICE_BYTES:
            self._check_rows(body.count(b",") // (8 * len(self._cases.allowed)))  # far too many show at once
            with suppress(*NOT_JSON):  # parsing it whole names the fault
                rows = msgspec.json.decode(body, type=_UnparsedRows).rows
        if not rows:
            return self._json_slice(body, 0)
        self._check_rows(len(rows))
        step = max(1, len(rows) * _SLICE_BYTES // len(body))
        slices = (
            (b'{"rows":[%b]}' % b",".join(rows[at : at + step]), at) for at in range(0, len(rows), step)
        )
        return np.concatenate([self._json_slice(*each) for each in slices])

    def _json_slice(self, body: bytes, first: int) -> Floats:
        if (values := self._version.decoder.batch(body)) is not None:
            self._check_rows(len(values))
            return values
        rows = self._schema.model_validate(parse_json(body)).rows
        self._check_rows(len(rows))
        return self._cases.many(rows, first)

    def _csv(self, body: bytes, query: Any) -> Batch:
        from likewise.tables.sources import open_source
        from likewise.tables.values import ValueReader

        options = ReadOptions.checked(**{name: query.get(name) for name in ReadOptions.model_fields})
        source = open_source(body, options, block=_SLICE_BYTES)
        return Batch(*ValueReader(self._version.model.manifest.columns, source).read_all(self._check_rows))
