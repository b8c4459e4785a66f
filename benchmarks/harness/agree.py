"""Holding a peer's answers to Likewise's before anything is timed."""

from typing import Any

import numpy as np

Answer = dict[str, Any]
_TOLERANCE = 1e-5  # scikit-learn's brute force is not exact


def check_agreement(who: str, ours: list[Answer], theirs: list[Answer]) -> None:
    """Distances must always agree. So must all else, unless rows tie for the last place."""
    compared = 0
    for number, (our, their) in enumerate(zip(ours, theirs, strict=True)):
        distances = [[each["distance"] for each in answer["neighbors"]] for answer in (our, their)]
        our_rows, their_rows = ({each["row"]: each for each in one["neighbors"]} for one in (our, their))
        if our_rows.keys() == their_rows.keys():
            compared += 1
            shares = sorted(our["votes"].values())
            agreed = _same(our["votes"], their["votes"]) and _same(our_rows, their_rows)
            agreed &= our["prediction"] == their["prediction"] or _same(*shares[-2:])
        else:
            swapped = [(our_rows | their_rows)[row] for row in our_rows.keys() ^ their_rows.keys()]
            agreed = all(_same(each["distance"], distances[0][-1]) for each in swapped)
        if not (agreed and _same(*distances)):
            raise SystemExit(f"{who} disagrees on row {number}:\n{their}\nLikewise:\n{our}")
    if not compared:
        raise SystemExit(f"{who} could not be compared: every row has a tie for the last place.")


def from_tensors(reply: Answer) -> list[Answer]:
    """The answers in an Open Inference Protocol reply."""
    outputs = {each["name"]: np.reshape(each["data"], each["shape"]).tolist() for each in reply["outputs"]}
    columns = (outputs[name] for name in ("prediction", "votes", "neighbor_rows", "neighbor_distances"))
    return [
        {
            "prediction": prediction,
            "votes": dict(enumerate(shares)),
            "neighbors": [{"row": row, "distance": far} for row, far in zip(rows, distances, strict=True)],
        }
        for prediction, shares, rows, distances in zip(*columns, strict=True)
    ]


def _same(ours: Any, theirs: Any) -> bool:
    if isinstance(ours, dict):
        return ours.keys() == theirs.keys() and all(_same(ours[key], theirs[key]) for key in ours)
    if isinstance(ours, list):
        return len(ours) == len(theirs) and all(map(_same, ours, theirs))
    if isinstance(ours, float):
        return bool(abs(ours - theirs) <= _TOLERANCE)
    return bool(ours == theirs)
