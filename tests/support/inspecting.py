"""Running the commands that inspect a matrix, in this process."""

from importlib import import_module

from pytest_devmatrix import cli

# pytester forgets the modules that a test imported, and some cannot be imported twice.
for _name in ("array_api_compat.numpy", "ml_dtypes", "yaml"):
    import_module(_name)
for _name in ("backends", "plugin.activation", "lint.check", "lint.explain"):
    import_module(f"pytest_devmatrix.{_name}")

UNREADABLE = {
    "missing": (None, "no such file"),
    "empty": ("", "the file is empty"),
    "damaged": ("devmatrix: 1\nrules: [{", "not valid YAML"),
    "newer": ("devmatrix: 2\n", "upgrade pytest-devmatrix"),
}


class Project:
    def __init__(self, pytester, capsys):
        self.path, self._capsys = pytester.path, capsys
        self.write("pytest.ini", "[pytest]\n")

    def write(self, name, text):
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_text(text, encoding="utf-8")

    def run(self, *arguments, exits=0):
        """What the command printed: on standard error if it refused, and then nothing else."""
        status = cli.main(arguments)
        out, err = self._capsys.readouterr()
        assert status == exits, out + err
        if exits == cli.BAD_INPUT:
            assert out == ""
            return err
        return out

    def refuses_matrix(self, kind, *arguments):
        text, cause = UNREADABLE[kind]
        if text is not None:
            self.write("bad.yaml", text)
        error = self.run(*arguments, "--matrix", "bad.yaml", exits=cli.BAD_INPUT)
        return "bad.yaml" in error and cause in error
