"""`serialdiag run` stands in for its command, and sums up afterwards."""

import os
import pty
import shutil
import signal
import subprocess
from xml.etree import ElementTree

import pytest
from harness import HANG_LIMIT_S, LIBRARY, PROGRAM
from made_reports import FAILING, PYTHON, commands_in, digest_of, on_github, run_under

# Answers each signal with a line, and ends at SIGUSR1.
LISTENER = """
    import os, signal
    watched = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1}
    signal.pthread_sigmask(signal.SIG_BLOCK, watched)
    print("ready", os.isatty(0) and os.tcgetpgrp(0) == os.getpgrp(), flush=True)
    while True:
        name = signal.sigwait(watched).name
        print(name, flush=True)
        if name == "SIGUSR1":
            break
"""


@pytest.mark.parametrize(("script", "status"), [("exit 0", 0), ("exit 7", 7), ("kill -TERM $$", -15)])
def test_a_healthy_command_ends_as_it_would_and_nothing_is_added(sandbox, script, status):
    run = run_under(sandbox, "sh", "-c", f"echo out; {script}")
    assert (run.status, run.stdout, run.stderr) == (status, "out\n", "")
    assert not sandbox.reports.exists()


def test_a_command_that_cannot_run_is_explained(sandbox):
    missing = run_under(sandbox, "no-such-command")
    assert (missing.status, "cannot run 'no-such-command'" in missing.stderr) == (127, True)
    assert run_under(sandbox, sandbox.write("plain.txt", "text")).status == 126
    lost = run_under(sandbox, "true", SERIALDIAG_LIBRARY="gone.so")
    assert (lost.status, "gone.so" in lost.stderr) == (125, True)


def test_signal_dispositions_and_descriptors_are_inherited_unchanged(sandbox):
    probe = ["sh", "-c", "ls /proc/$$/fd; exec grep -E '^Sig(Blk|Ign)' /proc/self/status"]
    habits = ["env", "--ignore-signal=HUP,CHLD", "--block-signal=USR2"]
    direct = sandbox.run(*habits, *probe, agent=False)
    assert sandbox.run(*habits, PROGRAM, "run", *probe, agent=False).stdout == direct.stdout != ""


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_each_signal_arrives_once(sandbox, send):
    command = [PROGRAM, "run", PYTHON, sandbox.write("listener.py", LISTENER)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True) as process:
        assert process.stdout.readline().startswith("ready")
        for number in signal.SIGHUP, signal.SIGINT:
            send(process.pid, number)
            assert process.stdout.readline() == number.name + "\n"
        # Relayed after whatever else is, so a second copy of the others would come before it.
        process.send_signal(signal.SIGTERM)
        assert process.stdout.readline() == "SIGTERM\n"
        process.send_signal(signal.SIGUSR1)
        assert process.communicate(timeout=HANG_LIMIT_S)[0] == "SIGUSR1\n"
    assert process.returncode == 0


def test_the_command_has_the_terminal(sandbox):
    ours, theirs = pty.openpty()
    command = ["setsid", "--ctty", PROGRAM, "run", PYTHON, sandbox.write("listener.py", LISTENER)]
    with subprocess.Popen(command, stdin=theirs, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline() == "ready True\n"
        os.write(ours, b"\x03")
        assert process.stdout.readline() == "SIGINT\n"
        process.send_signal(signal.SIGUSR1)
        assert process.communicate(timeout=HANG_LIMIT_S)[0] == "SIGUSR1\n"
    os.close(ours)
    os.close(theirs)


def test_the_command_does_not_outlive_a_killed_run(sandbox):
    command = [PROGRAM, "run", PYTHON, sandbox.write("listener.py", LISTENER)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        process.stdout.readline()
        process.kill()
        assert process.communicate(timeout=HANG_LIMIT_S)[0] == ""


def test_an_earlier_preload_stays_first_and_ours_is_not_repeated(sandbox):
    run = run_under(sandbox, PROGRAM, "run", "printenv", "LD_PRELOAD", LD_PRELOAD="libm.so.6")
    assert run.stdout == f"libm.so.6:{LIBRARY}\n"


def test_a_program_built_with_asan_starts(sandbox):
    source = sandbox.write("main.c", "int main(void) { return 42; }")
    subprocess.run(["gcc", "-fsanitize=address", "-o", sandbox.cwd / "checked", source], check=True)
    assert run_under(sandbox, "./checked", ASAN_OPTIONS="detect_leaks=0").status == 42


def test_an_installation_may_have_spaces_in_its_path(sandbox):
    folder = sandbox.top / "my tools"
    folder.mkdir()
    program = shutil.copy(PROGRAM, folder)
    shutil.copy(LIBRARY, folder)
    script = sandbox.write("train.py", FAILING)
    assert sandbox.run(program, "run", PYTHON, script, agent=False, TMPDIR=sandbox.top).report["culprits"]


def test_the_digest_has_the_failures_of_this_run_once_each(sandbox):
    sandbox.write("train.py", FAILING)
    sandbox.write("old.py", FAILING)
    sandbox.write("sub/other.py", FAILING.replace("guard", "latch"))
    run_under(sandbox, PYTHON, "old.py", SERIALDIAG_DIR=None)
    job = f"cd sub; {PYTHON} other.py; cd ..; {PYTHON} train.py; {PROGRAM} run {PYTHON} train.py; exit 3"
    run = run_under(sandbox, "sh", "-c", job, options=["--junit", "out/junit.xml"], SERIALDIAG_DIR=None)
    digest = digest_of(run)
    assert run.status == 3
    assert digest.startswith("serialdiag: 2 distinct failures in 3 reports")
    assert digest.index("['latch']") < digest.index("['guard']") < digest.index("2 times")
    assert "old.py" not in digest
    cases = ElementTree.parse(sandbox.cwd / "out/junit.xml").findall(".//testcase")
    assert [case.get("file") for case in cases] == ["other.py", "train.py"]
    assert "['guard']" in cases[1].find("failure").text


def test_junit_without_failures_has_one_passing_case(sandbox):
    run_under(sandbox, "true", options=["--junit", "junit.xml"])
    (case,) = ElementTree.parse(sandbox.cwd / "junit.xml").findall(".//testcase")
    assert case.find("failure") is None


def test_the_digest_finds_reports_that_their_folder_refused(sandbox):
    script = sandbox.write("train.py", FAILING)
    run = run_under(sandbox, PYTHON, script, SERIALDIAG_DIR=script / "reports", TMPDIR=sandbox.top)
    assert "1 distinct failure" in digest_of(run)


@pytest.mark.parametrize("under_run", [True, False])
def test_github_gets_one_annotation_on_the_line_and_one_summary(sandbox, under_run):
    sandbox.write("src/a,b.py", FAILING)
    variables, summary = on_github(sandbox)
    job = ["sh", "-c", f"cd src; RANK=0 {PYTHON} a,b.py; RANK=1 {PYTHON} a,b.py"]
    run = run_under(sandbox, *job, **variables) if under_run else sandbox.run(*job, **variables)
    (annotation,) = commands_in(run.stderr)
    assert annotation.startswith("::error file=src/a%2Cb.py,line=3,title=pickle.dumps ")
    assert "['guard']" in annotation and "%0A  fix " in annotation
    assert summary.read_text().count("### Traceback") == 1
    assert ("ranks 0-1" in summary.read_text()) == under_run
    assert run.stdout == ""


def test_a_job_summary_near_the_limit_is_left_alone(sandbox):
    variables, summary = on_github(sandbox)
    summary.write_text("x" * 1_040_000)
    run = sandbox.run(PYTHON, sandbox.write("train.py", FAILING), **variables)
    assert summary.stat().st_size == 1_040_000
    assert "not added to the job summary" in run.stderr and commands_in(run.stderr)
