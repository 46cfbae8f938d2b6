"""Each folder of tests/cases is a program with a known answer (see its README)."""

import json

import pytest
from harness import ROOT, Env, paths

CASES = ROOT / "tests/cases"
# These describe the process. A fact that appears only there has not been explained.
BACKGROUND = ("environment", "frames", "error")


def pytest_generate_tests(metafunc):
    chosen = metafunc.config.getoption("envs").split()
    runnable = []
    for path in sorted(CASES.glob("*/expect.json")):
        expect = json.loads(path.read_text())
        available = {expect["env"], expect.get("setup_env", expect["env"])} <= set(chosen)
        case_env = Env(expect["env"] if available else "none")
        runnable.append(pytest.param(path.parent, expect, case_env, id=path.parent.name))
    metafunc.parametrize("case, expect, case_env", runnable)


def is_at_or_below(path, expected):
    return path == expected or path.startswith((expected + ".", expected + "["))


def check_report(report, expect):
    assert (report["operation"], report["cause"]["id"]) == (expect["operation"], expect["cause"])
    assert report["cause"]["fixes"]
    assert report["frames"]
    wanted = [culprit["path"] for culprit in expect["culprits"]]
    for path in wanted:
        assert any(is_at_or_below(found, path) for found in paths(report)), f"misses {path}"
    for found in paths(report) if wanted else ():
        assert any(is_at_or_below(found, path) for path in wanted), f"wrongly blames {found}"
    findings = json.dumps({k: v for k, v in report.items() if k not in BACKGROUND}, ensure_ascii=False)
    for fact in expect["mentions"]:
        assert fact.lower() in findings.lower()


def test_case(sandbox, case, expect, case_env):
    if (case / "setup.py").exists():
        setup = sandbox.python(Env(expect.get("setup_env", expect["env"])), case / "setup.py", agent=False)
        assert setup.status == 0, setup.stderr
    run = sandbox.python(case_env, case / "case.py")
    assert expect["error"] in run.stdout + run.stderr
    assert bool(run.status) == bool(expect["error"])
    assert ("serialdiag:" in run.stderr) == bool(expect["operation"]), run.stderr
    if expect["operation"]:
        check_report(run.report, expect)
    else:
        assert run.reports == []
