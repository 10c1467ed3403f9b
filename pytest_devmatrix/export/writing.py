"""Writing the selected cases to a folder."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from ..cases.graph import InexpressibleError
from ..core.arithmetic import VacuousBoundError
from ..core.errors import BadInputError
from ..core.outputs import OutputKind, write_output
from . import npz
from .selection import Vector

_KINDS = {".npz": OutputKind.NPZ, ".json": OutputKind.TOLERANCES}


@dataclass(frozen=True, slots=True)
class Exported:
    written: int
    left_out: Counter[str]
    """How many cases the format cannot express or the reference cannot judge, for each reason."""


def export(folder: Path, vectors: Iterable[Vector], file_format: str) -> Exported:
    """Write the vectors. They replace those of the same names, and nothing else is touched."""
    files_of = _onnx_writer() if file_format == "onnx" else npz.files_of
    if folder.exists() and not folder.is_dir():
        raise BadInputError(f"{folder}: is not a folder; name a folder to write the cases to")
    written, left_out = 0, Counter[str]()
    for vector in vectors:
        try:
            files = files_of(vector)
        except (InexpressibleError, VacuousBoundError) as error:
            left_out[str(error)] += 1
            continue
        for path, content in files.items():
            write_output(folder / path, content, _KINDS.get(Path(path).suffix, OutputKind.ONNX))
        written += 1
    return Exported(written, left_out)


def _onnx_writer() -> Callable[[Vector], dict[str, bytes]]:
    try:
        import onnx  # noqa: F401
    except ImportError as error:
        raise BadInputError(
            f"--format onnx needs the onnx package ({error}); "
            "install it with: pip install 'pytest-devmatrix[onnx]'"
        ) from None
    from .onnx_tests import files_of

    return files_of
