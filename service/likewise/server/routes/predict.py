"""The routes that answer cases: /predict, /predict/batch and /explain."""

from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from typing import Any

import msgspec
import numpy as np
import orjson

from likewise.errors import InputError, LikewiseError
from likewise.native.arrays import Floats, Ints
from likewise.server.auth import needs_full_key
from likewise.server.http import SMALL_BODY, Call, Refusal, Reply, member, parse_json
from likewise.server.reloader import Live, Version, View
from likewise.tables.options import ReadOptions

NOTICE_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'self'"

_CASE = '{"column": value, ...}'
_COMMA = ord(",")
_PARSED_AT_ONCE = 1 << 19
_CSV_TYPES = (b"text/csv", b"application/csv", b"text/tab-separated-values")
_EXPLAIN_OPTIONS = ("audience", "fixed")


class _Batch(msgspec.Struct, forbid_unknown_fields=True):
    rows: list[msgspec.Raw]


_split_batch = msgspec.json.Decoder(_Batch).decode


async def predict(call: Call, live: Live) -> Reply:
    view = view_allowed(call)
    body = await call.body()
    document = parse_json(body) if len(body) <= SMALL_BODY else await live.batches.run(call, parse_json, body)
    version = live.version
    values = _case(version, document)
    if version.budget.allows(values):
        return Reply(version.answer(values, view))
    return Reply(await live.singles.run(call, version.answer, values, view))


async def predict_batch(call: Call, live: Live) -> Reply:
    view = view_allowed(call)
    body = await call.body()
    version = live.version
    input_rows = None
    is_csv = call.headers.get(b"content-type", b"").lower().startswith(_CSV_TYPES)
    try:
        if is_csv:
            values, input_rows = await live.batches.run(call, _csv_values, call, version, body)
        elif len(body) > SMALL_BODY:
            values = await live.batches.run(call, _json_values, call, version, body)
        else:
            values = _json_values(call, version, body)
    except InputError as error:
        raise Refusal.of(error, "rows") from None
    except LikewiseError as error:
        raise Refusal(422, str(error), "body") from None
    if version.budget.allows(values):
        return Reply(b'{"results":[%b]}' % version.answer(values, view, _COMMA, 1, input_rows)[:-1])
    call.take_slot()
    return Reply(_stream(call, live, version, values, view, input_rows))


async def explain(call: Call, live: Live) -> Reply:
    body = await call.body()
    document = parse_json(body) if len(body) <= SMALL_BODY else await live.batches.run(call, parse_json, body)
    version = live.version
    values = _case(version, document, _EXPLAIN_OPTIONS)
    audience, fixed = _explain_options(document)
    if call.restricted and audience != "person":
        raise needs_full_key("explanations for the analyst")

    def work() -> Reply:
        explainer, features = version.model.explainer, version.snapshot.cases.checked(document["features"])
        answer = explainer.explain(values, audience=audience, fixed=fixed, features=features)
        version.decide(values)
        if b"text/html" not in call.headers.get(b"accept", b""):
            return Reply(orjson.dumps(answer))
        from likewise.explain.notice import notice_html

        page = notice_html(answer, version.model.manifest).encode()
        return Reply(
            page, 200, b"text/html; charset=utf-8", [(b"content-security-policy", NOTICE_POLICY.encode())]
        )

    try:
        return await live.explanations.run(call, work)
    except InputError as error:
        raise Refusal.of(error) from None


def view_allowed(call: Call) -> View:
    neighbors = call.neighbors()
    if call.restricted and neighbors != 0:
        raise needs_full_key("neighbours (ask for /predict?neighbors=0)")
    return View(neighbors, rounded=call.restricted)


def _case(version: Version, document: Any, optional: Sequence[str] = ()) -> Floats:
    try:
        return version.snapshot.cases.one(member(document, "features", _CASE, optional))
    except InputError as error:
        raise Refusal.of(error, "features") from None


def _explain_options(document: dict[str, Any]) -> tuple[Any, list[str]]:
    audience, fixed = document.get("audience", "person"), document.get("fixed", [])
    if audience not in ("person", "analyst"):
        raise Refusal(
            422, "audience must be 'person' or 'analyst'.", "body", "audience", kind="literal_error"
        )
    if not isinstance(fixed, list) or not all(isinstance(name, str) for name in fixed):
        raise Refusal(422, "fixed must be a list of column names.", "body", "fixed", kind="list_type")
    return audience, fixed


def _json_values(call: Call, version: Version, body: bytes) -> Floats:
    """A long body is parsed in slices of rows, because a parser holds the GIL until it is done."""
    rows = None
    if len(body) > _PARSED_AT_ONCE:
        # Far too many rows can be seen without parsing.
        call.check_rows(body.count(b",") // (8 * len(version.snapshot.cases.allowed)))
        with suppress(msgspec.MsgspecError, RecursionError, UnicodeError):  # parsing it whole names the fault
            rows = _split_batch(body).rows
    if not rows:
        return _json_slice(call, version, body, 0)
    call.check_rows(len(rows))
    step = max(1, len(rows) * _PARSED_AT_ONCE // len(body))
    slices = ((b'{"rows":[%b]}' % b",".join(rows[at : at + step]), at) for at in range(0, len(rows), step))
    return np.concatenate([_json_slice(call, version, *each) for each in slices])


def _json_slice(call: Call, version: Version, body: bytes, first: int) -> Floats:
    if (values := version.bodies.batch(body)) is not None:
        call.check_rows(len(values))
        return values
    rows = member(parse_json(body), "rows", f"[{_CASE}, ...]")
    if not isinstance(rows, list):
        raise Refusal(422, "rows must be a list.", "body", "rows", kind="list_type")
    call.check_rows(len(rows))
    return version.snapshot.cases.many(rows, first)


def _csv_values(call: Call, version: Version, body: bytes) -> tuple[Floats, Ints]:
    from likewise.tables.sources import open_source
    from likewise.tables.values import ValueReader

    given: dict[str, Any] = {
        name: text for name, text in call.query().items() if name in ReadOptions.model_fields
    }
    source = open_source(body, ReadOptions.checked(**given), block=_PARSED_AT_ONCE)
    return ValueReader(version.model.manifest.columns, source).read_all(call.check_rows)


async def _stream(
    call: Call, live: Live, version: Version, values: Floats, view: View, input_rows: Ints | None
) -> AsyncIterator[bytes]:
    step = version.slice_rows(view.neighbors)
    yield b'{"results":['
    for start in range(0, len(values), step):
        part = slice(start, start + step)
        text = await live.batches.run(
            call,
            version.answer,
            values[part],
            view,
            _COMMA,
            live.threads,
            None if input_rows is None else input_rows[part],
        )
        yield text if start + step < len(values) else text[:-1] + b"]}"
