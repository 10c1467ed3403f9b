"""CuPy 14 on a fake GPU machine: the real wheel's Python layers over a core made of NumPy.

The FFTs, linear algebra, filters and correlations are the wheel's own code (see `_wheel`), down to
its calls of cuFFT, cuBLAS and cuSOLVER. Call ``support.fakes.use_fake_cupy(monkeypatch, "rocm")``,
which reaches child processes too. The core has only names that the real one has, and runs
array-api-compat. As in CuPy, an array never turns into NumPy's unless ``get`` or ``asnumpy`` is
called, functions refuse NumPy's arrays, and reductions give 0-d arrays.

``FAKE_CUPY`` selects the machine:

    cuda (default)  an H100 with CUDA 13.0         rocm        an MI300X with HIP 7.1
    t4              a T4, which has no TF32        mi100       an MI100, which has none either
    no-driver       CUDA's wheel and no driver     old-driver  a driver for CUDA 11.4
    no-nvrtc        a GPU, but no kernel compiles  no-rocm     ROCm's wheel; the import fails
    wrong-sums      every sum is off by one        segfault, hang   on first touching the GPU

``FAKE_CUPY_GPUS`` is the number of GPUs (2), of which the ``*_VISIBLE_DEVICES`` variables hide
some. ``FAKE_CUPY_LOG`` names a file that gets a line ``PID import`` or ``PID init`` when a process
imports the package or first touches a GPU.

Faults are switched from inside a test, through ``cupy.fake``:

    cupy.fake.poison()           an illegal address: this returns, and every later call raises
    cupy.fake.fail_at_sync()     an error that the next synchronisation raises, once
    cupy.fake.reset()            a healthy machine again, read anew from the environment
    cupy.fake.synchronizations   how many there have been
    cupy.fake.releases           how often the memory pool has been emptied
"""

import os
from importlib import import_module

import numpy

from ._machine import fake

fake.log("import")
if os.environ.get("FAKE_CUPY") == "no-rocm":
    cause = ImportError("libamdhip64.so.7: cannot open shared object file")
    raise ImportError(f"\n{'=' * 64}\nFailed to import CuPy.\n\n{cause}\n{'=' * 64}") from cause

from . import _core, _util, _wheel, cuda  # noqa: E402, F401
from ._array import array, asarray, asnumpy, matmul, ndarray, on_device  # noqa: E402, F401

__version__ = "14.2.0"

_SHARED_WITH_NUMPY = """
    bool bool_ int8 int16 int32 int64 intp uintp uint8 uint16 uint32 uint64 float16 float32 float64
    complex64 complex128 generic number integer signedinteger unsignedinteger inexact floating
    complexfloating dtype finfo iinfo isdtype issubdtype broadcast_shapes
    isscalar single double e pi inf nan newaxis
"""
_FUNCTIONS = """
    abs absolute add all allclose amax amin angle any arange arccos arccosh arcsin arcsinh arctan
    arctan2 arctanh argmax argmin argsort array_equal ascontiguousarray asfortranarray
    atleast_1d atleast_2d bitwise_and bitwise_or bitwise_xor broadcast_arrays broadcast_to ceil clip
    concatenate conj conjugate convolve copy copysign cos cosh count_nonzero cumprod cumsum diag
    diagonal diff divide dot einsum empty empty_like equal exp exp2 expand_dims expm1 eye flip floor
    floor_divide full full_like greater greater_equal hypot identity imag invert isclose isfinite
    isin isinf isnan left_shift less less_equal linspace log log10 log1p log2 logaddexp logical_and
    logical_not logical_or logical_xor max maximum mean meshgrid min minimum moveaxis multiply
    negative nextafter nonzero not_equal ones ones_like outer pad positive power prod ravel real
    reciprocal remainder repeat reshape result_type right_shift roll round searchsorted sign signbit
    sin sinh sort split sqrt square squeeze stack std subtract sum swapaxes take take_along_axis tan
    tanh tensordot tile trace transpose tril triu trunc unique var where zeros zeros_like
"""
globals().update({name: getattr(numpy, name) for name in _SHARED_WITH_NUMPY.split()})
globals().update({name: on_device(getattr(numpy, name)) for name in _FUNCTIONS.split()})

_wheel.install(cuda)
AxisError = numpy.exceptions.AxisError


def _of_dtypes(function):
    return lambda *xs, **options: function(
        *(x.dtype if isinstance(x, ndarray) else x for x in xs), **options
    )


can_cast, promote_types = _of_dtypes(numpy.can_cast), _of_dtypes(numpy.promote_types)


@on_device
def shares_memory(a, b, max_work=None):
    return numpy.may_share_memory(a, b)


class _MemoryPool:
    def free_all_blocks(self):
        fake.touch()
        fake.releases += 1


def get_default_memory_pool():
    return _MemoryPool()


def fuse(function=None, **options):
    return function or fuse


def __getattr__(name):
    if name in ("fft", "linalg"):
        return import_module(f"cupy.{name}")
    if name.endswith(("Kernel", "Module")) or name == "memoize":
        return _wheel.mocked(name)
    raise AttributeError(f"module 'cupy' has no attribute {name!r}")
