"""cuFFT's plans. They read and write memory by cuFFT's layout, and never scale."""

import numpy
from numpy.lib.stride_tricks import as_strided

from .._array import array, on_device
from .._machine import fake

CUFFT_FORWARD, CUFFT_INVERSE = -1, 1
CUFFT_R2C, CUFFT_C2R, CUFFT_C2C = 0x2A, 0x2C, 0x29
CUFFT_D2Z, CUFFT_Z2D, CUFFT_Z2Z = 0x6A, 0x6C, 0x69
_OUTPUT = {
    CUFFT_R2C: "complex64",
    CUFFT_C2R: "float32",
    CUFFT_C2C: "complex64",
    CUFFT_D2Z: "complex128",
    CUFFT_Z2D: "float64",
    CUFFT_Z2Z: "complex128",
}


class CuFFTError(RuntimeError):
    pass


def get_current_plan():
    return None


class _Plan:
    def get_output_array(self, a, order="C"):
        shape = list(a.shape)
        shape[self.last_axis] = self.last_size or shape[self.last_axis]
        return array(numpy.empty(shape, _OUTPUT[self.fft_type]), order=order)

    @on_device
    def fft(self, a, out, direction):
        # cuFFT wants real input to be aligned as complex numbers are.
        if a.dtype.kind == "f" and a.ctypes.data % (2 * a.itemsize) and not fake.is_hip:
            raise CuFFTError("CUFFT_INVALID_VALUE")
        x, y = self.signals(a, out)
        axes = range(1, x.ndim)
        if x.dtype.kind == "f":
            y[...] = numpy.fft.rfftn(x, axes=axes)
        elif y.dtype.kind == "f":
            y[...] = numpy.fft.irfftn(x, y.shape[1:], axes, norm="forward")
        elif direction == CUFFT_FORWARD:
            y[...] = numpy.fft.fftn(x, axes=axes)
        else:
            y[...] = numpy.fft.ifftn(x, axes=axes, norm="forward")


class Plan1d(_Plan):
    def __init__(self, nx, fft_type, batch, *, devices=None):
        self.fft_type, self.last_axis = fft_type, -1
        self.last_size = nx // 2 + 1 if fft_type in (CUFFT_R2C, CUFFT_D2Z) else nx

    def signals(self, *arrays):
        return [x.reshape(-1, x.shape[-1]) for x in arrays]


class PlanNd(_Plan):
    def __init__(self, shape, *keys):
        self.layouts = keys[:3], keys[3:6]
        self.fft_type, self.batch, _, self.last_axis, self.last_size = keys[6:]

    def signals(self, *arrays):
        for x, (sizes, stride, distance) in zip(arrays, self.layouts, strict=True):
            steps = [stride * step for step in numpy.empty(sizes, "u1").strides]
            yield as_strided(x, (self.batch, *sizes), [x.itemsize * s for s in (distance, *steps)])
