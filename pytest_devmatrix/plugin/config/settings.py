"""The flags and ini keys of one run, checked and with their paths resolved."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from ...core.errors import BadInputError, unknown
from ...core.outputs import OutputKind, check_output
from .. import compat
from .options import DEFAULT_MATRICES

_SPLITS = ("tests", "files")
_SIZES = ("quick", "full")


@dataclass(frozen=True, slots=True)
class Settings:
    matrices: tuple[str | Path, ...]
    devices: tuple[str, ...]
    all_backends: bool
    """Whether the backends that are `only_if_named` take part without being named."""
    assume: str | None
    results: Path | None
    cases: str
    seed: int
    search: int
    shrinks: bool
    checks_operators: bool
    save: Path | None
    shard: str | None
    split: str
    timings: Path | None
    job: str | None
    gpus_per_worker: int | None
    trial: Path | None


def read_settings(config: pytest.Config) -> Settings:
    # A root conftest.py may ask the matrix before the command line is fully parsed.
    given: Any = config.option if compat.is_configured(config) else config.known_args_namespace
    here, root = config.invocation_params.dir, config.rootpath

    for name, value in vars(given).items():
        values = value if isinstance(value, list) else [value]
        if name.startswith("dm_") and any(isinstance(v, str) and not v.strip(" ,") for v in values):
            raise BadInputError(f"--{name.replace('_', '-')} is empty; is a variable unset?")
    if given.dm_cases not in (None, *_SIZES):
        raise BadInputError(f"--dm-cases: {unknown('size', given.dm_cases, _SIZES)}")

    if given.dm_matrix:
        matrices = [_source(text, here) for text in given.dm_matrix]
    elif given.dm_backends == "all":
        # A project's rules are about its own kernels, which `devmatrix conformance` does not test.
        matrices = []
    elif listed := config.getini("devmatrix_paths"):
        matrices = [_source(text, root) for text in listed]
    else:
        matrices = [root / name for name in DEFAULT_MATRICES if (root / name).exists()]
    patterns = (part.strip() for text in given.dm_device or () for part in text.split(","))
    search = _whole_number("--dm-search", given.dm_search, least=0) or 0
    return Settings(
        matrices=tuple(matrices),
        devices=tuple(dict.fromkeys(pattern.lower() for pattern in patterns if pattern)),
        all_backends=given.dm_backends == "all",
        assume=given.dm_assume,
        results=_path(given.dm_results, here),
        cases=given.dm_cases or "quick",
        seed=_whole_number("--dm-seed", given.dm_seed, least=0) or 0,
        search=search,
        shrinks=not given.dm_no_shrink and given.dm_trial is None,
        checks_operators=given.dm_check_operators,
        save=_folder(_path(given.dm_save, here)),
        shard=given.dm_shard,
        split=_split(given.dm_split, config.getini("devmatrix_split")),
        timings=_path(given.dm_timings, here) or _path(config.getini("devmatrix_timings"), root),
        job=given.dm_job,
        gpus_per_worker=_whole_number("--dm-gpus-per-worker", given.dm_gpus_per_worker, least=1),
        trial=_path(given.dm_trial, here),
    )


def _split(flag: str | None, ini: str) -> str:
    where, text = ("--dm-split", flag) if flag else ("devmatrix_split", ini.strip() or "tests")
    if text not in _SPLITS:
        raise BadInputError(f"{where}: {unknown('split', text, _SPLITS)}")
    return text


def _source(text: str, base: Path) -> str | Path:
    return text if text.startswith("builtin:") else _path(text, base) or base


def _path(text: str | None, base: Path) -> Path | None:
    return Path(os.path.normpath(base / Path(text).expanduser())) if text else None


def _folder(path: Path | None) -> Path | None:
    if path is not None:
        check_output(path / "call.npz", OutputKind.NPZ)
    return path


def _whole_number(flag: str, text: str | None, *, least: int) -> int | None:
    if text is None:
        return None
    if not (text.strip().isdecimal() and int(text) >= least):
        raise BadInputError(f"{flag} must be a whole number from {least} up, not {text!r}")
    return int(text)
