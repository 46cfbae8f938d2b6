"""Runs `serialdiag inspect` for the tests of it."""

import json
import subprocess

from harness import HANG_LIMIT_S, PROGRAM


def inspect(*arguments):
    """The description of each file. The exit status must be the gravest of theirs."""
    command = [PROGRAM, "inspect", "--json", *arguments]
    run = subprocess.run(command, capture_output=True, text=True, timeout=HANG_LIMIT_S)
    descriptions = [json.loads(line) for line in run.stdout.splitlines()]
    assert descriptions, run.stderr
    assert run.returncode == min((found["status"] for found in descriptions if found["status"]), default=0)
    return descriptions
