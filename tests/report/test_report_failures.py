"""What the reports tell of a failure: its group, its sizes and where its errors lie."""

import html
import re
from dataclasses import replace

from playwright.sync_api import expect
from support.reports import HOSTILE, cell, rendered, report, run_of, show, square
from support.suite import Suite

from pytest_devmatrix.cli import main
from pytest_devmatrix.core.error_details import ErrorMap
from pytest_devmatrix.core.records import ShrinkRecord
from pytest_devmatrix.results import Failure

WRONG_FROM_ROW_16 = """
    import numpy as np
    from pytest_devmatrix import check_kernel

    def spoilt(result):
        result[16:] *= 1.5
        return result

    @pytest.mark.devmatrix(op="matmul", dtype="float32", only=[])
    def test_product(case):
        case.check(lambda a, b: spoilt(a @ b))

    @pytest.mark.devmatrix(op="double", dtype="float32", phase="forward", only=[])
    def test_own_op(case):
        case.check(lambda x: spoilt(x * 2))

    @pytest.mark.parametrize("m", [4, 16, 17, 64])
    def test_one_call(m):
        x = np.linspace(1, 2, m * 8).reshape(m, 8)
        check_kernel(lambda x: spoilt(x * 2), lambda x: x * 2, (x,))
"""
OWN_OP = """
    def pytest_devmatrix_ops():
        from pytest_devmatrix import Op
        return [Op("double", lambda x: x * 2, shapes={"x": "rows d"}, sizes={"d": 8})]
"""


def test_from_the_report_of_merged_shards_an_author_learns_what_is_wrong(
    page, pytester, monkeypatch
):
    suite = Suite(pytester, monkeypatch)
    suite.conftest(OWN_OP)
    suite.tests(WRONG_FROM_ROW_16)
    suite.matrix()
    for shard in (1, 2):
        suite.run("--tb=no", f"--dm-shard={shard}/2")
        (suite.path / "results.jsonl").rename(f"{shard}.jsonl")
    assert main(["merge", "1.jsonl", "2.jsonl", "-o", "all.jsonl"]) == 1
    assert main(["report", "all.jsonl", "-o", "r.html"]) == 0
    assert main(["report", "all.jsonl", "-o", "r.md"]) == 0
    markdown = html.unescape((suite.path / "r.md").read_text())
    page.goto((suite.path / "r.html").as_uri())

    for name, call, size in [
        ("matmul · float32", "matmul(a=float32[17, 1], b=float32[1, 1])", "m"),
        ("double · float32", "double(x=float32[17, 8])", "rows"),
        ("test_it.py · no dtype", None, "m"),
    ]:
        square(page, f"numpy-cpu · {name}").click()
        group = page.locator("#detail .group")
        expect(group).to_have_count(1)
        if call:
            smallest = f"smallest failing call: {call}\nit passes with: {size}=16"
            assert group.locator("> *").first.text_content() == smallest and smallest in markdown
            expect(page.locator("#failures")).to_contain_text(call)
        else:
            expect(group).to_contain_text("call: kernel(x=float64[17, 8])")
        expect(group.locator(".condition")).to_have_text(f"fails where {size} > 16")
        assert f"**fails where {size} > 16**" in markdown
        expect(group.locator(".errors")).to_contain_text(re.compile(r"lie in \[16:\d+, :\]"))
        right, wrong = (
            group.locator(f".errors .{look}").evaluate_all("all => all.map(e => e.getBBox().y)")
            for look in ("within", "off")
        )
        assert max(right) < min(wrong)
        points = group.locator(".plot a").evaluate_all(
            "all => all.map(e => [e.firstChild.textContent, e.classList[0], e.getBBox().x])"
        )
        passed, failed = (
            [x for title, drawn, x in points if title.startswith(f"{size} =") and drawn == look]
            for look in ("within", "off")
        )
        assert max(passed) < min(failed)
        page.keyboard.press("Escape")
    assert re.search(r"^\.+  0:16 on axis 0$", markdown, re.MULTILINE)


def test_the_line_of_a_group_leads_to_its_cells_whatever_the_filters(page, tmp_path):
    show(page, tmp_path, [run_of("numpy-cpu", [sized(m, 1) for m in (4, 16, 17, 64)])])
    page.select_option("select[name=outcome]", "passed")
    page.click("#failures .link")
    expect(page.locator("#detail .condition")).to_have_text("fails where m > 16")


def sized(m, k, **more):
    outcome, failure = ("failed", Failure(message="too far")) if m > 16 else ("passed", None)
    more = {"failure": failure, "sizes": {"m": m, "k": k}} | more
    return cell("numpy-cpu", "matmul", "float32", outcome, f"-{m}x{k}", **more)


def listed(page):
    return [text.partition("forward-")[2][:-1] for text in page.locator(".id").all_inner_texts()]


def test_sizes_can_be_searched_sorted_and_reached_from_the_plot(page, tmp_path):
    cells = [sized(m, k) for m, k in [(100, 1), (5, 9), (17, 30), (16, 2), (32, 2)]]
    show(page, tmp_path, [run_of("numpy-cpu", cells)])
    page.click("#list")
    assert listed(page) == ["32x2", "5x9", "16x2"]
    page.get_by_text("2 more like it").click()
    expect(page.locator(".alike .cell")).to_have_count(2)
    page.locator(".plot a", has_text="m = 17:").click()
    expect(page.locator(".cell")).to_have_count(1)
    assert listed(page) == ["17x30"]
    page.go_back()
    page.select_option("#sort", label="smallest first")
    assert listed(page) == ["16x2", "5x9", "32x2", "100x1", "17x30"]
    page.select_option("#sort", label="by m")
    page.reload()
    assert listed(page) == ["5x9", "16x2", "17x30", "32x2", "100x1"]
    for words, found in [
        ("m>16", ["17x30", "32x2", "100x1"]),
        ("m <= 17 k=2", ["16x2"]),
        ("m=1", []),
        ("failed k != 2", ["17x30", "100x1"]),
    ]:
        page.keyboard.press("Escape")
        page.fill("#search", words)
        page.keyboard.press("Enter")
        assert listed(page) == found


def test_users_text_stays_text_in_every_part_of_a_failure(page, tmp_path):
    text = f"\x1b[91m{HOSTILE}\x1b[39;49;00m\n```\n<h1>"
    found = ErrorMap(HOSTILE, (2,), (0,), ((0, 1, 2),), (".<",))
    parts = {"kernel_call": text, "notes": (text,), "causes": (text,), "error_map": found}
    failure = Failure(message=text, **parts)
    smallest = sized(17, 1, failure=failure, sizes={HOSTILE: 17})
    shrunk = ShrinkRecord(smallest.id, smallest, (text,), notes=(text,))
    subtests = (
        replace(failure, subtest=HOSTILE),
        replace(failure, error_map=replace(found, edges=())),
    )
    cells = [replace(smallest, shrunk=(shrunk,), subtests=subtests, bound_used=2.37e14)]
    cells.append(sized(4, 1, sizes={HOSTILE: 4}))
    show(page, tmp_path, [run_of("numpy-cpu", cells)])
    page.click("#list")
    for part in (".smallest", ".condition", ".label", ".errors", ".plot"):
        expect(page.locator(f"#detail {part}").first).to_contain_text(
            "<img src=x onerror=hacked=1>"
        )
    expect(page.locator(".errors")).to_have_count(1)
    shown = page.inner_text("#detail")
    assert "2.4e14 times the bound" in shown and "[91m" not in shown and "caused by </s" in shown
    assert page.evaluate("window.hacked") is None and not page.locator("img").count()
    markdown = rendered(report(tmp_path, "r.md", [run_of("numpy-cpu", cells)]))
    assert not re.search(r"<(img|script|h1|em)|\[91m", markdown) and "caused by &lt;/s" in markdown
