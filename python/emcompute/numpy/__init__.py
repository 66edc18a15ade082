"""NumPy's functions, and those of the Python array API standard, for tensors on any GPU.

Import it in NumPy's place: `import emcompute.numpy as xp`. Steps are fused into few kernels, which run when their
results are needed. Only `np.asarray(tensor)`, `float(tensor)` and their like move data to the host.
"""

# ruff: noqa: F403

from . import _methods
from . import fft as fft
from . import lib as lib
from . import linalg as linalg
from . import random as random
from ._calculus import *
from ._comparing import *
from ._conversion import *
from ._convolution import *
from ._counting import *
from ._covariance import *
from ._creation import *
from ._elementwise import *
from ._grids import *
from ._indexing import *
from ._info import *
from ._joining import *
from ._mathematics import *
from ._products import *
from ._quantiles import *
from ._reductions import *
from ._scans import *
from ._sets import *
from ._shapes import *
from ._sorting import *
from ._splitting import *
from ._statistics import *
from ._types import *

_methods.add_to_tensor()
