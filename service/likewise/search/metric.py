"""The distances that the search knows."""

from typing import Literal

Metric = Literal["euclidean", "manhattan", "chebyshev", "hamming"]
