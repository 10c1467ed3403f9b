"""A project's own backends and platforms, where their names are near the built-in ones."""

import pytest

CONFTEST = """
import numpy as np
from pytest_devmatrix import Backend

def backend(its_name, platform, *absent):
    class Own(Backend):
        name, platforms = its_name, (platform, *absent)
        def probe(self):
            return [dict(platform=platform)]
        def namespace(self, device):
            return np
    return Own()

def pytest_devmatrix_backends():
    return [backend(*pair) for pair in {pairs!r}]
"""


def run(pytester, *flags, backends=(), matrix="", marker=""):
    pytester.makeconftest(CONFTEST.format(pairs=list(backends)))
    pytester.makefile(".yaml", devmatrix=f"devmatrix: 1\n{matrix}")
    pytester.makepyfile(
        f"import pytest\n@pytest.mark.devmatrix({marker})\ndef test_it(device): pass"
    )
    return pytester.runpytest("-p", "devmatrix", "-v", *flags)


def rule(when):
    return f"rules:\n- {{id: gap, when: {when}, status: unsupported, reason: no kernel}}\n"


@pytest.mark.parametrize("name", ["mlx", "tensorflow"])
def test_a_backend_that_replaces_an_opt_in_one_runs_without_being_named(pytester, name):
    result = run(pytester, backends=[(name, "ane")], matrix="devices: [ane]")
    result.assert_outcomes(passed=1)
    result.stdout.fnmatch_lines([f"*test_it?{name}-ane? PASSED*"])


def test_a_backend_may_not_have_the_name_of_a_built_in_platform(pytester):
    result = run(pytester, backends=[("metal", "ane")])
    result.stderr.fnmatch_lines(["*named 'metal', which as a pattern means a platform"])


def test_built_in_names_come_first_and_then_the_others_in_alphabetical_order(pytester):
    backends = [("zeta", "ane"), ("mlx", "ane"), ("acme", "ane")]
    result = run(pytester, "--dm-device=ane", backends=backends)
    result.stdout.fnmatch_lines(["*?mlx-ane? P*", "*?acme-ane? P*", "*?zeta-ane? P*"])


@pytest.mark.parametrize("when", ["{platform: meta}", "{device: acme-meta}", "{device: ml}"])
def test_a_rule_may_name_an_absent_platform_that_resembles_one(pytester, when):
    result = run(pytester, "--dm-device=acme", backends=[("acme", "ane")], matrix=rule(when))
    result.assert_outcomes(passed=1)


def test_so_may_a_marker_if_the_backend_declares_the_platform(pytester):
    marker = "device=['meta', 'acme']"
    result = run(pytester, "--dm-device=acme", backends=[("acme", "ane", "meta")], marker=marker)
    result.assert_outcomes(passed=1)


@pytest.mark.parametrize("device", ["mlx-mps", "mlx2-npu", "ml-cpu", "acme-metal"])
def test_a_profile_may_introduce_a_device_that_resembles_a_built_in_one(pytester, device):
    matrix = f"profiles:\n  ours: {{device: {device}}}\n" + rule(f"{{device: {device}}}")
    run(pytester, "--dm-device=numpy", matrix=matrix).assert_outcomes(passed=1)


@pytest.mark.parametrize(
    ("when", "advice"),
    [("{platform: metl}", "*did you mean 'metal'*"), ("{device: torch-metal}", "*runs on*mps*")],
)
def test_a_slip_is_still_reported_where_no_third_party_explains_it(pytester, when, advice):
    run(pytester, "--dm-device=numpy", matrix=rule(when)).stderr.fnmatch_lines([advice])
