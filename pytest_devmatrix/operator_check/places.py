"""Where in the user's model an operator was called."""

from __future__ import annotations

import sys
from collections import OrderedDict
from pathlib import Path
from traceback import walk_stack
from types import CodeType, FrameType
from typing import Any, TypeAlias
from weakref import WeakKeyDictionary

import torch

_MODULE_CALL = torch.nn.Module._wrapped_call_impl.__code__
_LIBRARIES = (str(Path(torch.__file__).parent), str(Path(__file__).parent))
_JUDGE = str(Path(__file__).parents[1] / "judge")
_MOST_NODES = 2**17
_node = torch._C._current_autograd_node
_sequence_number = torch.autograd._get_sequence_nr

_Caller: TypeAlias = tuple[str, CodeType | None, int]
"""The innermost module that was running, as a message shows it, and the user's code and line."""


class Places:
    """Remembers who made each node of autograd, since a backward call has no such caller."""

    def __init__(self) -> None:
        self._callers: OrderedDict[int, _Caller] = OrderedDict()
        self._names: WeakKeyDictionary[Any, str] = WeakKeyDictionary()
        self._count = _sequence_number()

    def note(self) -> None:
        """Call this for each operator. Autograd has made its node by then, if it gets one."""
        if (count := _sequence_number()) != self._count and not _node():
            self._count, self._callers[count - 1] = count, self._caller()
            if len(self._callers) > _MOST_NODES:
                self._callers.popitem(last=False)

    def current(self) -> tuple[str, str]:
        """Return the phase and the place of the operator that is running."""
        if not (node := _node()):
            return "forward", _shown(*self._caller())
        if caller := self._callers.get(node._sequence_nr()):
            return "backward", _shown(*caller)
        return "backward", f"in {node.name()}"

    def _caller(self) -> _Caller:
        """Every operator that has a gradient waits for this, so it reads few frames."""
        code, line, module = None, 0, ""
        frame: FrameType | None = sys._getframe(3)
        while frame and not (code and module):
            if (running := frame.f_code) is _MODULE_CALL:
                module = module or self._name_of(frame)
            elif code is None and not running.co_filename.startswith(_LIBRARIES):
                code, line = running, frame.f_lineno
            frame = frame.f_back
        return module, code, line

    def _name_of(self, frame: FrameType) -> str:
        """Name the module that a frame calls, by its path in the outermost one that holds it."""
        if (name := self._names.get(module := frame.f_locals["self"])) is None:
            running = [f.f_locals["self"] for f, _ in walk_stack(frame) if f.f_code is _MODULE_CALL]
            for holder in running:
                for path, x in holder.named_modules():
                    kind = f"a {type(x).__name__}"
                    # The children of a `Sequential` have only numbers, which say little alone.
                    start = f"{type(holder).__name__}." if path[:1].isdigit() else ""
                    self._names[x] = f"in {start}{path}, {kind}" if path else f"in {kind}"
            name = self._names[module]
        return name


def is_the_judge_s() -> bool:
    """Whether the running operator is part of a reference, as `check_kernel` runs them."""
    files = (frame.f_code.co_filename for frame, _ in walk_stack(sys._getframe()))
    return next((name for name in files if not name.startswith(_LIBRARIES)), "").startswith(_JUDGE)


def _shown(module: str, code: CodeType | None, line: int) -> str:
    if not code:
        return module
    file, here = Path(code.co_filename), Path.cwd()
    place = f"at {file.relative_to(here) if file.is_relative_to(here) else file}:{line}"
    return f"{module}, {place}" if module else place
