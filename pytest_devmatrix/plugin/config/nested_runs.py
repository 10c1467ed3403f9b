"""The pytest runs in this process. There can be several, as pytest can be run inside pytest."""

from __future__ import annotations

import pytest

running_configs: list[pytest.Config] = []
"""`require`, `supports` and `expect` ask the matrix of the last of these."""


def enter(config: pytest.Config) -> None:
    if config not in running_configs:
        running_configs.append(config)
        config.add_cleanup(lambda: running_configs.remove(config))
