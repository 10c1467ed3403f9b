"""`check_operators` on the stand-in accelerator, which needs a process of its own."""

import subprocess
import sys

import pytest
from support.fakes import use_fake_accelerator

pytest.importorskip("torch")

SCRIPT = """
import fake_accelerator, torch
from pytest_devmatrix import check_operators

torch.manual_seed(0)
layer = torch.nn.TransformerEncoderLayer(8, 2, 40, 0.0, "gelu", batch_first=True)
layer.to("npu")
batch = torch.randn(2, 3, 8)
with fake_accelerator.planted("gelu_backward", fake_accelerator.faults.past_tile):
    with check_operators():
        layer(batch.to("npu")).square().sum().backward()
"""


def test_the_one_wrong_operator_is_named_on_a_device_without_float64(monkeypatch):
    use_fake_accelerator(monkeypatch, lacks="float64,complex")
    run = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    message = run.stderr.partition("AssertionError: ")[2]
    assert message.startswith(
        "1 wrong operator: gelu_backward\n"
        "gelu_backward (float32, npu:0, backward) in a TransformerEncoderLayer, at <string>:11\n"
    ), run.stderr
    assert "[:, :, 32:40]" in message and "could not be judged" not in message
