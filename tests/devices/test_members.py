"""A member of a backend is used or refused, and never replaced by the default."""

import functools
from contextlib import contextmanager
from pathlib import Path

import pytest
from support.devices import assumed

from pytest_devmatrix import Backend
from pytest_devmatrix.backends import builtin_backends
from pytest_devmatrix.conformance.native import native_kernel
from pytest_devmatrix.core.errors import BadInputError
from pytest_devmatrix.devices import by_name, rule_files
from pytest_devmatrix.devices.members import check_members

METHODS = [name for name, value in vars(Backend).items() if callable(value) and name[0] != "_"]


def backend(**members):
    return type("Mine", (Backend,), {"name": "mine", **members})()


def refusal(**members):
    with pytest.raises(BadInputError) as error:
        by_name([backend(**members)])
    return str(error.value)


async def waits(self, device):
    pass


def yields(self, *arguments):
    yield


@pytest.mark.parametrize("member", METHODS)
@pytest.mark.parametrize(
    "value", ["6.1", None, {"a": 1}, property(), lambda self, a, b, c, d, e: None]
)
def test_each_method_must_be_one_that_takes_its_arguments(member, value):
    assert f"its {member!r} must be a method {member}(self" in refusal(**{member: value})


@pytest.mark.parametrize(
    ("member", "value", "cause"),
    [
        ("kernel", lambda self, op: None, "kernel(self, device, op), but after self it takes (op)"),
        ("check", waits, "that is not async"),
        ("synchronize", yields, "that does not yield"),
        ("activated", yields, "that has @contextlib.contextmanager"),
        ("has_views", 0, "True or False, not 0"),
        ("only_if_named", "yes", "True or False, not 'yes'"),
        ("sampled_in_suite", lambda self: False, "True or False, not <bound"),
        ("has_views", property(lambda self: 1 / 0), "readable, but it raised ZeroDivisionError"),
        ("matrices", ["gaps.yaml", "more.json"], "a list of .yaml files"),
        ("matrices", None, "a list of .yaml files"),
        ("slow_modes", {"jit": True}, "a list of modes"),
        ("slow_modes", ["JIT"], "a list of modes, such as eager, jit"),
        ("module", pytest, "the name by which the library is imported"),
        ("module", "my-runtime", "the name by which the library is imported"),
    ],
)
def test_a_malformed_member_is_named_with_what_it_must_be(member, value, cause):
    message = refusal(**{member: value})
    assert f"Mine: its {member!r} must be " in message
    assert cause in message


@pytest.mark.parametrize(
    ("name", "member", "value"),
    [
        ("kernal", "kernel", lambda self, device, op: None),
        ("kernels", "kernel", lambda self, device, op: None),
        ("vpj", "vjp", lambda self, device, function: None),
        ("synchronise", "synchronize", lambda self, device: None),
        ("activate", "activated", lambda self, device, precision: None),
        ("as_array", "asarray", lambda self, device, host: None),
        ("toNumpy", "to_numpy", lambda self, device, array: None),
        ("precision", "precisions", lambda self, facts: None),
        ("has_view", "has_views", 0),
        ("matrix", "matrices", "gaps.yaml"),
        ("slow_mode", "slow_modes", ["jit"]),
    ],
)
def test_a_misspelt_member_is_refused(name, member, value):
    expected = f"{name!r} is no member of Backend; did you mean {member!r}?"
    assert expected in refusal(**{name: value})


def test_members_of_the_instance_and_of_a_mixin_are_checked_and_all_are_listed():
    class Mixin:
        only_if_name = True

    class Mine(Mixin, Backend):
        def __init__(self):
            self.name, self.has_views, self.slow_mode = "mine", 0, ["jit"]

    with pytest.raises(BadInputError, match=r"(?s)'has_views'.*'only_if_name'.*'slow_mode'"):
        by_name([Mine()])


def with_session(method):
    @functools.wraps(method)
    def supplied(self, *arguments):
        return method(self, "session", *arguments)

    return supplied


def test_what_a_right_backend_may_have_is_left_alone():
    class Mine(Backend):
        name, platform, model, mode = "mine", "npu", "A100", "fast"
        kernels, matrix = {"matmul": print}, [[1.0]]
        matrices, slow_modes = Path("/gaps.yaml"), ("jit", "tiled")
        has_views = property(lambda self: False)
        namespaces = property(lambda self: 1 / 0)
        activated = contextmanager(yields)
        modes = yields
        native = staticmethod(lambda device: 7)
        holds = functools.partialmethod(lambda self, strict, device, array: strict, True)

        @with_session
        def kernel(self, session, device, op):
            return self.kernels.get(op)

        def jvp(self, device, function):
            pass

        def checks(self, device):
            pass

        def synchronize(self, device, timeout=5):
            self.checks(device)

    device = assumed("mine-npu", [Mine()])
    assert (device.member("kernel")("matmul"), device.member("has_views")) == (print, False)
    assert (device.native, rule_files(Mine())) == (7, [Path("/gaps.yaml")])
    for library in builtin_backends():
        check_members(library, library.name)


@pytest.mark.parametrize("member", ["kernel", "vjp"])
def test_a_kernel_that_is_no_function_is_an_error_and_not_a_gap(member):
    members = {"kernel": lambda self, device, op: None if op.endswith("_vjp") else max}
    members[member] = lambda self, device, about: "compiled"
    device = assumed("mine-npu", [backend(**members)])
    with pytest.raises(
        BadInputError, match=rf"'mine': {member}\(\) must return a function or None"
    ):
        native_kernel(device, "matmul", "backward")


def test_the_run_stops_with_the_member_and_no_traceback(pytester):
    pytester.makeconftest(
        """
        from pytest_devmatrix import Backend

        class Mine(Backend):
            name, has_views = "mine", 0

        def pytest_devmatrix_backends():
            return [Mine()]
        """
    )
    pytester.makepyfile("import pytest\n@pytest.mark.devmatrix\ndef test_it(device): pass")
    result = pytester.runpytest("-p", "devmatrix", "--dm-device=numpy")
    assert result.ret == 4
    result.stderr.fnmatch_lines(["*conftest.Mine: its 'has_views' must be True or False, not 0;*"])
    assert "Traceback" not in result.stderr.str()
