import pytest

from pytest_devmatrix import Case
from pytest_devmatrix.conformance import programs
from pytest_devmatrix.conformance.suite import ignoring_warnings
from pytest_devmatrix.devices import Device

pytestmark = ignoring_warnings
training = pytest.mark.devmatrix.with_args(op="program", dtype="float32", phase="backward")


def _skip_if_it_cannot_run(config: pytest.Config, device: Device, mode: str) -> None:
    __tracebackhide__ = True
    if reason := programs.reason_to_skip(device, mode, config.option.dm_cases):
        pytest.skip(reason)


@pytest.mark.devmatrix(op="program")
def test_program(pytestconfig: pytest.Config, phase: str, mode: str, case: Case) -> None:
    _skip_if_it_cannot_run(pytestconfig, case.device, mode)
    case.check(programs.program_kernel(case.device, case.id, phase, mode))


@training(mode=["jit", "recompute", "offload"])
def test_training_gives_the_same_loss_as_in_eager_mode(
    pytestconfig: pytest.Config, device: Device, mode: str
) -> None:
    _skip_if_it_cannot_run(pytestconfig, device, mode)
    programs.check_same_loss(device, mode, int(pytestconfig.option.dm_seed or 0))


@training(mode=["recompute"])
def test_recompute_saves_fewer_activations(
    pytestconfig: pytest.Config, device: Device, mode: str
) -> None:
    _skip_if_it_cannot_run(pytestconfig, device, mode)
    programs.check_fewer_activations(device, mode, int(pytestconfig.option.dm_seed or 0))
