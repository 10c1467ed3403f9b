"""The workflows in examples/ci, with their commands run for real and the services simulated."""

import fnmatch
import itertools
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from support.runs import read_timings

from pytest_devmatrix import cli, results
from pytest_devmatrix.shards import Timings, timings

GITHUB = Path(__file__).parents[2] / "examples" / "ci" / "github.yml"
GITLAB = GITHUB.with_name("gitlab.yml")
IDS = [f"test_a.py::test_op[numpy-cpu-{n}]" for n in range(4)]
CHECKOUT = {
    "pytest.ini": "[pytest]\n",
    "devmatrix.yaml": "devmatrix: 1\nprofiles:\n"
    "  h100: {device: numpy-cpu, runner: a}\n  mi300: {device: numpy-cpu, runner: b}\n",
    "test_a.py": "import pytest\n@pytest.mark.devmatrix\n"
    "@pytest.mark.parametrize('n', range(4))\ndef test_op(device, n): pass\n",
}

needs_bash = pytest.mark.skipif(not shutil.which("bash"), reason="the workflows' steps need bash")


class Runner:
    """A fresh working folder. Files travel between runners as mappings from name to content."""

    def __init__(self, tmp_path):
        self.folder = tmp_path / f"runner-{len(list(tmp_path.iterdir()))}"
        self.folder.mkdir()

    def put(self, files, under=""):
        for name, content in files.items():
            path = self.folder / under / name
            path.parent.mkdir(exist_ok=True)
            path.write_text(content)

    def get(self, names):
        paths = [self.folder / name for name in names]
        files = [file for path in paths for file in (path.iterdir() if path.is_dir() else [path])]
        return {str(file.relative_to(self.folder)): file.read_text() for file in files}

    def run(self, script, **variables):
        if script.startswith("pip install"):
            return
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        done = subprocess.run(
            ["bash", "-eo", "pipefail", "-c", script],
            cwd=self.folder,
            env={**os.environ, "PATH": path, **variables},
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode == 0, script + done.stdout + done.stderr


def test_the_github_workflow_passes_actionlint():
    if not shutil.which("actionlint"):
        pytest.skip("actionlint is not on PATH, so the GitHub workflow was not linted")
    done = subprocess.run(["actionlint", GITHUB], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_github_workflow_uses_no_action_that_is_built_on_node_20():
    # The first major version of each whose action.yml says `using: node24`.
    first = {"checkout": 5, "setup-python": 6, "cache": 5}
    first |= {"upload-artifact": 6, "download-artifact": 7}
    used = re.findall(r"uses: actions/([\w-]+)\S*@v(\d+)", GITHUB.read_text())
    assert {name for name, _ in used} == set(first)
    assert [(name, major) for name, major in used if int(major) < first[name]] == []


def run_github_job(job, runner, artifacts, cache, context):
    def filled(text):
        return re.sub(r"\$\{\{ (.*?) \}\}", lambda match: str(context[match[1]]), text)

    for step in job["steps"]:
        action, given = step.get("uses", "").partition("@")[0], step.get("with", {})
        match action.removeprefix("actions/"):
            case "":
                runner.run(
                    filled(step["run"]), GITHUB_OUTPUT="output", GITHUB_STEP_SUMMARY="summary"
                )
            case "checkout":
                runner.put(CHECKOUT)
            case "cache/restore":
                keys = [key for key in cache if key.startswith(given["restore-keys"])]
                runner.put(cache[keys[-1]] if keys else {})
            case "cache/save":
                cache[filled(given["key"])] = runner.get([given["path"]])
            case "upload-artifact":
                files = runner.get(given["path"].split())
                artifacts[filled(given["name"])] = {Path(n).name: text for n, text in files.items()}
            case "download-artifact":
                for name in fnmatch.filter(artifacts, given.get("name") or given["pattern"]):
                    runner.put(artifacts[name], under=given.get("path", ""))
            case other:
                assert other == "setup-python"


@needs_bash
def test_the_github_workflow_plans_from_the_cache_runs_merges_and_keeps_timings(tmp_path, capsys):
    jobs = yaml.safe_load(GITHUB.read_text())["jobs"]
    before = {"h100": Timings(dict.fromkeys(IDS, 500.0)), "mi300": Timings(dict.fromkeys(IDS, 5.0))}
    artifacts, cache = {}, {"timings-1-1": {"timings.json": timings.to_text(before)}}
    context = {"github.run_id": 2, "github.run_attempt": 1}

    run_github_job(jobs["plan"], planner := Runner(tmp_path), artifacts, cache, context)
    [output] = planner.get(["output"])["output"].splitlines()
    entries = json.loads(output.removeprefix("matrix="))["include"]
    assert [entry["runner"] for entry in entries] == ["a", "a", "b"]
    for index, entry in enumerate(entries):
        shard = {"strategy.job-index": index, "matrix.args": entry["args"]}
        run_github_job(jobs["test"], Runner(tmp_path), artifacts, cache, context | shard)
    run_github_job(jobs["merge"], merger := Runner(tmp_path), artifacts, cache, context)

    assert "numpy-cpu" in merger.get(["summary"])["summary"]
    kept = json.loads(cache["timings-2-1"]["timings.json"])["jobs"]["h100"]["tests"]
    assert list(kept) == IDS
    assert max(kept.values()) < 500

    h100_only = [str(merger.folder / "results" / f"{index}.jsonl") for index in (0, 1)]
    assert cli.main(["merge", *h100_only, "--expect", str(merger.folder / "plan.json")]) == 1
    assert "job mi300 is in the plan, but no file has its results" in capsys.readouterr().out


@needs_bash
def test_the_gitlab_pipeline_runs_from_an_empty_cache_and_fills_it(tmp_path):
    pipeline = yaml.safe_load(GITLAB.read_text())
    jobs = [
        {**pipeline.get(job.get("extends"), {}), **job}
        for name, job in pipeline.items()
        if name not in ("stages", "default") and not name.startswith(".")
    ]
    artifacts, cache, job_ids = {}, {}, itertools.count(100)
    for stage in pipeline["stages"]:
        earlier = dict(artifacts)
        for job in (job for job in jobs if job["stage"] == stage):
            for index in range(1, job.get("parallel", 1) + 1):
                runner = Runner(tmp_path)
                runner.put(CHECKOUT | earlier)
                runner.run(
                    "\n".join(job["script"]),
                    **job.get("variables", {}) | {"DEVICE": "numpy-cpu"},
                    CI_NODE_INDEX=str(index),
                    CI_NODE_TOTAL=str(job.get("parallel", 1)),
                    CI_JOB_ID=str(next(job_ids)),
                )
                artifacts |= runner.get(job["artifacts"]["paths"])
                if job.get("cache", {}).get("policy") == "push":
                    cache |= runner.get(job["cache"]["paths"])

    runner = Runner(tmp_path)
    runner.put(artifacts | cache)
    shards = [str(run.header.shard) for run in results.read(runner.folder / "merged.jsonl")]
    assert shards == ["1/2", "2/2", "1/3", "2/3", "3/3"]
    assert list(read_timings(runner.folder / "timings.json", "mi300").tests) == IDS
