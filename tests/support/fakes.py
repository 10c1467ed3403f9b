"""Switching on the fake libraries of tests/fakes, in this process and in its children."""

import os
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

FAKES = Path(__file__).parents[1] / "fakes"
WHEEL = Path(os.environ.get("DEVMATRIX_TEST_CUPY_WHEEL") or Path(sys.prefix, "cupy-wheel"))

_VISIBILITY = ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES")


def use_fake_cupy(monkeypatch, machine="cuda", gpus=2):
    """Make ``import cupy`` find the fake; its docstring lists the machines and the faults.

    A test that imports it in this process must also be inside `cupy_forgotten`.
    """
    if not (WHEEL / "cupy").is_dir():
        pytest.skip(f"CuPy's wheel is not in {WHEEL}; `make test` puts it there")
    monkeypatch.setenv("DEVMATRIX_TEST_CUPY_WHEEL", str(WHEEL))
    for name in (*_VISIBILITY, "CUPY_TF32"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("FAKE_CUPY", machine)
    monkeypatch.setenv("FAKE_CUPY_GPUS", str(gpus))
    monkeypatch.setenv("ROCM_HOME", str(FAKES / "no-rocm-here"))
    monkeypatch.setenv("PYTHONPATH", str(FAKES), prepend=os.pathsep)
    monkeypatch.syspath_prepend(FAKES)


def use_fake_accelerator(monkeypatch, name="npu", *, lacks="", faults=""):
    """Make ``import torch`` load the stand-in accelerator in every child process."""
    monkeypatch.setenv("FAKE_ACCELERATOR_NAME", name)
    monkeypatch.setenv("FAKE_ACCELERATOR_LACKS", lacks)
    monkeypatch.setenv("FAKE_ACCELERATOR_FAULTS", faults)
    monkeypatch.setenv("PYTHONPATH", str(FAKES / "accelerator"), prepend=os.pathsep)


@contextmanager
def cupy_forgotten():
    """Import CuPy afresh inside the block, and leave no trace of it afterwards."""
    import array_api_compat
    from array_api_compat.common import _helpers

    def take():
        ours = {"cupy", "cupyx", "cupy_backends"}
        names = [name for name in sys.modules if ours & set(name.split(".")[:2])]
        sys.meta_path[:] = [f for f in sys.meta_path if type(f).__module__ != "cupy._wheel"]
        vars(array_api_compat).pop("cupy", None)
        for function in vars(_helpers).values():
            getattr(function, "cache_clear", lambda: None)()
        return {name: sys.modules.pop(name) for name in names}

    real = take()
    try:
        yield
    finally:
        take()
        sys.modules.update(real)
        if "array_api_compat.cupy" in real:
            array_api_compat.cupy = real["array_api_compat.cupy"]
