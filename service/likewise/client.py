"""Calling a Likewise service. Importing this loads no numerical library."""

import math
import os
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from functools import partial
from numbers import Real
from typing import Any, Literal, Self, cast
from urllib.parse import quote

import httpx
import orjson

from likewise.errors import InputError, OptionError, ServiceError
from likewise.results import Answer

_LONGEST_WAIT = 30.0
_BATCH_BYTES = 4 * 1024 * 1024
_Where = Mapping[str, Any] | None
_Id = int | str | None


class Client:
    """A connection to a service. `api_key` defaults to LIKEWISE_API_KEY.

    Calls that write send `write_key`, which defaults to LIKEWISE_WRITE_KEY and then to `api_key`.

    A 503 is tried again up to `retries` times, after the wait that the service asks for.
    """

    def __init__(
        self,
        url: str = "http://127.0.0.1:8000",
        *,
        api_key: str | None = None,
        write_key: str | None = None,
        timeout: float = 30.0,
        retries: int = 3,
        batch_size: int = 1000,
    ) -> None:
        if batch_size < 1 or retries < 0:
            raise OptionError("batch_size must be 1 or more, and retries 0 or more.")
        key = (api_key or os.environ.get("LIKEWISE_API_KEY", "")).strip()
        write_key = (write_key or os.environ.get("LIKEWISE_WRITE_KEY", "")).strip()
        headers = {"content-type": "application/json"} | _bearer(key or write_key)
        self._writing = _bearer(write_key)
        self._http = httpx.Client(base_url=url, headers=headers, timeout=timeout)
        self._retries, self._batch_size = retries, batch_size

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def predict(
        self,
        features: Mapping[str, Any],
        *,
        neighbors: int | None = None,
        where: _Where = None,
        k: int | None = None,
        id: _Id = None,
        dry_run: bool = False,
    ) -> Answer:
        """The answer for one case. `where` limits the neighbours, and `k` sets how many vote.

        `id` names the case in the decision log, and `dry_run` keeps it out.
        """
        keys = {"where": where, "k": k, "id": id, "dry_run": dry_run or None}
        body = _body({"features": orjson.Fragment(_encode(features))} | keys)
        return cast(Answer, self._request("POST", "/predict", body, neighbors))

    def predict_batch(
        self,
        rows: Any,
        *,
        neighbors: int | None = None,
        where: _Where = None,
        k: int | None = None,
        dry_run: bool = False,
    ) -> list[Answer]:
        """Answers, in order, for dicts or a pandas or polars frame of any length."""
        answers: list[Answer] = []
        for batch in self._batches(_records(rows)):
            answers += self._answers(
                batch, len(answers), neighbors, {"where": where, "k": k, "dry_run": dry_run or None}
            )
        return answers

    def explain(
        self,
        features: Mapping[str, Any],
        *,
        audience: Literal["person", "analyst"] = "person",
        fixed: Sequence[str] = (),
        where: _Where = None,
        k: int | None = None,
        id: _Id = None,
        dry_run: bool = False,
    ) -> dict[str, Any]:
        columns = [fixed] if isinstance(fixed, str) else list(fixed)
        case = {"features": orjson.Fragment(_encode(features)), "audience": audience, "fixed": columns}
        keys = {"where": where, "k": k, "id": id, "dry_run": dry_run or None}
        return cast(dict[str, Any], self._request("POST", "/explain", _body(case | keys)))

    def model(self) -> dict[str, Any]:
        """The version in service: its columns, classes, settings and scores."""
        return cast(dict[str, Any], self._request("GET", "/model"))

    def add(self, rows: Any) -> list[dict[str, Any]]:
        """Add or correct rows, all or none. Gives each one's `id`, `row` and `revision`.

        `rows` are dicts of `id`, `features`, `label` and `info`, or dicts or a frame with the
        columns of the training table.
        """
        given = list(_records(rows))
        nested = all(hasattr(row, "items") and isinstance(row.get("features"), Mapping) for row in given)
        records = given if nested else list(map(partial(_nested, self.model()), given))
        body = b'{"rows":[%b]}' % b",".join(map(_encode_record, records))
        # After a 503 a write may still have been kept, and a row without an id would be added twice.
        retries = self._retries if all(record.get("id") is not None for record in records) else 0
        return list(
            _content(self._send("POST", "/rows", retries, content=body, headers=self._writing))["rows"]
        )

    def erase(self, ids: Any) -> list[dict[str, Any]]:
        """Erase the row with this id, or those with these ids, one after another."""
        many = isinstance(ids, Iterable) and not isinstance(ids, str)
        paths = [f"/rows/{_escaped(id)}" for id in (ids if many else [ids])]
        return [_content(self._send("DELETE", path, self._retries, headers=self._writing)) for path in paths]

    def decisions(
        self, *, id: _Id = None, review: bool | None = None, outcome: bool | None = None
    ) -> Iterator[dict[str, Any]]:
        """Logged decisions, newest first: on one case, sent to review or not, with an outcome or without."""
        filters: dict[str, Any] = {"id": id, "review": review, "outcome": outcome, "after": ""}
        while filters["after"] is not None:
            query = {name: each for name, each in filters.items() if each is not None}
            page = _content(self._send("GET", "/decisions", self._retries, params=query))
            yield from page["decisions"]
            filters["after"] = page["next"]

    def decision(self, decision: str) -> dict[str, Any]:
        """The record of an answer's `decision`."""
        return cast(dict[str, Any], self._request("GET", f"/decisions/{_escaped(decision)}"))

    def notice(self, decision: str) -> str:
        """A decision's notice as it was issued, in HTML."""
        path = f"/decisions/{_escaped(decision)}"
        response = self._send("GET", path, self._retries, headers={"accept": "text/html"})
        return response.text if response.is_success else str(_content(response))

    def record_outcome(self, decision: str, label: Any, *, learn: bool = False) -> dict[str, Any]:
        """Record, or correct, what happened. `learn` also adds the case as a row."""
        path, body = f"/decisions/{_escaped(decision)}/outcome", _body({"label": label, "learn": learn})
        return dict(_content(self._send("POST", path, self._retries, content=body, headers=self._writing)))

    def erase_decisions(self, id: int | str) -> dict[str, Any]:
        """Erase the decisions on a case, and any rows learnt from them."""
        response = self._send("DELETE", "/decisions", self._retries, params={"id": id}, headers=self._writing)
        return dict(_content(response))

    def monitor(self) -> dict[str, Any]:
        """The real scores, by month, version and audit group."""
        return cast(dict[str, Any], self._request("GET", "/monitor"))

    def _batches(self, rows: Iterable[Mapping[str, Any]]) -> Iterator[list[bytes]]:
        batch: list[bytes] = []
        size = 0
        for row in map(_encode, rows):
            if batch and (len(batch) == self._batch_size or size + len(row) > _BATCH_BYTES):
                yield batch
                batch, size = [], 0
            batch.append(row)
            size += len(row)
        if batch:
            yield batch

    def _answers(
        self, batch: list[bytes], first: int, neighbors: int | None, keys: dict[str, Any]
    ) -> list[Answer]:
        body = _body({"rows": list(map(orjson.Fragment, batch))} | keys)
        try:
            reply = self._request("POST", "/predict/batch", body, neighbors)
        except ServiceError as error:
            if error.status == 413 and (half := len(batch) // 2):  # this service's limits are lower
                earlier = self._answers(batch[:half], first, neighbors, keys)
                return earlier + self._answers(batch[half:], first + half, neighbors, keys)
            match error.location:
                case ("body", "rows", int(row), *rest):  # count from the start of the whole input
                    message = f"Row {first + row + 1}: {str(error).partition(': ')[2]}"
                    raise ServiceError(message, error.status, ("body", "rows", first + row, *rest)) from None
            raise
        return cast(list[Answer], reply["results"])

    def _request(
        self, method: str, path: str, body: bytes | None = None, neighbors: int | None = None
    ) -> Any:
        query = {} if neighbors is None else {"neighbors": neighbors}
        return _content(self._send(method, path, self._retries, content=body, params=query))

    def _send(self, method: str, path: str, retries: int, **request: Any) -> httpx.Response:
        for attempt in range(retries + 1):
            try:
                response = self._http.request(method, path, **request)
            except httpx.HTTPError as error:
                raise ServiceError(
                    f"No answer from {self._http.base_url}: {type(error).__name__}: {error}"
                ) from error
            if response.status_code != 503 or attempt == retries:
                break
            asked = response.headers.get("retry-after", "")
            time.sleep(min(_LONGEST_WAIT, int(asked) if asked.isdigit() else 0.5 * 2**attempt))
        return response


def _escaped(name: object) -> str:
    """Escaped dots keep a name such as ".." from being read as a step in the path."""
    return quote(str(name), safe="").replace(".", "%2E")


def _bearer(key: str) -> dict[str, str]:
    return {"authorization": f"Bearer {key}"} if key else {}


def _body(keys: dict[str, Any]) -> bytes:
    return orjson.dumps({key: each for key, each in keys.items() if each is not None}, default=_plain)


def _content(response: httpx.Response) -> Any:
    try:
        content = orjson.loads(response.content)
    except ValueError:
        content = None
    if response.is_success and content is not None:
        return content
    match content:
        case {"detail": [{"msg": str(message), "loc": location}, *_]}:
            raise ServiceError(message, response.status_code, tuple(location))
        case {"detail": str(message)}:
            raise ServiceError(message, response.status_code)
    raise ServiceError(
        f"Unexpected reply ({response.status_code}): {response.text[:200]}", response.status_code
    )


def _records(rows: Any) -> Iterable[Mapping[str, Any]]:
    if hasattr(rows, "iter_rows"):  # polars
        rows = rows.iter_rows(named=True)
    elif hasattr(rows, "itertuples"):  # pandas
        names = list(map(str, rows.columns))
        return (dict(zip(names, cells, strict=True)) for cells in rows.itertuples(index=False, name=None))
    return [rows] if isinstance(rows, Mapping) else rows


def _nested(model: Mapping[str, Any], row: Any) -> dict[str, Any]:
    """A row of the training table as a record. The service finds the --show columns among the features."""
    if not hasattr(row, "items") or model["target"] not in row:
        raise InputError(f"A row needs `features` and `label`, or the column {model['target']!r}.")
    return {"id": row.get(model["id_column"]), "features": row, "label": row[model["target"]]}


def _encode_record(record: Mapping[str, Any]) -> bytes:
    return _encode({**record, "features": orjson.Fragment(_encode(record["features"]))})


def _encode(case: Any) -> bytes:
    if not hasattr(case, "items"):
        raise InputError(f"A case is a dict of column names and values, not a {type(case).__name__}.")
    cells = dict(case)
    text = orjson.dumps(cells, default=_plain, option=orjson.OPT_NON_STR_KEYS)
    if b"null" in text:  # right for NaN, but infinity would pass for a missing value too
        for name, cell in cells.items():
            if isinstance(cell, Real | Decimal) and math.isinf(cell):
                raise InputError(f"{name!r} must be a finite number.", name)
    return text


def _plain(cell: Any) -> Any:
    """Cells of numpy and pandas, without importing either."""
    if type(cell).__name__ in ("NAType", "NaTType"):
        return None
    if type(cell).__name__ == "datetime64":
        return str(cell)
    as_python = getattr(cell, "tolist", None) or getattr(cell, "to_list", None)
    return as_python() if as_python else str(cell)
