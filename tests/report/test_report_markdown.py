import re
from dataclasses import replace

import pytest
from support import runs
from support.reports import HOSTILE, RERUN, cell, rendered, report, run_of

from pytest_devmatrix.cli import main
from pytest_devmatrix.core.status import Outcome
from pytest_devmatrix.results import CellRecord, Failure, FailureKind, RuleRecord


def test_markdown_has_a_map_for_each_device_and_what_needs_a_look(tmp_path):
    lines = report(tmp_path, "r.md").read_text().splitlines()
    for line in (
        "**1 failed, 1 xfailed, 3 passed, 2 skipped, 1 would run, 1 would skip**",
        "| op or file | float16 | float32 |",
        "| conv | –1 | **✗1** ✓1 · 25% |",
        "### cupy-cuda as h100 (assumed, not run)",
        "| conv | (–)1 | ○1 |",
        "| no-half | unsupported | 3 | cupy-rocm, cupy-cuda as h100 | no 16-bit kernel "
        "| m.yaml&#58;3 | [https&#58;//a.example](https://a.example) |",
        "| t.py::test_lu&#91;&#42;-float16-forward&#93; |",
        "| cupy-rocm | 1/1 | 5 | 2.0 | yes |",
    ):
        assert line in lines


def test_users_text_stays_text_in_markdown(tmp_path):
    html = rendered(report(tmp_path, "r.md"))
    tags = set(re.findall(r"<(\w+)", html))
    tables = {"table", "thead", "tbody", "tr", "th", "td"}
    assert tags == {"h2", "h3", "h4", "p", "strong", "ul", "li", "pre", "code", "a", *tables}
    assert re.findall('href="(.*?)"', html) == ["https://a.example"]
    assert "<td>javascript:hacked=1</td>" in html
    assert f"<td>{HOSTILE.replace('<', '&lt;').replace('>', '&gt;')}</td>" in html


def test_markdown_fits_a_step_summary_and_says_what_it_left_out(tmp_path):
    failure = Failure(FailureKind.EXCEPTION, "<" * 4000, "Error")
    jobs = [
        run_of(
            f"rt{n}-npu",
            [
                cell(f"rt{n}-npu", f"{'<' * 300}{op}", "float32", "failed", failure=failure)
                for op in range(250)
            ],
        )
        for n in range(4)
    ]
    path = report(tmp_path, "r.md", jobs)
    assert 2**18 < path.stat().st_size <= 2**20
    assert "**1,000 failed**" in path.read_text() and "more; the HTML report" in path.read_text()


def test_one_device_in_two_jobs_has_two_maps(tmp_path):
    text = report(tmp_path, "r.md", runs.job(1, "mi300") + runs.job(1, "mi50")).read_text()
    assert "### cupy-rocm in mi300" in text and "### cupy-rocm in mi50" in text


def test_the_output_must_be_a_report_and_not_an_input(tmp_path, capsys):
    [file] = runs.save([replace(runs.job(1)[0], source="in.md")], tmp_path)
    assert main(["report", file, "-o", file]) == main(["report", file, "-o", "r.pdf"]) == 4
    errors = capsys.readouterr().err
    assert "would overwrite a results file" in errors and "must end in .html or .md" in errors


def test_a_failure_has_its_line_its_seed_and_its_command(tmp_path):
    html = rendered(report(tmp_path, "r.md"))
    assert "<td>t.py:12</td>\n<td>7</td>" in html
    assert f'<code class="language-sh">{RERUN}\n</code>' in html


def test_a_long_error_keeps_its_end(tmp_path):
    failure = Failure(FailureKind.EXCEPTION, "first" + "\nmiddle" * 300 + "\nthe cause", "Error")
    failed = [cell("numpy-cpu", "lu", "float32", "failed", failure=failure)]
    html = rendered(report(tmp_path, "r.md", [run_of("numpy-cpu", failed)]))
    assert "<td>Error: first</td>" in html
    assert re.search(
        r"Error: first\nmiddle.*characters left out.*middle\nthe cause\n</code>", html, re.S
    )


def test_joiners_are_kept_and_what_reorders_text_is_not(tmp_path):
    spelled = "\u0645\u06cc\u200c\u0634\u0648\u062f \U0001f469\u200d\U0001f52c"
    skipped = [cell("numpy-cpu", "lu", "float32", "skipped", reason=f"{spelled}\u202e\nend")]
    html = rendered(report(tmp_path, "r.md", [run_of("numpy-cpu", skipped)]))
    assert f"<td>{spelled} end</td>" in html


def test_a_link_cannot_break_out_of_its_brackets(tmp_path):
    rule = RuleRecord("r", "why", "m.yaml:1", link="https://a.example/a)|<b>?c=1&copy;")
    run = run_of("numpy-cpu", [cell("numpy-cpu", "lu", "float32", "passed", rules=("r",))])
    html = rendered(report(tmp_path, "r.md", [runs.with_header(run, rules=(rule,))]))
    assert re.findall('href="(.*?)"', html) == ["https://a.example/a%29%7C%3Cb%3E?c=1&amp;copy;"]


def test_unmarked_tests_have_a_map_for_each_of_their_devices(tmp_path):
    cells = [
        CellRecord(f"a/t.py::test_it[{device}]", device, outcome, marked=False)
        for device, outcome in [("numpy-cpu", Outcome.PASSED), ("jax-cpu", Outcome.XFAILED)]
    ]
    text = report(tmp_path, "r.md", [run_of("numpy-cpu", cells)]).read_text()
    maps = re.findall(r"### (\S+-cpu)\n.*?\| a/t.py \| (\S+) \|", text, re.DOTALL)
    assert maps == [("jax-cpu", "!1"), ("numpy-cpu", "✓1")]


@pytest.mark.parametrize("name", ["r.md", "r.html"])
def test_a_report_replaces_a_report_and_nothing_else(tmp_path, name):
    report(tmp_path, name)
    report(tmp_path, name).write_text("# My notes")
    assert main(["report", str(tmp_path / "numpy-cpu-1.jsonl"), "-o", str(tmp_path / name)]) == 4
    assert (tmp_path / name).read_text() == "# My notes"


@pytest.mark.parametrize("name", ["r.md", "r.html"])
def test_a_file_name_in_another_encoding_is_spelt_out(tmp_path, name):
    unrun = [CellRecord("caf\udce9.py::test_it", "numpy-cpu", Outcome.NOT_RUN)]
    assert "caf\\udce9.py" in report(tmp_path, name, [run_of("numpy-cpu", unrun)]).read_text()
