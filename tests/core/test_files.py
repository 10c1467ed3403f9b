import pytest

from pytest_devmatrix.core.errors import BadInputError
from pytest_devmatrix.core.files import replace_file


def test_replacing_keeps_the_permissions_and_the_link(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.write_text("old")
    target.chmod(0o640)
    link.symlink_to(target)
    replace_file(link, "new\r\n")
    assert target.read_bytes() == b"new\r\n" and link.is_symlink()
    assert target.stat().st_mode & 0o777 == 0o640
    assert sorted(tmp_path.iterdir()) == [link, target]


def test_a_place_that_cannot_be_written_is_named(tmp_path):
    with pytest.raises(BadInputError, match="cannot write: Is a directory"):
        replace_file(tmp_path, "text")
