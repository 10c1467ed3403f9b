import subprocess
import sys
from datetime import date

import pytest
import yaml
from support.matrices import cell, device, ids, matrix_of, text_of

from pytest_devmatrix.core.axes import OPS
from pytest_devmatrix.core.cell import CONFORMANCE_PREFIX
from pytest_devmatrix.matrix import MatrixError, load
from pytest_devmatrix.matrix.reading.files import DEFINING, builtin_files

OLD_ROCM = device("cupy-rocm", rocm="2.6")
IN_SUITE = f"{CONFORMANCE_PREFIX}test_x.py::test"


@pytest.fixture
def write(tmp_path):
    def write(name, *rule_ids, head=""):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        rules = (f"id: {id}, when: {{op: lu}}, status: skip" for id in rule_ids)
        path.write_text(text_of(*rules, head=head))
        return path

    return write


def error_of(sources, root):
    with pytest.raises(MatrixError) as raised:
        load(sources, root=root)
    return str(raised.value)


def test_includes_start_at_the_including_file_and_count_once(write, tmp_path):
    common = write("common.yml", "shared", "off", head="devices: [numpy]")
    write("gpu/more/b.yaml", "b", head="include: ../../common.yml")
    top = "include: [more/b.yaml, ../common.yml]\ndisable: [off]\ndevices: [cupy, numpy]"
    (tmp_path / "link.yml").symlink_to(common)
    matrix = load([write("gpu/a.yaml", "a", head=top), tmp_path / "link.yml"], root=tmp_path)
    assert [rule.where for rule in matrix.verdict(cell(op="lu")).rules] == [
        "gpu/a.yaml:6",
        "gpu/more/b.yaml:4",
        "common.yml:4",
    ]
    assert matrix.devices == ("cupy", "numpy")
    assert len(matrix.files) == 3


def test_a_folder_gives_its_yaml_files(write, tmp_path):
    write("m/a.yaml", "a", head="include: .")
    write("m/b.YML", "b")
    write("m/.a.yaml", "hidden")
    write("m/notes.txt", "text")
    assert ids(load([tmp_path / "m"], root=tmp_path).verdict(cell(op="lu"))) == ["a", "b"]


def test_an_include_cycle_is_shown_whole(write, tmp_path):
    write("b.yaml", head="include: [a.yaml]")
    error = error_of([write("a.yaml", head="include: [b.yaml]")], tmp_path)
    assert error == "b.yaml:2:11: include cycle: a.yaml -> b.yaml -> a.yaml"


def test_a_source_that_is_not_there_is_named(write, tmp_path):
    write("common.yaml")
    (tmp_path / "empty").mkdir()
    top = write("a.yaml", head="include: [comon.yaml, builtin:rcom, rocm, empty]\ndisable: [x]")
    assert error_of([top, tmp_path / "zzz"], tmp_path).splitlines() == [
        "a.yaml:2:11: no such file or folder: 'comon.yaml'; did you mean 'common.yaml'?",
        "a.yaml:2:23: unknown built-in matrix 'builtin:rcom'; did you mean 'builtin:rocm'?",
        "a.yaml:2:37: no such file or folder: 'rocm'; did you mean 'builtin:rocm'?",
        "a.yaml:2:43: the folder 'empty' holds no .yaml or .yml file",
        "zzz: no such file or folder",
    ]


def test_two_files_may_not_disagree_since_order_never_matters(write, tmp_path):
    one = write("a.yaml", "same", head="axes: {size: [1], kind: [x], op: [a]}")
    other = write("b.yaml", "same", head="axes: {size: [2], kind: [x], op: [b]}")
    assert error_of([one, other], tmp_path).splitlines() == [
        "b.yaml:2:8: 'size' is defined differently at a.yaml:2; keep only one",
        "b.yaml:4:10: repeated rule id 'same'; the first is at a.yaml:4",
    ]


def test_the_digest_follows_content_alone(write, tmp_path):
    def digest(path):
        return load([path], root=tmp_path).digest

    here, there = write("here/a.yaml", "a"), write("there/b.yaml", "a")
    there.write_bytes(there.read_bytes().replace(b"\n", b"\r\n"))
    assert digest(here) == digest(there) != digest(write("c.yaml", "c"))


def test_built_in_rules_reach_a_projects_tests_only_through_include():
    own, suite = (cell(id, OLD_ROCM, op="logm") for id in ("t.py::test", IN_SUITE))
    assert not matrix_of().verdict(own).rules
    assert "builtin:rocm-complex-blas" in ids(matrix_of().verdict(suite))
    included = matrix_of(head="include: [builtin:rocm]")
    assert "builtin:rocm-complex-blas" in ids(included.verdict(own))


def test_a_built_in_rule_can_be_disabled_and_one_that_is_gone_only_warns():
    matrix = matrix_of(head="disable: [builtin:rocm-complex-blas, builtin:gone]")
    verdict = matrix.verdict(cell(IN_SUITE, OLD_ROCM, op="logm"))
    assert "builtin:rocm-complex-blas" not in ids(verdict)
    [warning] = matrix.warnings(date(2020, 1, 1))
    assert warning.startswith("devmatrix.yaml:2: 'disable' names 'builtin:gone'")


@pytest.mark.parametrize("include", ["", "include: builtin:rocm", "include: builtin:cpu"])
def test_the_rules_of_the_suite_do_not_depend_on_when_their_files_are_read(include):
    every_file = ", ".join(f"builtin:{name}" for name in builtin_files())
    disable = "disable: [builtin:rocm-complex-blas]"
    at_once = matrix_of(head=f"include: [{every_file}]\n{disable}")
    on_demand = matrix_of(head=f"{include}\n{disable}")
    assert [rule.id for rule in on_demand.rules] == [rule.id for rule in at_once.project_rules]
    assert len(on_demand.rules) == len(matrix_of().rules) - 1
    assert not on_demand.notes


def test_the_built_in_files_that_are_read_on_demand_define_nothing():
    for name, path in builtin_files().items():
        sections = set(yaml.safe_load(path.read_bytes())) - {"devmatrix"}
        assert sections == {name if name in DEFINING else "rules"}


def test_a_project_adds_ops_and_replaces_the_rest_in_its_own_tests_only():
    matrix = matrix_of(
        "when: {layout: [nhwc, channels_last]}, status: skip",
        head="""
        axes: {op: [sort, lu], layout: [nhwc], dtype: [half, f4]}
        capabilities: {pool_5d: {needed_by: {op: sort}}}
        profiles: {h100: {device: torch-cuda}}
        """,
    )
    assert matrix.axes()["op"] == (*OPS, "sort")
    assert matrix.axes()["dtype"] == ("float16", "bfloat16", "float32")
    assert matrix.axes()["layout"] == ("nhwc",)
    assert matrix.axes(conformance=True)["layout"] == ("channels_first", "channels_last")
    assert matrix.profiles["h100"].device == "torch-cuda"
    assert matrix.verdict(cell(op="sort")).needs == {"pool_5d"}
    assert matrix.verdict(cell(op="max_pool", ndim=5)).needs == set()
    assert "pool_5d" in matrix.verdict(cell(IN_SUITE, op="max_pool", ndim=5)).needs
    assert "r0" in ids(matrix.verdict(cell(IN_SUITE, layout="channels_last")))


def test_a_matrix_may_list_an_op_that_is_built_in_too():
    matrix = matrix_of("when: {op: softmax}, status: skip", head="axes: {op: [softmax, sort]}")
    assert matrix.axes()["op"] == (*OPS, "sort")
    assert {"softmax", "sort"} <= set(matrix.default_ops)
    assert ids(matrix.verdict(cell(op="softmax"))) == ["r0"]


def test_loading_imports_no_numpy_pytest_or_regex():
    code = (
        "import pathlib, sys; from pytest_devmatrix.matrix import load;"
        "load([], root=pathlib.Path()); print({'numpy', 'pytest', 'regex'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
