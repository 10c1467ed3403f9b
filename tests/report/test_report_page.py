"""Finding one's way in the HTML report: its maps, filters, lists and links."""

import re
from dataclasses import replace

import pytest
from playwright.sync_api import expect
from support import runs
from support.reports import HOSTILE, RERUN, cell, report, run_of, sample, show, square

from pytest_devmatrix.core.status import Outcome
from pytest_devmatrix.results import CellRecord, Failure, FailureKind, RuleRecord


def test_a_click_leads_from_a_square_to_its_errors_and_rules(page):
    conv = square(page, "cupy-rocm · conv · float32")
    expect(conv).to_have_text("✗1 ✓1")
    expect(conv).to_have_attribute("title", re.compile("at worst 25% of the bound"))
    conv.click()
    expect(page.locator("#detail .cell")).to_have_count(2)
    expect(page.locator("#detail .cell").first).to_contain_text("as accurate as TF32")
    page.keyboard.press("Escape")
    square(page, "cupy-rocm · lu · float16").click()
    expect(page.locator("#detail .rule")).to_contain_text("no 16-bit kernel m.yaml:3")
    expect(page.locator("#detail .rule a")).to_have_attribute("href", "https://a.example")


def test_filters_narrow_the_maps_the_totals_and_the_rules(page):
    squares = page.locator(".square")
    expect(squares).to_have_count(8)
    for name, value, left in [
        ("device", "numpy-cpu", 2),
        ("outcome", "skipped", 2),
        ("outcome", "would skip", 1),
        ("op", "lu", 2),
        ("dtype", "float16", 4),
        ("rule", "odd", 1),
        ("phase", "backward", 1),
    ]:
        page.select_option(f"select[name={name}]", label=value)
        expect(squares).to_have_count(left)
        page.select_option(f"select[name={name}]", label="all")
    page.fill("#search", "tf32")
    expect(page.locator("#totals")).to_have_text("✗ 1 failed")
    expect(page.locator("#rules")).to_be_hidden()
    page.fill("#search", "nothing like it")
    expect(page.locator("#panels")).to_have_text("No cell matches.")


def test_users_text_stays_text_in_the_page(page):
    square(page, "cupy-rocm · lu · float32").click()
    for part in (".cell .id", ".cell pre", ".rule"):
        expect(page.locator(f"#detail {part}")).to_contain_text(HOSTILE)
    assert page.evaluate("window.hacked") is None
    expect(page.locator("#detail .rule")).to_contain_text("javascript:hacked=1")
    expect(page.locator("img, a[href^=javascript]")).to_have_count(0)


def test_what_ran_and_what_was_declared_differ_without_colour(page):
    expect(square(page, "numpy-cpu · conv · float32")).to_have_css("border-top-style", "solid")
    for name, text in [("as h100 · conv · float32", "○1"), ("as h100 · conv · float16", "(–)1")]:
        expect(square(page, name)).to_have_css("border-top-style", "dashed")
        expect(square(page, name)).to_have_text(text)
    expect(square(page, "cupy-rocm · conv · float16")).to_have_css("border-top-style", "solid")
    expect(page.locator("#panels .profile")).to_contain_text("assumed, not run")


def test_shards_and_what_ran_nowhere_are_listed(page):
    expect(page.locator("#shards tbody tr")).to_have_count(2)
    expect(page.locator("#nowhere li")).to_have_text(["t.py::test_lu[*-float16-forward]"])


def luminance(css):
    channels = [int(value) / 255 for value in re.findall(r"\d+", css)[:3]]
    linear = [c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels]
    return sum(weight * c for weight, c in zip((0.2126, 0.7152, 0.0722), linear, strict=True))


@pytest.mark.parametrize(
    ("scheme", "clicks", "dark"),
    [("light", 0, False), ("dark", 0, True), ("light", 1, True), ("dark", 1, False)],
)
def test_light_and_dark_follow_the_system_or_the_button_and_can_be_read(page, scheme, clicks, dark):
    page.emulate_media(color_scheme=scheme)
    for _ in range(clicks):
        page.click("#theme")
    colours = page.locator("body, .square:not(.skipped, .assumed)").evaluate_all(
        "all => all.map(getComputedStyle).map(style => [style.backgroundColor, style.color])"
    )
    assert (luminance(colours[0][0]) < 0.1) is dark
    for pair in colours:
        darker, lighter = sorted(map(luminance, pair))
        assert (lighter + 0.05) / (darker + 0.05) >= 4.5  # WCAG 2's level AA.


def test_a_long_list_grows_on_request_and_the_focus_goes_to_what_is_new(page, tmp_path):
    cells = [cell("numpy-cpu", "fft", "float32", "passed", f"-{n}") for n in range(150)]
    show(page, tmp_path, [run_of("numpy-cpu", cells)])
    page.click("#list")
    expect(page.locator(".cell")).to_have_count(100)
    page.get_by_text("Show more (50 left)").press("Enter")
    expect(page.locator(".cell").nth(100)).to_be_focused()
    expect(page.locator(".cell")).to_have_count(150)


def test_the_page_gives_the_verdict_and_lists_what_a_finding_is_about(page, tmp_path):
    first, _, third = runs.job(3)
    stopped = runs.with_cells(first, 1, outcome=Outcome.NOT_RUN, reason=HOSTILE)
    show(page, tmp_path, [stopped, third])
    expect(page).to_have_title(re.compile("FAILED · 5 not run, 7 passed"))
    expect(page.locator("#verdict.bad h2")).to_contain_text("the run is not whole")
    expect(page.locator("#verdict")).to_contain_text("shard 2/3 is missing")
    expect(page.locator("#totals")).to_contain_text("4 not run, in lost shards")
    page.get_by_text("1 test never ran").click()
    expect(page.locator("#verdict details[open] li")).to_contain_text(HOSTILE)


def test_each_outcome_has_its_own_count_and_filter(page, tmp_path):
    cells = [
        cell("numpy-cpu", "lu", "float32", outcome, f"-{outcome}-{n}")
        for count, outcome in enumerate(Outcome, 1)
        for n in range(count)
    ]
    show(page, tmp_path, [run_of("numpy-cpu", cells)])
    for count, outcome in enumerate(Outcome, 1):
        word = outcome.replace("_", " ")
        page.select_option("select[name=outcome]", word)
        expect(page.locator("#totals")).to_have_text(re.compile(rf"^\S {count} {word}$"))


def test_a_failing_cell_has_its_line_its_seed_and_a_command_to_copy(page):
    page.get_by_role("button", name="✗ 1 failed").click()
    expect(page.locator(".cell")).to_contain_text("t.py:12 · seed 7")
    page.get_by_role("button", name="Copy").click()
    assert page.evaluate("String(getSelection())") == RERUN


def test_a_tolerance_rule_does_not_hide_a_tests_own_reason(page, tmp_path):
    rule = RuleRecord("loose", "sums in another order", "m.yaml:1", tolerance_factor=4)
    cells = [
        cell("numpy-cpu", "lu", "float32", outcome, outcome, rules=("loose",), reason=reason)
        for outcome, reason in [("xfailed", "upstream bug"), ("skipped", "needs 80 GB")]
    ]
    show(page, tmp_path, [runs.with_header(run_of("numpy-cpu", cells), rules=(rule,))])
    page.click("#list")
    expect(page.locator(".reason")).to_have_text(["upstream bug", "needs 80 GB"])


def test_a_view_survives_reload_back_and_forward(page):
    dtype, squares = page.locator("select[name=dtype]"), page.locator(".square")
    dtype.select_option("float32")
    page.locator("#search").press_sequentially("conv", delay=140)
    square(page, "cupy-rocm · conv · float32").click()
    page.reload()
    expect(page.locator("#detail .cell")).to_have_count(2)
    for step, chosen, words, count, is_open in [
        (page.go_back, "float32", "conv", 3, False),
        (page.go_back, "float32", "", 4, False),
        (page.go_back, "", "", 8, False),
        (page.go_forward, "float32", "", 4, False),
        (page.go_forward, "float32", "conv", 3, False),
        (page.go_forward, "float32", "conv", 3, True),
    ]:
        step()
        expect(squares).to_have_count(count)
        expect(dtype).to_have_value(chosen)
        expect(page.locator("#search")).to_have_value(words)
        expect(page.locator("#detail")).to_be_visible(visible=is_open)


def test_filters_still_apply_on_coming_back_from_another_page(page, tmp_path):
    page.select_option("select[name=op]", "lu")
    show(page, tmp_path, sample())
    page.go_back()
    expect(page.locator("select[name=op]")).to_have_value("lu")
    expect(page.locator(".square")).to_have_count(2)


def test_in_a_list_the_rules_fold_and_a_cell_has_a_link_of_its_own(page):
    page.click("#list")
    page.click("#detail summary")
    expect(page.locator("#detail .rule").first).to_be_hidden()
    page.locator(".cell", has_text="KeyError").get_by_role("link").click()
    expect(page.locator(".cell")).to_have_count(1)
    page.reload()
    expect(page.locator(".cell .id")).to_have_text([sample()[0].cells[-1].id])


def test_a_link_to_what_the_report_lacks_shows_that_and_matches_nothing(page):
    page.goto(f"{page.url}#op=<img src=x>&constructor=1&axis.phase=%")
    expect(page.locator("select[name=op]")).to_have_value("<img src=x>")
    expect(page.locator("#panels")).to_have_text("No cell matches.")
    page.click("#clear")
    expect(page.locator(".square")).to_have_count(8)


def test_search_finds_ops_outcomes_and_several_words(page, tmp_path):
    wrong = Failure(FailureKind.ASSERTION, "too far apart")
    cells = [
        CellRecord(f"t.py::test_{n}", "numpy-cpu", Outcome(outcome), axes={"op": op}, failure=why)
        for n, (op, outcome, why) in enumerate(
            [("my_op", "passed", None), ("my_op", "xpassed", None), ("Other", "failed", wrong)]
        )
    ]
    show(page, tmp_path, [run_of("numpy-cpu", cells)])
    for words, found in [
        ("my_op", [1, 0]),
        ("passed", [0]),
        ("xpassed MY_OP", [1]),
        ("apart other far", [2]),
        ('"far apart"', [2]),
        ('"apart far"', []),
        ("my_op failed", []),
    ]:
        page.press("#list", "/")
        page.keyboard.insert_text(words)
        page.keyboard.press("Enter")
        expect(page.locator("#detail .id")).to_have_text([f"t.py::test_{n}" for n in found])
        page.keyboard.press("Escape")
        expect(page.locator("#detail")).to_be_hidden()


def test_the_keyboard_moves_in_a_map_and_gets_its_place_back(page):
    page.focus("#list")
    for key, name in [
        ("Tab", "cupy-rocm · conv · float16"),
        ("ArrowRight", "cupy-rocm · conv · float32"),
        ("ArrowDown", "cupy-rocm · lu · float32"),
        ("Tab", "numpy-cpu · conv · float16"),
        ("Shift+Tab", "cupy-rocm · lu · float32"),
        ("Enter", "Close"),
        ("Escape", "cupy-rocm · lu · float32"),
    ]:
        page.keyboard.press(key)
        expect(square(page, name)).to_be_focused()
    assert "show" not in page.url.partition("#")[2]


def test_on_a_phone_long_names_push_nothing_off_the_screen(page, tmp_path):
    long = "tests/" + "deeply_nested" * 12 + "/test_it.py"
    wrong = Failure(FailureKind.EXCEPTION, long)
    cells = [CellRecord(f"{long}::test_it", "numpy-cpu", Outcome.FAILED, failure=wrong)]
    cells += [CellRecord(f"{long}::test_no", "numpy-cpu", Outcome.SKIPPED, rules=(long,))]
    dtypes = ("float16", "bfloat16", "float32", "float64", "complex64", "complex128")
    cells += [cell("numpy-cpu", "max_pool", dtype, "passed") for dtype in dtypes]
    page.set_viewport_size({"width": 360, "height": 740})
    show(page, tmp_path, [runs.with_header(run_of("numpy-cpu", cells), job=long)])
    page.click("#fold")
    page.click("#verdict summary")
    boxes = [tile.bounding_box() for tile in page.locator(".square").all()]
    assert len(boxes) == 7 and all(0 < box["x"] <= 350 - box["width"] for box in boxes)
    fits = "element => element.scrollWidth <= element.clientWidth"
    assert page.locator("html").evaluate(fits)
    page.click(".square.failed")
    assert page.locator("#detail").evaluate(fits)


def test_a_failure_is_never_behind_show_more(page, tmp_path):
    cells = [cell("numpy-cpu", f"op{n:03}", "float32", "passed") for n in range(250)]
    cells[-1] = replace(cells[-1], outcome=Outcome.FAILED)
    show(page, tmp_path, [run_of("numpy-cpu", cells)])
    expect(page.locator(".square").first).to_have_text("✗1")
    page.get_by_text("Show more (150 left)").press("Enter")
    expect(page.locator(".square").nth(100)).to_be_focused()
    assert (
        "| op249 | **✗1** |" in (report(tmp_path, "r.md", [run_of("numpy-cpu", cells)])).read_text()
    )


def test_a_link_to_a_square_survives_a_second_job_and_its_going(page, tmp_path):
    one, other = runs.job(1, "mi300"), runs.job(1, "mi50")
    for before, after, count in [(one, one + other, 8), (one + other, one, 4)]:
        show(page, tmp_path, before)
        page.locator(".square").first.click()
        link = page.url
        page.goto("about:blank")
        report(tmp_path / "other", "r.html", after)
        page.goto(link)
        expect(page.locator("#detail .cell")).to_have_count(count)


def test_a_missing_shard_has_a_row(page, tmp_path):
    first, _, third = runs.job(3)
    show(page, tmp_path, [first, third])
    expect(page.locator("#shards tbody tr").nth(1)).to_have_text(re.compile(r"2/3\s*\?\s*missing"))
    assert (
        "| mi300 | 2/3 | ? |  | **missing** |"
        in report(tmp_path, "r.md", [first, third]).read_text()
    )
