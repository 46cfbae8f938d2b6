"""Real reports without PyTorch, and variations of them, for tests of what happens to a report afterwards."""

import json
import sys

from harness import PROGRAM

PYTHON = sys.executable
FAILING = """
    import pickle, threading
    job = {"guard": threading.Lock()}
    pickle.dumps(job)
"""


def real_report(sandbox):
    return sandbox.run(PYTHON, sandbox.write("train.py", FAILING)).report


def save(path, report, **changes):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({**report, **changes}, indent=1))
    return path


def run_under(sandbox, *command, options=(), **variables):
    return sandbox.run(PROGRAM, "run", *options, "--", *command, agent=False, **variables)


def on_github(sandbox):
    """The variables of a step, and the file that takes its summary."""
    summary = sandbox.top / "summary.md"
    summary.write_text("")
    return {
        "GITHUB_ACTIONS": "true",
        "GITHUB_WORKSPACE": sandbox.cwd,
        "GITHUB_STEP_SUMMARY": summary,
    }, summary


def commands_in(log):
    """The lines that GitHub's runner would obey."""
    return [line for line in log.splitlines() if line.lstrip().startswith("::") or "##[" in line]


def digest_of(run):
    """What `serialdiag run` printed last."""
    return run.stderr[run.stderr.rindex("\nserialdiag: ") + 1 :]
