"""The real JAX, with a GPU plugin that fails as it starts."""

import pytest
from support.devices import assumed, names, probed, reasons

OLD_CUDNN = "def initialize(): raise RuntimeError('Outdated cuDNN installation found.')"
# The plugin stands in for NVIDIA's driver as well.
DRIVER = """
import ctypes, types
def load(name, *rest, real=ctypes.CDLL, **options):
    if "cuda" not in str(name):
        return real(name, *rest, **options)
    if not {}:
        raise OSError("no such library")
    return types.SimpleNamespace(cuDriverGetVersion=lambda version: 0)
ctypes.CDLL = load
"""


@pytest.mark.parametrize(
    ("plugins", "expected"),
    [
        (
            {
                "xla_cuda13": DRIVER.format(True) + OLD_CUDNN,
                "xla_rocm7": "raise ImportError('libamdhip64.so.7 is missing')",
            },
            {
                "jax-cuda": "broken: RuntimeError: Outdated cuDNN installation found.",
                "jax-rocm": "broken: ImportError: libamdhip64.so.7 is missing",
            },
        ),
        (
            {
                "xla_cuda13": DRIVER.format(False) + OLD_CUDNN,
                "xla_rocm7": "def initialize(): raise ValueError('No AMD GPUs were found')",
            },
            {"jax-cuda": "no device", "jax-rocm": "no device"},
        ),
    ],
    ids=["with-gpus", "without"],
)
def test_a_plugin_that_jax_passes_over_gives_its_cause(monkeypatch, tmp_path, plugins, expected):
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
