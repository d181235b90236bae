"""Names for the array types that pass between layers."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]
Matrix: TypeAlias = Any  # samples x features: a NumPy array, or a SciPy CSR or CSC matrix
Split: TypeAlias = tuple[Ints, Ints]  # training rows, test rows
