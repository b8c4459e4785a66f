"""The routes that only the web page calls: the rows behind its plot, and a dropped file's answers."""

import numpy as np
import orjson
from fastapi import APIRouter, HTTPException, Request, Response

from likewise.errors import quote
from likewise.native.arrays import Floats
from likewise.predict.manifest import Manifest
from likewise.server.http import JSON, open_csv, reading_rows
from likewise.server.service import Service
from likewise.server.version import Version

_PLOTTED_ROWS = 600
_PLOTTED_KINDS = ("number", "date", "category")
_FEW_VALUES = 12


def add_routes(router: APIRouter, service: Service, version: Version) -> None:
    @router.get("/plot", include_in_schema=False)
    def plot(x: str | None = None, y: str | None = None) -> Response:
        """Two columns of a sample of the rows, as in `values`."""
        snapshot = version.snapshot
        rows = snapshot.rows.sample(_PLOTTED_ROWS)
        sample = snapshot.values[rows]
        axes = _axes(snapshot.manifest, sample)
        usual = [*axes, *axes, "", ""]
        x, y = x or usual[0], y or usual[1]
        for name in (x, y):
            if name not in axes:
                raise HTTPException(422, f"{quote(name)} is not a column of this model that can be plotted.")
        across, up = (sample[:, axes[name]].tolist() for name in (x, y))
        points = list(zip(across, up, snapshot.targets[rows].tolist(), strict=True))
        return Response(orjson.dumps({"x": x, "y": y, "points": points}), media_type=JSON)

    @router.post("/score", include_in_schema=False)
    async def score(request: Request) -> Response:
        """A CSV body with its answers, as `likewise predict` would write them. It is a dry run."""

        def scored(body: bytes) -> bytes:
            from likewise.scoring import scored_csv

            return scored_csv(version.model, open_csv(request, body), service.limits.check_rows)

        body = await request.body()
        service.limits.take_slot(request.scope)
        with reading_rows():
            return Response(await service.batches.run(request, scored, body), media_type="text/csv")


def _axes(manifest: Manifest, sample: Floats) -> dict[str, int]:
    """The columns that can be plotted, best first: those that spread the rows out, and sway the vote."""
    review = manifest.review  # format 1 has none
    influential = review.columns if review else manifest.statistics.get("influential_columns", [])
    mapped = {at for place in manifest.places for at in (place.latitude, place.longitude)}

    def faults(at: int) -> tuple[bool, ...]:
        values = len(np.unique(sample[~np.isnan(sample[:, at]), at]))
        unordered = not manifest.columns[at].ordered
        return values <= 2, unordered, at in mapped, values <= _FEW_VALUES, at not in influential

    plotted = [at for at, column in enumerate(manifest.columns) if column.kind in _PLOTTED_KINDS]
    return {manifest.columns[at].name: at for at in sorted(plotted, key=faults)}
