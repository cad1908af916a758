from typing import Any

import numpy as np

from ckmeans.arrays import Floats

def can_read(dtype: np.dtype[Any]) -> bool: ...
def converter(dtype: np.dtype[Any]) -> tuple[object, Floats | None]: ...
