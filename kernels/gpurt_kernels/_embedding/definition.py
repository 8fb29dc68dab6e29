"""What embedding means, in numpy."""

import numpy as np
from numpy.typing import DTypeLike

from gpurt import element_type
from gpurt_kernels._accuracy import Array
from gpurt_kernels._weights.host import QuantizedWeights


def rows(table: Array | QuantizedWeights, ids: Array, **_: object) -> Array:
    """Exactly: decoding gives the very float32 that `dequantize` does."""
    values = table.dequantize() if isinstance(table, QuantizedWeights) else table
    result = np.zeros((*ids.shape, table.shape[1]))
    inside = (ids >= 0) & (ids < table.shape[0])
    result[inside] = values[ids[inside]]
    return result


def traffic(
    table: Array | QuantizedWeights, ids: Array, dtype: DTypeLike | None = None, out: Array | None = None
) -> int:
    own = np.float32 if isinstance(table, QuantizedWeights) else table.dtype
    result = element_type(own if dtype is None else dtype).dtype if out is None else out.dtype
    n, k = table.shape
    return int(ids.nbytes + ids.size * (table.nbytes // max(n, 1) + k * result.itemsize))
