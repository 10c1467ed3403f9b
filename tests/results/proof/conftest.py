import pytest
from support.suite import Suite

from pytest_devmatrix import cli


@pytest.fixture
def suite(pytester, monkeypatch):
    return Suite(pytester, monkeypatch)


@pytest.fixture
def run(suite):
    """Runs pytest, and gives the name of the results file."""

    def run(name, *args, exits=0, device="numpy"):
        flags = ("-p", "devmatrix", f"--dm-results={name}", f"--dm-device={device}")
        assert suite.pytester.runpytest_inprocess(*flags, *args).ret == exits
        return name

    return run


@pytest.fixture
def command(capsys):
    def command(*args, exits):
        capsys.readouterr()
        status = cli.main(list(map(str, args)))
        out, err = capsys.readouterr()
        assert status == exits, out + err
        return out + err

    return command
