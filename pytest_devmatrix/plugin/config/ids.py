"""Ids that are the same on every machine, and the command that reruns one."""

from __future__ import annotations

import importlib.util
import os
import shlex
import sys
from functools import cache, cached_property
from pathlib import Path

import pytest

from ...core.node_ids import file_of, function_of
from ...core.secrets import Secrets, secrets_in
from .kept_flags import kept_flags

Node = pytest.Item | pytest.Collector

_OWN_PACKAGE = Path(__file__).parents[2]


class Ids:
    """Relative to the rootdir, or for ``--pyargs`` starting at the top-level package."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._of_collector: dict[pytest.Collector, str] = {}
        self._relative, self._package_of = cache(_relative), cache(self._find_package)
        self._packages = [_OWN_PACKAGE]
        if config.getoption("pyargs"):
            self._packages += [path for arg in config.args for path in top_level(arg)]

    def of(self, node: Node) -> str:
        if isinstance(node, pytest.Item):
            # From the name, as pytest-xdist's groups add a suffix to the node id.
            assert isinstance(node.parent, pytest.Collector)
            return f"{self.of(node.parent)}::{node.name}"
        if node not in self._of_collector:
            if isinstance(node, pytest.File | pytest.Directory | pytest.Session):
                self._of_collector[node] = self.of_path(node.path)
            else:
                assert isinstance(node.parent, pytest.Collector)
                self._of_collector[node] = f"{self.of(node.parent)}::{node.name}"
        return self._of_collector[node]

    def of_path(self, path: Path) -> str:
        package = self._package_of(path)
        return self._relative(path, self._config.rootpath if package is None else package.parent)

    def _find_package(self, path: Path) -> Path | None:
        return next((package for package in self._packages if path.is_relative_to(package)), None)

    @property
    def bases(self) -> list[Path]:
        """The folders at which an id may start."""
        return [self._config.rootpath, *(package.parent for package in self._packages)]

    @cached_property
    def secrets(self) -> Secrets:
        """Those of the environment when this is first read, which must be after collection."""
        return secrets_in()

    def absolute(self, given: str) -> Path:
        """Return the path that an argument means, from the folder where this run began."""
        return Path(os.path.normpath(self._config.invocation_params.dir / given))

    def of_argument(self, argument: str, module_suffix: str = "") -> str:
        """Return the id of the file or folder in an argument, which may be a dotted module name."""
        name = file_of(argument)
        path = self.absolute(name)
        is_path = path.exists() and not (self._config.getoption("pyargs") and top_level(name))
        return self.of_path(path) if is_path else name.replace(".", "/") + module_suffix

    def named_paths(self) -> list[str]:
        """The ids of the files, folders and packages that pytest was asked to collect in full."""
        return [self.of_argument(arg) for arg in self._config.args if "::" not in arg]

    def partly_collected(self) -> set[str]:
        """The files of which the command line names only some tests."""
        return {self.of_argument(arg, ".py") for arg in self._config.args if "::" in arg}

    def rerun_command(self, node: Node, device: str | None) -> str:
        """What to type, in the folder where this run began, to run one cell or module alone."""
        file, colons, rest = self.of(node).partition("::")
        if self._package_of(node.path) is None:
            path = self._relative(node.path, self._config.invocation_params.dir)
            words = [f"{'./' * path.startswith(('-', '@'))}{path}{colons}{rest}"]
        else:
            words = ["--pyargs", file.removesuffix(".py").replace("/", ".") + colons + rest]
        if device is not None:
            words.append(f"--dm-device={device}")
        has_secret = self.secrets and self.secrets.mask(text := " ".join(words)) != text
        quoted = map(self._quoted if has_secret else shlex.quote, words)
        return " ".join([self._program, "-p devmatrix", *quoted, *self._kept_flags])

    @cached_property
    def _program(self) -> str:
        """``python -m pytest`` puts the working folder on the path, which imports may need."""
        program, *arguments = getattr(self._config, "workerinput", {}).get("mainargv", sys.argv)
        # The plugin has joined each of its flags to its value with "=".
        is_this_run = "=".join(arguments) == "=".join(map(str, self._config.invocation_params.args))
        is_module = Path(program).parts[-2:] == ("pytest", "__main__.py")
        return "python -m pytest" if is_module and is_this_run else "pytest"

    @cached_property
    def _kept_flags(self) -> list[str]:
        return kept_flags(self._config, self.secrets)

    def _quoted(self, word: str) -> str:
        """The shell reads a secret from its variable. If it cannot, all the test's cells run."""
        return (
            self.secrets.for_shell(word)
            or self.secrets.for_shell(function_of(word))
            or shlex.quote(self.secrets.mask(word))
        )


def top_level(arg: str) -> list[Path]:
    """Where the top-level package or module of a ``--pyargs`` argument is; nothing for a path."""
    name = file_of(arg)
    if name.endswith(".py") or not all(part.isidentifier() for part in name.split(".")):
        return []
    try:
        spec = importlib.util.find_spec(name.partition(".")[0])
    except (ImportError, ValueError):
        return []
    if spec is None:
        return []
    places = spec.submodule_search_locations or ([spec.origin] if spec.origin else [])
    return [Path(place).absolute() for place in places]


def _relative(path: Path, base: Path) -> str:
    if not path.is_relative_to(base) and path.resolve().is_relative_to(base.resolve()):
        # One of the two was reached through a symbolic link.
        path, base = path.resolve(), base.resolve()
    try:
        return Path(os.path.relpath(path, base)).as_posix()
    except ValueError:  # The path is on another drive.
        return path.as_posix()
