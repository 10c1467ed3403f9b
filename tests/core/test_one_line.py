"""Text that is shown on one line is not cut where it would mislead."""

import pytest

from pytest_devmatrix.core.one_line import one_line, opening_of, without_colours


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("It has no kernel. The vendor says that one will come.", "It has no kernel."),
        ("the library has no kernel for this dtype at all", "the library has no kernel..."),
        ("x" * 50, "x" * 27 + "..."),
    ],
)
def test_a_long_text_ends_with_a_sentence_or_else_a_word(text, shown):
    assert one_line(text, 30) == shown


def test_a_first_line_that_only_leads_up_to_the_next_gets_it():
    assert opening_of("\nArrays differ:\n\n  1 != 2\nmore") == "Arrays differ: 1 != 2"
    assert opening_of("Arrays differ\n  1 != 2") == "Arrays differ"


def test_colours_and_links_go_even_if_one_was_cut_short():
    text = "\x1b[0m\x1b[91m- a\x1b[39;49;00m \x1b]8;;file:///x\x1b\\b\x1b]8;;\x1b\\ \x1b[39;4..."
    assert without_colours(text) == "- a b ..."
