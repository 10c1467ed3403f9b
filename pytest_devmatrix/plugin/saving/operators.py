"""The script and the arrays that repeat a wrong call of an operator."""

from __future__ import annotations

import math
from string import Template
from typing import Any

import numpy as np
import torch

from ...core.arithmetic import shortest
from ...core.errors import BadInputError
from ...core.secrets import mask
from ...devices.host import to_host
from ...operator_check.findings import WrongCall
from .archive import packed

_SCRIPT = Template(
    """# Repeats a call that failed a test. The arrays are in the .npz file of the same name.
# The exit status is 1 while the result is wrong.
from pathlib import Path

import numpy as np
import torch
from pytest_devmatrix import check_operators

TEST = $test
FAILURE = $failure
with np.load(Path(__file__).with_suffix(".npz")) as archive:
    ARRAYS = dict(archive)


def tensor(name, dtype, strides, device):
    values = ARRAYS["input/" + name]
    last = sum((size - 1) * stride for size, stride in zip(values.shape, strides))
    memory = np.zeros(last + 1 if values.size else 0, values.dtype)
    steps = [stride * values.itemsize for stride in strides]
    np.lib.stride_tricks.as_strided(memory, values.shape, steps)[...] = values
    return torch.from_numpy(memory).to(dtype).to(device).as_strided(values.shape, strides)


$tensors
with check_operators($arithmetic):
    $call
print("the result is right")
"""
)


def files_of(call: WrongCall, cell_id: str) -> tuple[bytes, str]:
    """Return the archive's bytes and the script's text."""
    if call.arguments is None:
        raise BadInputError("only the arguments of an operator's first few wrong calls are kept")
    arrays: dict[str, np.ndarray] = {}
    variables: dict[int, str] = {}
    lines = []

    def spelled(value: Any, path: str) -> str:
        if isinstance(value, list | tuple):
            return f"[{', '.join(spelled(x, f'{path}[{n}]') for n, x in enumerate(value))}]"
        if not torch.is_tensor(value):
            return _literal(value)
        if id(value) not in variables:
            variable = variables[id(value)] = f"x{len(variables)}"
            device = "cpu" if id(value) in call.on_the_host else str(call.device)
            arrays[f"input/{path}"] = to_host(value)
            lines.append(f"{variable} = tensor{path, value.dtype, value.stride(), device}")
        return variables[id(value)]

    # Some arguments have names, such as ``from``, that Python does not take as keywords.
    given = "".join(f"        {k!r}: {spelled(x, k)},\n" for k, x in call.arguments.items())
    script = _SCRIPT.substitute(
        test=repr(mask(cell_id)),
        failure=repr(mask(call.heading)),
        tensors="\n".join(lines),
        arithmetic=f"arithmetic={list(shortest(call.arithmetic))}" if call.arithmetic else "",
        call=f"torch.ops.{call.overload}(**{{\n{given}    }})",
    )
    return packed(arrays), script


def _literal(value: Any) -> str:
    if isinstance(value, torch.device):
        return f"torch.device({str(value)!r})"
    if isinstance(value, complex) or (isinstance(value, float) and not math.isfinite(value)):
        return f"{type(value).__name__}({str(value)!r})"
    return repr(mask(value) if isinstance(value, str) else value)
