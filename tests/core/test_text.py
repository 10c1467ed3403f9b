import pytest

from pytest_devmatrix.core.text import NotTextError, decode_text, encode_like

TEXT = "a: größe\r\nb: 😀"


@pytest.mark.parametrize("mark", ["", "\ufeff"], ids=["unmarked", "marked"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_text_is_read_and_written_back_as_it_was_saved(encoding, mark):
    data = (mark + TEXT).encode(encoding)
    assert decode_text(data) == TEXT
    assert encode_like(data, TEXT + "!") == (mark + TEXT + "!").encode(encoding)
    assert decode_text(data[:-1], may_be_cut=True) == TEXT[:-1]
    with pytest.raises(NotTextError) as raised:
        decode_text(data[:-1])
    assert (raised.value.line, raised.value.column) == (2, 4)


def test_another_encoding_is_never_guessed():
    with pytest.raises(NotTextError, match="byte 0xF6 is not valid UTF-8"):
        decode_text("größe\n".encode("cp1252"), may_be_cut=True)
