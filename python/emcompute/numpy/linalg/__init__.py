"""Linear algebra, with the array API standard's names and NumPy's.

Products and most norms run on the device. Decompositions and solvers copy their operands to the host, run NumPy's
LAPACK there, and give tensors again. The profile shows each such call as a slice named `host LAPACK ...`.
"""

# ruff: noqa: F403

from numpy.linalg import LinAlgError as LinAlgError

from .._products import matmul as matmul
from .._products import tensordot as tensordot
from .._products import vecdot as vecdot
from .._shapes import matrix_transpose as matrix_transpose
from ._lapack import *
from ._matrices import *
from ._norms import *
