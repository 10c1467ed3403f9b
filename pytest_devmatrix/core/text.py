"""The one place where the bytes of a user's file become text."""

from __future__ import annotations

import codecs
import json


class NotTextError(ValueError):
    """The bytes are damaged, or in an encoding such as Latin-1 that can only be guessed."""

    def __init__(self, error: UnicodeDecodeError) -> None:
        byte, encoding = error.object[error.start], error.encoding.upper()
        super().__init__(f"byte 0x{byte:02X} is not valid {encoding}")
        before = error.object[: error.start].decode(error.encoding).removeprefix("\ufeff")
        self.line, self.column = line_and_column(before, len(before))


def decode_text(data: bytes, *, may_be_cut: bool = False) -> str:
    """Decode UTF-8, UTF-16 or UTF-32. The byte order mark is dropped, and line ends are kept.

    With `may_be_cut`, half a character at the very end is dropped too, and is no error.
    """
    decoder = codecs.getincrementaldecoder(json.detect_encoding(data))()
    try:
        # A script that adds a mark to a marked file leaves two.
        return decoder.decode(data, final=not may_be_cut).lstrip("\ufeff")
    except UnicodeDecodeError as error:
        raise NotTextError(error) from None


def encode_like(original: bytes, text: str) -> bytes:
    """Encode `text` as the file `original` was encoded, so that an edit changes nothing else."""
    encoding = json.detect_encoding(original)
    if original.startswith((codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)):
        # Python's "utf-16" and "utf-32" would write the machine's own byte order.
        return f"\ufeff{text}".encode(f"{encoding}-be")
    return text.encode(encoding)


def line_and_column(text: str, offset: int) -> tuple[int, int]:
    """Return the place of ``text[offset]``, counted from 1 as editors count."""
    lines = text[:offset].replace("\r\n", "\n").replace("\r", "\n").split("\n")
    return len(lines), len(lines[-1]) + 1
