"""Names for the array types that pass between packages."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Bytes = NDArray[np.uint8]

Metric = Literal["euclidean", "manhattan", "chebyshev", "hamming"]
