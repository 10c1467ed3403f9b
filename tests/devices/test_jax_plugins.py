"""The real JAX, with a GPU plugin that fails as it starts."""

import pytest
from support.devices import assumed, names, probed, reasons

OLD_CUDNN = "def initialize(): raise RuntimeError('Outdated cuDNN installation found.')"
# The plugin stands in for the drivers as well.
DRIVERS = """
import ctypes, pathlib, types
def load(name, *rest, real=ctypes.CDLL, **options):
    if "cuda" not in str(name):
        return real(name, *rest, **options)
    return types.SimpleNamespace(cuInit=lambda flags: 0 if HAS_GPUS else 100)
def exists(path, real=pathlib.Path.exists, **options):
    return HAS_GPUS if path.name == "kfd" else real(path, **options)
ctypes.CDLL, pathlib.Path.exists = load, exists
"""
CAUSES = {
    "jax-cuda": "broken: RuntimeError: Outdated cuDNN installation found.",
    "jax-rocm": "broken: ImportError: libamdhip64.so.7 is missing",
}


@pytest.mark.parametrize("has_gpus", [True, False])
def test_a_plugin_that_jax_passes_over_is_broken_if_it_had_a_gpu(monkeypatch, tmp_path, has_gpus):
    plugins = {
        "xla_cuda13": f"HAS_GPUS = {has_gpus}{DRIVERS}{OLD_CUDNN}",
        "xla_rocm7": "raise ImportError('libamdhip64.so.7 is missing')",
    }
    expected = CAUSES if has_gpus else dict.fromkeys(CAUSES, "no device")
    for name, source in plugins.items():
        (tmp_path / "jax_plugins" / name).mkdir(parents=True)
        (tmp_path / "jax_plugins" / name / "__init__.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delenv("JAX_PLATFORMS", raising=False)
    monkeypatch.setenv("JAX_LOGGING_LEVEL", "CRITICAL")
    found = probed("jax")
    assert (names(found), reasons(found)) == (["jax-cpu"], expected)


def test_python_integers_reach_a_tpu_in_32_bits_if_they_fit(monkeypatch):
    tpu = assumed("jax-tpu")
    monkeypatch.setattr(tpu._backend, "asarray", lambda device, host: host)
    assert tpu.asarray([1, 2]).dtype == "int32"
    with pytest.raises(TypeError, match="jax-tpu has no dtype int64"):
        tpu.asarray([2**31])
