from typing import Any

import numpy as np

def converter(dtype: np.dtype[Any]) -> object: ...
