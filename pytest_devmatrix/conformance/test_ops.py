"""The test of each family that has no file of its own.

A cell's id holds its file's name, and users' rules and timings name ids, so those files stay.
"""

from pathlib import Path

from pytest_devmatrix.conformance.suite import family_test
from pytest_devmatrix.core.ops import FAMILIES

globals().update(
    (f"test_{family}", family_test(family))
    for family in FAMILIES
    if not Path(__file__).with_name(f"test_{family}.py").exists()
)
