"""Where in the user's model an operator was called."""

from __future__ import annotations

import sys
from collections import OrderedDict
from pathlib import Path
from types import CodeType, FrameType
from typing import Any, NamedTuple
from weakref import ref

import torch

_MODULE_CALL = torch.nn.Module._call_impl.__code__
_LIBRARIES = (str(Path(torch.__file__).parent), str(Path(__file__).parent))
_JUDGE = str(Path(__file__).parents[1] / "judge")
_MOST_NODES = 2**17


class _Caller(NamedTuple):
    modules: list[ref[Any]]
    """The modules that were running, the innermost first."""
    code: CodeType | None
    line: int


class Places:
    """Remembers who made each node of autograd, since a backward call has no such caller."""

    def __init__(self) -> None:
        self._callers: OrderedDict[int, _Caller] = OrderedDict()
        self._count = torch.autograd._get_sequence_nr()

    def note(self) -> None:
        """Call this for each operator. Autograd has made its node by then, if it gets one."""
        if (count := torch.autograd._get_sequence_nr()) != self._count and not _node():
            self._count, self._callers[count - 1] = count, _caller()
            if len(self._callers) > _MOST_NODES:
                self._callers.popitem(last=False)

    def current(self) -> tuple[str, str]:
        """Return the phase and the place of the operator that is running."""
        if not (node := _node()):
            return "forward", _shown(_caller())
        if caller := self._callers.get(node._sequence_nr()):
            return "backward", _shown(caller)
        return "backward", f"in {node.name()}"


_node = torch._C._current_autograd_node


def is_the_judge_s() -> bool:
    """Whether the running operator is part of a reference, as `check_kernel` runs them."""
    code = _caller().code
    return code is not None and code.co_filename.startswith(_JUDGE)


def _caller() -> _Caller:
    """Every operator that has a gradient waits for this, so it walks the frames itself."""
    modules, code, line = [], None, 0
    frame: FrameType | None = sys._getframe(1)
    while frame:
        if (running := frame.f_code) is _MODULE_CALL:
            modules.append(ref(frame.f_locals["self"]))
        elif code is None and not running.co_filename.startswith(_LIBRARIES):
            code, line = running, frame.f_lineno
        frame = frame.f_back
    return _Caller(modules, code, line)


def _shown(caller: _Caller) -> str:
    parts, modules = [], [x for each in caller.modules if (x := each()) is not None]
    if modules:
        paths = (path for m in modules[::-1] for path, x in m.named_modules() if x is modules[0])
        path, kind = next(paths), type(modules[0]).__name__
        parts.append(f"in {path}, a {kind}" if path else f"in a {kind}")
    if caller.code:
        file, here = Path(caller.code.co_filename), Path.cwd()
        parts.append(
            f"at {file.relative_to(here) if file.is_relative_to(here) else file}:{caller.line}"
        )
    return ", ".join(parts)
