"""Finding pairs of columns that are a latitude and a longitude."""

import re
from collections.abc import Sequence

import numpy as np

from likewise.columns.base import Column
from likewise.columns.place import Place
from likewise.errors import OptionError, quote
from likewise.native.arrays import Floats
from likewise.tables.header import column_named
from likewise.tables.identifiers import words_of

_LATITUDE = re.compile(r"lat|latitude|latitud|latitudine|breitengrad")
_LONGITUDE = re.compile(r"lon|lng|long|longitude|longitud|longitudine|l(ae|ä)ngengrad")


def find_places(
    columns: Sequence[Column], values: Floats, given: Sequence[str], *, everywhere: bool
) -> list[Place]:
    """The places that --location names, and those whose columns are named as such.

    Unless `everywhere`, only those are sought that two plain numbers would tear apart at the date line.
    """
    names = [column.name for column in columns]
    pairs = [_named_pair(text, columns) for text in given]
    for at, name in enumerate(names):
        for other in range(len(names)) if (stem := _stem(name, _LATITUDE)) is not None else ():
            taken = {position for pair in pairs for position in pair} & {at, other}
            fits = not taken and _stem(names[other], _LONGITUDE) == stem and _on_earth(columns, at, other)
            if fits and (everywhere or _crosses_date_line(values[:, other])):
                pairs.append((at, other))
    places = []
    for latitude, longitude in pairs:
        name = "_".join([*(_stem(names[latitude], _LATITUDE) or []), "location"])
        while name in names:
            name += "_"
        names.append(name)
        places.append(Place(name=name, latitude=latitude, longitude=longitude))
    return places


def _named_pair(text: str, columns: Sequence[Column]) -> tuple[int, int]:
    names = [column.name for column in columns]
    if text.count(",") != 1:
        raise OptionError(f"--location takes two columns, as LATITUDE,LONGITUDE, not {quote(text)}.")
    latitude, longitude = (names.index(column_named(name, names, "--location")) for name in text.split(","))
    if latitude == longitude or not _on_earth(columns, latitude, longitude):
        raise OptionError(
            f"--location needs degrees: {quote(names[latitude])} as a latitude from -90 to 90, "
            f"then {quote(names[longitude])} as a longitude from -180 to 360."
        )
    return latitude, longitude


def _stem(name: str, pattern: re.Pattern[str]) -> list[str] | None:
    """The other words of a name that has a word of this pattern, such as `pickup` in `pickup_lat`."""
    words = words_of(name)
    others = [word for word in words if not pattern.fullmatch(word)]
    return others if len(others) < len(words) else None


def _on_earth(columns: Sequence[Column], latitude: int, longitude: int) -> bool:
    return all(
        column.numeric and low <= (column.low or 0) <= (column.high or 0) <= high
        for column, low, high in ((columns[latitude], -90, 90), (columns[longitude], -180, 360))
    )


def _crosses_date_line(longitudes: Floats) -> bool:
    return bool(np.nanmax(longitudes) - np.nanmin(longitudes) > 340)
