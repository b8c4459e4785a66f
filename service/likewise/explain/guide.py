"""What training works out in advance for explanations; stored as the manifest's `guide`."""

from typing import Any

from likewise.core.engine import Engine
from likewise.search.arrays import Floats, Ints


def make_guide(
    engine: Engine,
    answered: tuple[Ints, Floats, Floats] | None,
    *,
    changeable: list[str],
    labels: Any,
) -> tuple[dict[str, Any], list[str]]:
    """The guide and notices for the trainer. `answered` is held-out positions, outcomes and shares."""
    return {"changeable": changeable}, []
