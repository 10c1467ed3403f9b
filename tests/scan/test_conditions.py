"""What each library's names mean, and which conditions a rule can hold."""

import pytest

from pytest_devmatrix.matrix.conditions.ranges import parse_version_range

ROCM, GPU = {"platform": "rocm"}, {"platform": ["cuda", "rocm"]}


def guarded(condition, decorators="", arguments=""):
    return (
        f"{decorators}\ndef test_it({arguments}):\n    if {condition}:\n        pytest.skip('no')\n"
    )


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("runtime.is_hip", [(ROCM, None)]),
        ("not runtime.is_hip", [({}, ROCM)]),
        ("runtime.is_hip and driver.get_build_version() < 402", [({"rocm": "<4.2"}, None)]),
        ("runtime.is_hip and driver.get_build_version() <= 402", [({"rocm": "<4.3"}, None)]),
        ("runtime.is_hip and driver.get_build_version() < 5_00_00000", [({"rocm": "<5"}, None)]),
        ("driver.get_build_version() >= 70200000", [({"hip": ">=7.2"}, None)]),
        (
            "get_local_runtime_version() < 11020",
            [({"cuda": "<11.2"}, None), ({"rocm": "<4.3"}, None)],
        ),
        ("10010 <= get_local_runtime_version() <= 11010", [({"cuda": ">=10.1,<11.2"}, None)]),
        ("get_local_runtime_version() == 12000", [({"cuda": ">=12,<12.1"}, None)]),
        # A wheel's own runtime shares only its major version with the installed toolkit.
        ("runtime.runtimeGetVersion() == 12000", None),
        ("not runtime.is_hip and runtime.runtimeGetVersion() < 12000", [({"cuda": "<12"}, None)]),
        ("get_compute_capability() == '75'", [({"compute": ">=7.5,<7.6"}, None)]),
        ("int(get_compute_capability()) < 70", [({"compute": "<7"}, None)]),
        ("get_compute_capability() == 70", None),
        ("get_compute_capability() < '70'", None),
        ("jtu.is_device_tpu(4)", [({"platform": "tpu", "facts": {"model": "*v4*"}}, None)]),
        ("jtu.is_device_tpu(8, 'i')", None),
        ("jtu.is_device_tpu('5e')", None),
        ("runtime.is_hip or torch.xpu.get_device_capability() < (8, 0)", None),
        ("runtime.is_hip and runtime.runtimeGetVersion() // 10**7 < 7", None),
        (
            "runtime.is_hip and runtime.runtimeGetVersion() // 10000000 < 7",
            [({"rocm": "<7"}, None)],
        ),
        ("jtu.test_device_matches(['cuda', 'rocm'])", [(GPU, None)]),
        ("jtu.device_under_test() != 'tpu'", [({}, {"platform": "tpu"})]),
        ("not jtu.is_device_tpu_at_least(version=5)", [({}, {"facts": {"tpu": ">=5"}})]),
        (
            "jtu.is_device_tpu('5', 'e')",
            [({"platform": "tpu", "facts": {"model": "*v5 lite*"}}, None)],
        ),
        (
            "not jtu.is_cloud_tpu_at_least(2026, 5, 26)",
            [({"facts": {"libtpu": "<2026.5.26"}}, None)],
        ),
        ("jtu.test_device_matches(['quantum'])", None),
        ("torch.version.hip is not None", None),
        ("torch.cuda.is_available() and torch.version.hip", [(ROCM, None)]),
        ("torch.cuda.get_device_capability() < (8, 0)", [({"compute": "<8"}, None)]),
        ("torch.cuda.get_device_capability()[0] < 8", [({"compute": "<8"}, None)]),
        ("torch.cuda.get_device_capability() < (10, 0)", None),
        ("not SM80OrLater", [({}, [{"compute": ">=8.0"}, ROCM])]),
        ("test.is_built_with_rocm()", None),
        ("runtime.is_hip and sys.platform == 'win32'", [({**ROCM, "os": "windows"}, None)]),
        ("runtime.is_hip and sys.platform == 'linux'", [({**ROCM, "os": "linux"}, None)]),
        ("runtime.is_hip and sys.platform == 'freebsd14'", None),
        ("runtime.is_hip and sys.platform in ('win32', 'cygwin')", None),
        ("jtu.test_device_matches({'rocm'})", [(ROCM, None)]),
        ("runtime.is_hip and mystery()", None),
        ("runtime.is_hip or mystery()", None),
    ],
)
def test_a_condition_becomes_these_rules_or_is_manual(project, condition, expected):
    project.write(guarded(condition))
    assert project.conditions() == (expected or [])
    assert project.only()["verdict"] == ("convertible" if expected else "manual")


@pytest.mark.parametrize(
    ("condition", "verdict"),
    [
        ("runtime.is_hip and driver.get_build_version() < 50000000", "dead"),
        ("runtime.runtimeGetVersion() < 12000", "dead"),
        ("get_local_runtime_version() <= 12000", "convertible"),
        ("mystery() and runtime.runtimeGetVersion() < 11020", "dead"),
        ("mystery() or runtime.runtimeGetVersion() < 11020", "manual"),
        # CUDA's numbers are all below HIP's, so this skips on every NVIDIA GPU.
        ("driver.get_build_version() < 50000000", "convertible"),
        # ROCm 7 and later say nothing of HIP's version but that it is 7 or later too.
        ("runtime.is_hip and driver.get_build_version() < 70200000", "convertible"),
        ("jtu.test_device_matches(['tpu'])", "dead"),
    ],
)
def test_dead_means_on_no_supported_device(project, condition, verdict):
    assert project.write(guarded(condition)).supporting().only()["verdict"] == verdict


@pytest.mark.parametrize("least", [(6,), (6, 2), (6, 2, 0), (6, 2, 1)])
def test_pytorch_compares_only_two_numbers_of_hips_version(project, least):
    project.write(f"@skipIfRocmVersionLessThan({least})\ndef test(): ...")
    assert project.only()["verdict"] == "manual"
    ((when, _),) = project.supporting("supported: {platform: [cuda, rocm]}").conditions()
    for hip in [(5, 7, 31921), (6, 0, 0), (6, 1, 40091), (6, 2, 41134), (6, 3, 0)]:
        assert (hip in parse_version_range(when["hip"])) == (hip[:2] < least)


def test_without_supported_an_old_version_is_not_dead(project):
    project.write(guarded("runtime.is_hip and driver.get_build_version() < 402"))
    assert project.only()["verdict"] == "convertible"
    assert "list the devices under 'supported'" in project.run()


def over(values):
    return f"@pytest.mark.parametrize('x', {values})"


@pytest.mark.parametrize(
    ("decorator", "condition", "expected"),
    [
        (over("[1, 2]"), "x >= 2", {"x": ">=2"}),
        (over("[True, False]"), "x", {"x": True}),
        (over("[(1, 2), (3,)]"), "x == (1, 2)", {"x": [[1, 2]]}),
        (over("shapes()"), "len(x) == 3 and x[0] > 1", {"x.0": ">1", "x.len": 3}),
        (over("configs()"), "x['transa'] is None", {"x.transa": None}),
        (over("[np.float16]"), "x in (np.float16, torch.cfloat)", {"x": ["float16", "complex64"]}),
        (over("['fd', 'ee']"), "'e' in x", {"x": "ee"}),
        ("@parameterize_elsewhere", "x == 1", None),
        ("", "x == 1", None),
        (over("[1], indirect=True"), "x == 1", None),
        ("@testing.for_dtypes('efd', name='x')", "x == np.float16", None),
        # Python tells each of these pairs apart, and a rule does not.
        (over("[np.float16]"), "x == 'float16'", None),
        (over("DTYPES"), "x == 'float16'", None),
        (over("DTYPES"), "x == np.float16", None),
        (over("shapes()"), "x == (1, 2)", None),
        (over("[[1, 2]]"), "x == (1, 2)", None),
        (over("[True]"), "x == 1", None),
        (over("[1, 2]"), "x % 2", None),
    ],
)
def test_a_parameter_is_used_only_if_rules_see_it_as_python_does(
    project, decorator, condition, expected
):
    project.write(guarded(f"runtime.is_hip and {condition}", decorator, "x"))
    assert project.conditions() == ([({**ROCM, "params": expected}, None)] if expected else [])


@pytest.mark.parametrize(
    "change", ["x = x + 1", "x = convert(x)", "for x in range(2): pass", "x[0] = 1", "x, y = x"]
)
def test_a_parameter_that_the_test_changes_is_no_longer_the_parameter(project, change):
    project.write(
        f"{over('CASES')}\ndef test_it(x):\n    {change}\n"
        "    if runtime.is_hip and x == 1:\n        pytest.skip()\n"
    )
    assert project.only()["verdict"] == "manual"


def test_cupys_parameters_are_attributes_unless_the_class_assigns_them(project):
    project.write("""
        @testing.parameterize(*testing.product({'axis': [0, 1], 'order': ['row', 'column']}))
        class TestIt:
            def configure(self):
                self.order = self.order.upper()
            def test_axis(self):
                if runtime.is_hip and self.axis == 0:
                    pytest.skip()
            def test_order(self):
                if runtime.is_hip and self.order == 'row':
                    pytest.skip()
    """)
    assert [check["verdict"] for check in project.checks()] == ["convertible", "manual"]
    assert project.conditions() == [({**ROCM, "params": {"axis": 0}}, None)]


def test_aliases_and_helpers_are_followed_into_other_files(project):
    project.write(
        """
        from cupy.cuda import runtime as rt
        ON_AMD = rt.is_hip
        def older_than(major):
            if not ON_AMD:
                return False
            return rt.runtimeGetVersion() // 10_000_000 < major
        """,
        "helpers/vendor.py",
    )
    project.write("from helpers.vendor import older_than as old\n" + guarded("old(6)"))
    assert project.conditions() == [({"rocm": "<6"}, None)]


@pytest.mark.parametrize(
    "definition",
    [
        "AMD = runtime.is_hip\nAMD = False",
        "try:\n    AMD = runtime.is_hip\nexcept ImportError:\n    AMD = True",
        "AMD = runtime.is_hip\ndef reset():\n    global AMD\n    AMD = False",
    ],
)
def test_a_name_with_several_values_is_not_trusted(project, definition):
    assert project.write(f"{definition}\n{guarded('AMD')}").only()["verdict"] == "manual"


def test_a_third_party_platform_may_have_a_vendors_facts(project):
    project.write(guarded("runtime.runtimeGetVersion() > 0 or not runtime.is_hip"))
    profile = "profiles: {lab: {backend: myrt, platform: dcu, rocm: 6.1}}"
    project.supporting(f'{profile}\nsupported: {{platform: dcu, rocm: ">=6"}}')
    assert project.only()["verdict"] == "convertible"


def test_supporting_no_device_is_a_mistake(project):
    project.write(guarded("runtime.is_hip")).supporting('supported: {platform: rocm, cuda: ">=12"}')
    project.run(exits=4)
    assert "no device fits 'supported'" in project.errors
