"""When reporting itself goes wrong, the host carries on and the user is told."""

import os
import shutil

import pytest
from harness import LIBRARY, PROGRAM, paths, read_reports
from scenario_runs import run_scenarios

pytestmark = pytest.mark.needs(names=["local"])


@pytest.fixture(scope="module")
def mishaps(module_sandbox, one_env):
    return run_scenarios(module_sandbox, one_env, "mishaps.py", PROGRAM)


def test_the_host_behaves_as_without_the_agent(mishaps, sandbox, one_env):
    stock = run_scenarios(sandbox, one_env, "mishaps.py", PROGRAM, agent=False)
    assert [run.outcome for run in mishaps.values()] == [run.outcome for run in stock.values()]


@pytest.mark.parametrize(
    "name, words",
    [
        ("bad setting", "SERIALDIAG_TIMEOUT=soon is not a number"),
        ("unwritable folder", "/dev/null/reports: Not a directory"),
        ("no folder at all", "not saved"),
        ("missing", "the reporter could not be started"),
        ("killed", "the reporter was killed by signal 9"),
        ("killed once", "the reporter was killed by signal 9"),
        ("hangs", "the reporter did not finish in time"),
        ("full disk", "File too large"),
    ],
)
def test_the_user_is_told(mishaps, name, words):
    assert mishaps[name].stderr.startswith("serialdiag:")
    assert words in mishaps[name].stderr


def test_the_diagnosis_is_printed_even_if_it_cannot_be_saved(mishaps, module_sandbox):
    assert ".no_folder_at_all" in mishaps["no folder at all"].stderr
    assert ".full_disk" in mishaps["full disk"].stderr
    assert list((module_sandbox.top / "reports-1/full disk").iterdir()) == []


def test_a_private_temporary_folder_stands_in(mishaps, module_sandbox):
    folder = module_sandbox.cwd / f"serialdiag-{os.geteuid()}"
    assert [paths(report) for report in read_reports(folder)] == [[".unwritable_folder"]]
    assert folder.stat().st_mode & 0o777 == 0o700


def test_a_lost_examination_gives_a_report_that_does_not_guess(mishaps):
    report = mishaps["killed once"].report
    assert (report["cause"]["id"], report["culprits"], report["complete"]) == ("unknown", [], False)


def test_the_report_is_written_though_stderr_is_broken(mishaps):
    assert paths(mishaps["broken stderr"].report) == [".unheard"]


def test_a_disabled_agent_is_silent(mishaps):
    assert (mishaps["disabled"].stderr, mishaps["disabled"].reports) == ("", [])


def test_repeats_raise_the_count_of_one_report(mishaps):
    assert mishaps["repeats"].report["count"] == 100
    assert mishaps["repeats"].stderr.count("serialdiag:") < 10


def test_the_library_works_alone_and_runs_no_stranger_beside_it(sandbox, one_env):
    library = shutil.copy(LIBRARY, sandbox.top)
    stranger = sandbox.top / "serialdiag"
    stranger.write_text("#!/bin/sh\ntouch stranger-ran\n")
    stranger.chmod(0o755)
    source = """
        import torch, torchscript
        model = torch.nn.Identity()
        model.rng = torch.eye(2).to_mkldnn()
        scripted = torchscript.script(model)
        torchscript.save(scripted, "model.pt")
    """
    run = sandbox.python(one_env, source, LD_PRELOAD=library, SERIALDIAG_DIR=None)
    (report,) = read_reports(sandbox.cwd / "serialdiag-reports")
    assert (report["api"], report["root"], paths(report)) == ("torch.jit.save", "scripted", [".rng"])
    assert (report["location"]["file"], report["location"]["line"]) == ("train.py", 5)
    assert {frame["language"] for frame in report["frames"]} == {"native", "python"}
    assert run.stderr.index("Traceback") < run.stderr.index("serialdiag:")
    assert not (sandbox.cwd / "stranger-ran").exists()
