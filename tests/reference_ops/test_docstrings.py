import doctest
import inspect
import re
import sys

import pytest

import reference_ops


class EitherZero(doctest.OutputChecker):
    """The sign of a sum that cancels depends on the processor's BLAS kernel."""

    def check_output(self, want, got, optionflags):
        want, got = (re.sub(r"[-+ ]*(?<![\d.])(0\.?0*)(?![\d.])", r"\1", t) for t in (want, got))
        return super().check_output(want, got, optionflags)


@pytest.mark.parametrize("name", reference_ops.__all__)
def test_every_public_name_has_an_example_that_holds(name):
    public = getattr(reference_ops, name)
    names = {**vars(sys.modules[public.__module__]), **dict(inspect.getmembers(reference_ops))}
    examples = doctest.DocTestFinder().find(public, globs=names)
    outcomes = [doctest.DocTestRunner(EitherZero()).run(example) for example in examples]
    assert any(outcome.attempted for outcome in outcomes)
    assert not any(outcome.failed for outcome in outcomes)
