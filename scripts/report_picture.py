"""Redraw docs/report.png: the report of some right kernels, and of a product that is not.

It needs Chromium on the PATH, or DEVMATRIX_TEST_CHROMIUM.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "tests"))

from support.browser import chromium  # noqa: E402

TESTS = """
import pytest

import reference_ops

pytestmark = pytest.mark.devmatrix(dtype=["float32", "float64"], phase="forward")


@pytest.mark.devmatrix(op="matmul")
def test_product(case):
    def product(a, b):
        result = a @ b
        result[..., 16:, :] = 0
        return result

    case.check(product)


@pytest.mark.devmatrix(
    op=["attention", "avg_pool", "fft", "layer_norm", "max_pool", "softmax"], only=[]
)
def test_others(case, op):
    case.check(getattr(reference_ops, op))
"""
# The list of cells covers half of the page. For the picture, the page is narrowed to lie beside it.
SIDE_BY_SIDE = """() => {
  document.body.style.width = `${innerWidth - detail.offsetWidth}px`;
  detail.close();
  detail.show();
  Object.assign(detail.style, { position: "fixed", top: 0, zIndex: 2 });
  document.activeElement.blur();
  scrollTo(0, 0);
}"""


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "test_kernels.py").write_text(TESTS)
        (folder / "pytest.ini").write_text("[pytest]\naddopts = -p no:randomly\n")
        run = ["pytest", "-q", "--tb=no", "--dm-device=numpy", "--dm-results=results.jsonl"]
        subprocess.run([sys.executable, "-m", *run], cwd=folder, check=False)
        report = ["pytest_devmatrix", "report", "results.jsonl", "-o", "report.html"]
        subprocess.run([sys.executable, "-m", *report], cwd=folder, check=True)
        with chromium() as browser:
            page = browser.new_page(viewport={"width": 1440, "height": 880}, color_scheme="light")
            page.goto((folder / "report.html").as_uri())
            page.locator(".square.failed").first.click()
            page.evaluate(SIDE_BY_SIDE)
            page.mouse.move(0, 0)
            page.screenshot(path=ROOT / "docs" / "report.png")


if __name__ == "__main__":
    main()
