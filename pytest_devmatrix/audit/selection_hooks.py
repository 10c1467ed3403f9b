"""A plugin for an audit's runs, which relates pytest's selection of tests to the rules."""

from __future__ import annotations

import json
from collections.abc import Generator

import pytest

from ..core.errors import BadInputError
from ..core.files import replace_file
from ..plugin.activation import runner_of
from ..plugin.config.narrowing import paths_hold_the_suite

LEFT_OUT = "left-out.json"
"""Beside the trial's file: the rules that match each deselected test, and whether the command
line's paths hold the whole suite."""


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_collection_modifyitems(
    config: pytest.Config, items: list[pytest.Item]
) -> Generator[None, None, None]:
    collected = list(items)
    yield
    if (runner := runner_of(config)) is None:
        return
    cells, project = runner.cells, runner.project
    assert project.trial is not None and project.settings.trial is not None

    def rules_of(item: pytest.Item) -> list[str]:
        try:
            return [rule.id for rule in project.matrix.verdict(cells.cell_of(item)).rules]
        except BadInputError:
            return [rule.id for rule in project.matrix.rules]

    selected = set(items)
    deselected = {cells.ids.of(item): rules_of(item) for item in collected if item not in selected}
    ignores = any(str(each).startswith("--ignore") for each in config.invocation_params.args)
    report = {"deselected": deselected, "whole": paths_hold_the_suite(config) and not ignores}
    replace_file(project.settings.trial.with_name(LEFT_OUT), json.dumps(report))
    if under := set(project.trial.under):
        items[:] = [item for item in items if under.intersection(rules_of(item))]
