"""Arrays that stay on their device."""

import functools
import operator
import os
from types import SimpleNamespace

import numpy

from ._core import _routines_linalg
from ._machine import fake
from .cuda import Device


def _to_host(value):
    if isinstance(value, ndarray):
        if value.device.id != fake.current:
            raise ValueError(
                f"The device where the array resides ({value.device.id}) is different from the "
                f"current device ({fake.current})."
            )
        return value._host
    if isinstance(value, numpy.ndarray):
        raise TypeError(f"Unsupported type {type(value)}")
    if type(value) in (list, tuple):
        return type(value)(map(_to_host, value))
    return value


def _to_device(value):
    if isinstance(value, numpy.ndarray | numpy.generic):
        result = object.__new__(ndarray)
        result._host, result.device = numpy.asarray(value), Device()
        return result
    if isinstance(value, list | tuple):
        return tuple(map(_to_device, value))
    return value


def on_device(function):
    """`function` of NumPy's arrays, as a function of ours."""

    @functools.wraps(function)
    def call(*args, **kwargs):
        if "device" in kwargs:
            raise TypeError(f"{function.__name__}() got an unexpected keyword argument 'device'")
        fake.launch()
        # A GPU raises no floating-point warnings.
        with numpy.errstate(all="ignore"):
            result = function(*_to_host(args), **{k: _to_host(v) for k, v in kwargs.items()})
        if fake.kind == "wrong-sums" and function in (numpy.add, operator.add):
            result = result + 1
        return kwargs["out"] if kwargs.get("out") is not None else _to_device(result)

    return call


def array(obj, dtype=None, copy=True, order="K"):
    fake.touch()
    if isinstance(obj, ndarray):
        in_order = order == "K" or obj.flags[order]
        same_dtype = dtype is None or dtype == obj.dtype
        if not copy and obj.device.id == fake.current and same_dtype and in_order:
            return obj
        obj = obj._host
    elif isinstance(obj, list | tuple):
        obj = [item._host if isinstance(item, ndarray) else item for item in obj]
    return _to_device(numpy.array(obj, dtype=dtype, order=order))


def asarray(a, dtype=None, order=None):
    return array(a, dtype, copy=False, order=order or "K")


def asnumpy(a):
    return a.get() if isinstance(a, ndarray) else numpy.asarray(a)


@on_device
def matmul(a, b):
    """Compiled code in the wheel; this follows ``cupy/_core/_routines_linalg.pyx``."""
    dtype = numpy.result_type(a, b)
    if dtype.name == "bfloat16" and a.size and b.size:
        if max(a.ndim, b.ndim) > 2:
            raise TypeError("the kernel for integers takes no bfloat16")
        if fake.is_hip and a.size * b.size > a.shape[-1] ** 2:
            # cupy_hipblas.h throws a C++ exception that nothing catches.
            os.abort()
    is_batched = max(a.ndim, b.ndim) > 2
    if dtype.itemsize == 2:
        a, b = a.astype("float32"), b.astype("float32")
        # A batch is multiplied in float32. 16 is cuBLAS's flag that forbids 16-bit reductions.
        if is_batched or fake.is_hip or fake.math_mode & 16:
            return numpy.matmul(a, b).astype(dtype)
        return split_product(a, b, dtype)
    # Only a single product reads the compute type. 3 is cuBLAS's own mode for TF32.
    tf32 = _routines_linalg.get_compute_type("float32") == _routines_linalg.COMPUTE_TYPE_TF32
    tf32 = (tf32 and not is_batched) or fake.math_mode & 15 == 3
    if tf32 and not fake.is_hip and dtype in ("float32", "complex64"):
        a, b = _as_tf32(a.astype(dtype, order="C")), _as_tf32(b.astype(dtype, order="C"))
    return numpy.matmul(a, b)


def split_product(a, b, dtype):
    """As cuBLAS may: a long sum is split, and its parts are rounded and added up in `dtype`."""
    parts = numpy.array_split(numpy.arange(len(b)), min(8, len(b) // 64 + 1))
    return functools.reduce(numpy.add, (numpy.matmul(a[..., k], b[k]).astype(dtype) for k in parts))


def _as_tf32(x):
    return ((x.view("uint32") + 0x1000) & 0xFFFFE000).view(x.dtype)


class ndarray:
    __module__ = "cupy"
    __slots__ = ("__weakref__", "_host", "device")
    __array_priority__ = 100
    __hash__ = None

    def get(self):
        fake.synchronize()
        return self._host.copy()

    @property
    def data(self):
        return SimpleNamespace(ptr=self._host.ctypes.data)

    @property
    def base(self):
        return None if self._host.base is None else _to_device(self._host.base)

    def __array__(self, dtype=None, copy=None):
        raise TypeError(
            "Implicit conversion to a NumPy array is not allowed. "
            "Please use `.get()` to construct a NumPy array explicitly."
        )

    def __array_ufunc__(self, ufunc, method, *inputs, **kwargs):
        return on_device(getattr(ufunc, method))(*inputs, **kwargs)

    def __len__(self):
        return len(self._host)

    def __iter__(self):
        return (self[index] for index in range(len(self)))

    def __repr__(self):
        return repr(self.get())

    def __getitem__(self, key):
        fake.touch()
        return _to_device(self._host[_index(key)])

    def __setitem__(self, key, value):
        fake.launch()
        self._host[_index(key)] = _to_host(value)

    def __matmul__(self, other):
        return matmul(self, other)


def _index(key):
    """Unlike functions, indexing takes NumPy's arrays."""
    parts = key if isinstance(key, tuple) else (key,)
    return tuple(part._host if isinstance(part, ndarray) else part for part in parts)


def _in_place(function):
    def call(self, other):
        on_device(function)(self, other)
        return self

    return call


def _add_members():
    def add(name, member):
        setattr(ndarray, name, member)

    for name in ("shape", "dtype", "ndim", "size", "strides", "itemsize", "nbytes", "flags"):
        add(name, property(operator.attrgetter(f"_host.{name}")))
    for name in ("c_contiguous", "f_contiguous"):
        add(f"_{name}", property(operator.attrgetter(f"_host.flags.{name}")))
    for name in ("T", "mT", "real", "imag"):
        add(
            name,
            property(
                lambda self, name=name: _to_device(getattr(self._host, name)),
                lambda self, value, name=name: setattr(self._host, name, _to_host(value)),
            ),
        )
    for name in ("__bool__", "__int__", "__float__", "__complex__", "item", "tolist"):
        add(name, lambda self, name=name: getattr(self.get(), name)())
    methods = """all any argmax argmin astype clip conj copy cumsum diagonal fill flatten max mean
        min prod ravel repeat reshape round squeeze sum swapaxes take transpose view"""
    for name in methods.split():
        add(name, on_device(getattr(numpy.ndarray, name)))
    for name in ("neg", "pos", "abs", "invert", "eq", "ne", "lt", "le", "gt", "ge"):
        add(f"__{name}__", on_device(getattr(operator, name)))
    binary = "add sub mul truediv floordiv mod pow and or xor lshift rshift"
    for name in binary.split():
        function = getattr(operator, f"__{name}__")
        add(f"__{name}__", on_device(function))
        add(f"__r{name}__", on_device(lambda a, b, function=function: function(b, a)))
        add(f"__i{name}__", _in_place(getattr(operator, f"__i{name}__")))


_add_members()
