import pytest
from support.browser import CHROMIUM, chromium
from support.reports import report


@pytest.fixture(scope="module")
def browser():
    if CHROMIUM is None:
        pytest.skip("needs Chromium on the PATH, or DEVMATRIX_TEST_CHROMIUM")
    with chromium() as started:
        yield started


@pytest.fixture
def page(browser, tmp_path):
    page = browser.new_page(color_scheme="light")
    page.set_default_timeout(15_000)
    problems, requests = [], []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda message: problems.append(message.text))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(report(tmp_path, "r.html").as_uri())
    yield page
    page.close()
    assert problems == [] and all("/r.html" in url for url in requests)
