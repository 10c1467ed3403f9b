"""A rule picks the marked entries of a ``parametrize`` by what the check asked, and no others."""

import random

import pytest

SKIP = "pytest.mark.skipif(runtime.is_hip, reason={!r})"


def table(names, rows, reason="r"):
    """A row that starts with ``*`` is marked."""
    mark = f", marks={SKIP.format(reason)}"
    entries = (f"pytest.param({row.lstrip('*')}{mark * row.startswith('*')})" for row in rows)
    return f"@pytest.mark.parametrize({names!r}, [{', '.join(entries)}])\ndef test({names}): ...\n"


@pytest.mark.parametrize(
    ("names", "rows", "reason", "picked"),
    [
        ("atol, dtype", ["1e-5, np.float32", "*0.01, np.float16"], "r", [{"dtype": "float16"}]),
        ("n, dtype", ["1, np.float32", "*2, np.float16"], "r", [{"dtype": "float16"}]),
        ("n, dtype", ["*1, torch.bfloat16"], "no bf16", [{"dtype": "bfloat16"}]),
        ("n, dtype", ["*1, np.float16", "*2, np.float32"], "r", [None]),
        ("mode, dtype", ["'a', np.int8", "*'wrap', np.int16"], "cannot wrap", [{"mode": "wrap"}]),
        ("lr, n", ["0.1, 1", "*0.2, 2", "*0.3, 3"], "r", [{"n": [2, 3]}]),
        ("model, n", ["make(), 1", "*make(), 2"], "r", [{"n": 2}]),
        ("m, n", ["*1, 1", "*2, 2", "1, 2", "2, 1"], "r", [{"m": 1, "n": 1}, {"m": 2, "n": 2}]),
    ],
)
def test_the_parameters_that_a_rule_names(project, names, rows, reason, picked):
    project.write(table(names, rows, reason))
    assert [rule["when"].get("params") for rule in project.rules()] == picked


@pytest.mark.parametrize(
    ("names", "rows"),
    [
        ("n, rtol", ["1, 0.1", "*1, 0.2"]),
        ("n, model", ["1, a()", "*1, b()"]),
        ("n", ["1", "*1"]),
        ("n", ["'float32'", "*np.float32"]),
        ("n", ["1", "*{2}"]),
    ],
)
def test_it_stays_if_only_a_tolerance_or_nothing_tells_the_entry_apart(project, names, rows):
    assert project.write(table(names, rows)).only()["verdict"] == "manual"


def test_the_rules_pick_exactly_the_marked_entries_of_random_tables(project):
    rng, tables = random.Random(0), {}
    for number in range(40):
        rows = {tuple(rng.randrange(n) for n in (2, 3, 9)): rng.random() < 0.7 for _ in range(12)}
        tables[f"test_{number}.py"] = rows
        written = ("*" * marked + str(row)[1:-1] for row, marked in rows.items())
        project.write(table("a, b, c", written), f"test_{number}.py")
    rules = project.rules()

    def among(value, listed):
        return value in listed if isinstance(listed, list) else value == listed

    def holds(condition, values):
        return all(among(values[k], v) for k, v in condition.get("params", {}).items())

    assert any("unless" in rule for rule in rules)
    for file, rows in tables.items():
        own = [rule for rule in rules if among(f"{file}::test", rule["when"]["source"])]
        for row, marked in rows.items():
            values = dict(zip("abc", row, strict=True))
            assert marked == any(
                holds(rule["when"], values)
                and not ("unless" in rule and holds(rule["unless"], values))
                for rule in own
            )
