import re

import regex

from pytest_devmatrix.matrix.verdicts import timed_search


def test_a_search_that_only_waited_for_a_busy_machine_gets_longer(monkeypatch):
    search = regex.search

    def held_up(*arguments, timeout):
        if timeout < 3 * timed_search.LIMIT_SECONDS:
            raise TimeoutError
        return search(*arguments)

    monkeypatch.setattr(regex, "search", held_up)
    assert timed_search.search(re.compile("too many"), "it has too many axes")
