"""Kernels with a mistake planted, made by wrapping a right one.

A mistake is ``mistake(right, given)``: `given` holds the call's arguments by name, defaults
included, and ``right(**changed)`` is the right kernel with some of them replaced.
"""

import inspect

import numpy as np

import reference_ops
from pytest_devmatrix import cases
from pytest_devmatrix.ops import builtin_op
from reference_ops._geometry import place_windows

from .catalogue import small_cases_of
from .kernels import device_named

HALF = ("float16", "bfloat16")


def plant(mistake, op, phase="forward"):
    function = getattr(reference_ops, op if phase == "forward" else f"{op}_vjp")
    signature = inspect.signature(function)

    def kernel(*arguments, **options):
        call = signature.bind(*arguments, **options)
        call.apply_defaults()
        given = dict(call.arguments)
        with np.errstate(all="ignore"):
            return mistake(lambda **changed: function(**given | changed), given)

    return kernel


def missed(mistake, op, phase, dtypes=None):
    """The dtypes in which no quick case rejects the mistake. A kernel that raises is an error."""
    kernel, device = plant(mistake, op, phase), device_named("numpy-cpu")
    telling, found = None, []
    for dtype in dtypes or builtin_op(op).dtypes:
        # What caught it in the last dtype is likely to again.
        specs = sorted(
            small_cases_of(builtin_op(op), phase=phase, dtype=dtype), key=lambda s: s is not telling
        )
        for spec in specs:
            try:
                cases.Case(spec, device, dtype=dtype, phase=phase).check(kernel)
            except AssertionError:
                telling = spec
                break
        else:
            found.append(dtype)
    return found


def slides(given):
    window = given["w"].shape[2:] if "w" in given else given["window"]
    return place_windows(
        given["x"].shape,
        given["layout"],
        window,
        stride=given["stride"] or window,
        padding=given["padding"],
        dilation=given["dilation"],
        ceil_mode=given.get("ceil_mode", False),
    ).slides


def channel_axis(given):
    return 1 if given["layout"] == "channels_first" else given["x"].ndim - 1


def spatial_axes(given):
    return [axis for axis in range(1, given["x"].ndim) if axis != channel_axis(given)]


def each(change, result):
    if isinstance(result, tuple):
        return tuple(None if y is None else change(y) for y in result)
    return change(result)


def fitted(result, like):
    """`result`, cropped or padded to the shapes of `like`, so that only its values can tell."""
    if isinstance(like, tuple):
        return tuple(None if y is None else fitted(r, y) for r, y in zip(result, like, strict=True))
    out = np.zeros_like(like)
    box = tuple(map(slice, np.minimum(result.shape, like.shape)))
    out[box] = result[box]
    return out


def with_arguments(changes):
    """The mistake of using ``changes(given)`` in place of some arguments, at the right shape."""

    def mistake(right, given):
        try:
            return fitted(right(**changes(given)), right())
        except ValueError:
            return right()

    return mistake


def only_if(condition, mistake):
    return lambda right, given: mistake(right, given) if condition(given) else right()


def last_element_lost(right, given):
    def lose(y):
        y = y.copy()
        y.flat[np.flatnonzero(y)[-1:]] = 0
        return y

    return each(lose, right())


def strides_ignored(name):
    def as_if_contiguous(a):
        if a is None or a.base is None or a.flags.c_contiguous:
            return a
        return np.resize(a.base.ravel(order="K"), a.shape)

    return lambda right, given: right(**{name: as_if_contiguous(given[name])})


def through(narrow):
    """Inputs pass through ``narrow(array)``, and keep their dtype."""

    def mistake(right, given):
        arrays = {name: a for name, a in given.items() if isinstance(a, np.ndarray)}
        return right(**{name: narrow(a).astype(a.dtype) for name, a in arrays.items()})

    return mistake


def tf32(a):
    bits = np.ascontiguousarray(a).view(np.uint32)
    return np.where(np.isfinite(a), ((bits + 0x1000) & 0xFFFFE000).view(a.dtype), a)


def single(a):
    narrow = a.astype(np.complex64 if a.dtype.kind == "c" else np.float32)
    return np.where(np.isfinite(narrow), narrow, a)


def _overwrites_x(right, given):
    result = right()
    if given["x"].flags.writeable:
        given["x"][...] = 0
    return result


def stale_scratch():
    """A kernel that does not clear one element of a buffer that it keeps for each shape."""
    kept = {}

    def mistake(right, given):
        def mix(y):
            y = y.copy()
            y.reshape(-1)[:1] += kept.get(y.shape, y.dtype.type(0))
            kept[y.shape] = y.reshape(-1)[:1].copy()
            return y

        return each(mix, right())

    return mistake


def _pairs(given):
    return [(s.before, s.after) for s in slides(given)]


def _same_without_dilation(given):
    return {"padding": _pairs(given | {"dilation": 1})} if given["padding"] == "same" else {}


def _negative_same(right, given):
    x = given["x"]
    for axis, s in zip(spatial_axes(given), slides(given), strict=True):
        unused = s.size - (s.count - 1) * s.stride - (s.taps - 1) * s.dilation - 1
        x = np.roll(x, -max(unused // 2, 0), axis)
    return right(x=x)


def _channels(given):
    return given["x"].shape[channel_axis(given)]


def _reversed(name):
    return with_arguments(lambda g: {name: [getattr(s, name) for s in slides(g)][::-1]})


def _first_for_all(name):
    return with_arguments(lambda g: {name: getattr(slides(g)[0], name)})


def _memory_reinterpreted(right, given):
    y = right()
    return each(lambda a: np.moveaxis(a, -1, 1).reshape(a.shape) if a.ndim > 2 else a, y)


ANY_WINDOWS = {
    "strides of x ignored": strides_ignored("x"),
    "odd padding of same at the start": only_if(
        lambda g: g["padding"] == "same", with_arguments(lambda g: {"padding": "same_lower"})
    ),
    "same_lower taken for same": only_if(
        lambda g: g["padding"] == "same_lower", with_arguments(lambda g: {"padding": "same"})
    ),
    "negative same padding": only_if(lambda g: g["padding"] == "same", _negative_same),
    "before and after exchanged": only_if(
        lambda g: not isinstance(g["padding"], str),
        with_arguments(lambda g: {"padding": [pair[::-1] for pair in _pairs(g)]}),
    ),
    "wrong at 16 channels": only_if(lambda g: _channels(g) == 16, last_element_lost),
    "wrong at 17 channels": only_if(lambda g: _channels(g) == 17, last_element_lost),
    "wrong past 32 channels": only_if(lambda g: _channels(g) > 32, last_element_lost),
    "wrong at one channel": only_if(lambda g: _channels(g) == 1, last_element_lost),
    "wrong at a batch of 3": only_if(lambda g: len(g["x"]) == 3, last_element_lost),
    "wrong at a batch of 1": only_if(lambda g: len(g["x"]) == 1, last_element_lost),
    "an empty batch gives one item": only_if(
        lambda g: len(g["x"]) == 0,
        lambda right, g: each(lambda y: np.zeros((1, *y.shape[1:]), y.dtype), right()),
    ),
    "input overwritten": _overwrites_x,
    "channels last written as channels first": only_if(
        lambda g: g["layout"] == "channels_last", _memory_reinterpreted
    ),
    "wrong only when strided and dilated, 3-D, channels last": only_if(
        lambda g: (g["x"].ndim, g["layout"]) == (5, "channels_last") and g["dilation"] != 1,
        last_element_lost,
    ),
}
"""Mistakes that any convolution or pool can make, forward or backward."""

FORWARD_WINDOWS = {
    "dilation left out of same": with_arguments(_same_without_dilation),
    "end padding dropped": with_arguments(lambda g: {"padding": [(b, 0) for b, _ in _pairs(g)]}),
    "padding in reverse order": with_arguments(lambda g: {"padding": _pairs(g)[::-1]}),
    "strides in reverse order": _reversed("stride"),
    "dilations in reverse order": _reversed("dilation"),
    "first stride used for all": _first_for_all("stride"),
    "first dilation used for all": _first_for_all("dilation"),
    "dilation ignored in 1-D": only_if(
        lambda g: g["x"].ndim == 3, with_arguments(lambda g: {"dilation": 1})
    ),
    "depth stride ignored": only_if(
        lambda g: g["x"].ndim == 5,
        with_arguments(lambda g: {"stride": [1] + [s.stride for s in slides(g)[1:]]}),
    ),
}

PRECISION = [
    ("float32", tf32),
    ("complex64", tf32),
    ("float64", single),
    ("complex128", single),
]


def running_sum(terms, dtype):
    """A sum over the last axis that is rounded to `dtype` at every step."""
    return np.cumsum(terms.astype(dtype), axis=-1, dtype=dtype)[..., -1]
