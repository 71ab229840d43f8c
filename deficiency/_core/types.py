"""Type aliases shared by the package."""

from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Side: TypeAlias = Literal["input", "output"]
Solver: TypeAlias = Literal["auto", "cvxpy"]
Method: TypeAlias = Literal["db", "ib", "dib"]

# An array, or a DataFrame or Series when the inputs had labels.
Labelled: TypeAlias = Any
# A pandas Index, or None for an axis without labels.
Labels: TypeAlias = Any
