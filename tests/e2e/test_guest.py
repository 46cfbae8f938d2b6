"""Hosts with habits of their own behave as they do without the agent, and still get their reports."""

import ctypes.util
import json
import os
import shutil
import subprocess
import sys
import textwrap

import pytest
from harness import LIBRARY, PROGRAMS, paths, system_call

GUEST = PROGRAMS / "guest"
GLIBC = [int(part) for part in os.confstr("CS_GNU_LIBC_VERSION").split()[1].split(".")]
MANY_FAILURES = int(os.environ.get("STRESS_FAILURES", 3000))
BECOME_SUBREAPER = "import ctypes; ctypes.CDLL(None).prctl(36, 1, 0, 0, 0)"
FAIL = """
import os, pickle, signal, sys, threading

def fail(key="guard"):
    state = {key: threading.Lock()}
    try:
        pickle.dumps(state)
    except TypeError as error:
        os.write(1, str(error).encode() + b"\\n")
"""


def build(*command):
    subprocess.run([str(word) for word in command], check=True)


def compare(sandbox, *command, **variables):
    stock = sandbox.run(
        *command, **{**variables, "LD_PRELOAD": variables.get("LD_PRELOAD", "").replace(str(LIBRARY), "")}
    )
    watched = sandbox.run(*command, **variables)
    assert stock.status == 0 and stock.stdout, stock.stderr
    assert (watched.status, watched.stdout) == (stock.status, stock.stdout), watched.stderr
    return watched


def write_program(sandbox, source):
    return sandbox.write("train.py", FAIL + textwrap.dedent(source))


def compare_python(sandbox, source, **variables):
    return compare(sandbox, sys.executable, write_program(sandbox, source), **variables)


def build_plugin(sandbox, source, name, *flags):
    build("c++", "-std=c++17", "-shared", "-fPIC", *flags, GUEST / source, "-o", sandbox.cwd / name)


@pytest.fixture
def host(sandbox):
    build("cc", GUEST / "many_plugins.c", "-o", sandbox.cwd / "host", "-ldl")
    return sandbox.cwd / "host"


def test_a_thread_is_cancelled_through_cxx_frames(sandbox, host):
    build_plugin(sandbox, "cancel.cpp", "cancel.so", "-pthread")
    assert compare(sandbox, host, "./cancel.so").stdout == "seen\nunwound\ncancelled\n" * 2


def test_each_plugin_reaches_its_own_runtime_and_its_own_libtorch(sandbox, host):
    for copy, runtime in enumerate([["-static-libstdc++"], [], ["-static-libstdc++"]]):
        build_plugin(sandbox, "private_copy.cpp", f"{copy}.so", f"-DCOPY={copy}", *runtime)
    run = compare(sandbox, host, "./0.so", "./1.so", "./2.so")
    assert run.stdout.splitlines() == [f"copy {copy}, handling 1, uncaught 0" for copy in (0, 1, 2, 2, 1, 0)]


def test_a_finished_pickler_does_not_take_the_calls_of_another_libtorch(sandbox, host):
    for copy in 0, 1:
        build_plugin(sandbox, "private_pickler.cpp", f"{copy}.so", f"-DCOPY={copy}")
    assert compare(sandbox, host, "./0.so", "./1.so").stdout == "copy 0\ncopy 1\ncopy 1\ncopy 0\n"


@pytest.mark.skipif(GLIBC < [2, 35], reason="this glibc makes such a throw wait even without the agent")
def test_a_throw_among_several_runtimes_does_not_wait_for_the_loader(sandbox, host):
    build_plugin(sandbox, "private_copy.cpp", "other.so", "-DCOPY=0", "-static-libstdc++")
    build_plugin(sandbox, "eager.cpp", "eager.so", "-pthread", "-Wl,-z,now")
    assert "caught" in compare(sandbox, host, "./other.so", "./eager.so").stdout


@pytest.mark.parametrize("preloads", ["./tracer.so {}", "{} ./tracer.so"])
def test_another_library_stands_in_for_throw_too(sandbox, host, preloads):
    build(
        "cc", "-shared", "-fPIC", "-D_GNU_SOURCE", GUEST / "tracer.c", "-o", sandbox.cwd / "tracer.so", "-ldl"
    )
    build_plugin(sandbox, "private_copy.cpp", "plugin.so", "-DCOPY=0")
    run = compare(sandbox, host, "./plugin.so", LD_PRELOAD=preloads.format(LIBRARY) + " libstdc++.so.6")
    assert run.stdout == "traced\ncopy 0, handling 1, uncaught 0\n" * 2


def test_the_stack_of_a_program_without_libtorch_is_not_walked(sandbox, host):
    build_plugin(sandbox, "fiber.cpp", "fiber.so")
    assert compare(sandbox, host, "./fiber.so").stdout == "caught\n" * 2


def test_a_plugin_gets_its_own_copies_of_common_libraries(sandbox, host):
    own = {"libz.so.1": "zlibVersion", "libjson-c.so.5": "json_object_get", "libgcc_s.so.1": "_Unwind_GetIP"}
    for library, function in own.items():
        source = sandbox.write("own.c", f'const char *{function}(void) {{ return "own {library}"; }}')
        build(
            "cc",
            "-shared",
            "-fPIC",
            "-nostdlib",
            source,
            f"-Wl,-soname,{library}",
            "-o",
            sandbox.cwd / library,
        )
    calls = "".join(f"const char *{function}(void); puts({function}());" for function in own.values())
    source = sandbox.write("plugin.c", f"#include <stdio.h>\nint run(void) {{ {calls} return 0; }}")
    libraries = [sandbox.cwd / library for library in own]
    build("cc", "-shared", "-fPIC", source, *libraries, "-Wl,-rpath,$ORIGIN", "-o", sandbox.cwd / "plugin.so")
    assert (
        compare(sandbox, host, "./plugin.so").stdout.splitlines() == [f"own {library}" for library in own] * 2
    )


@pytest.mark.parametrize(
    "habit",
    [
        "os.close(0); os.closerange(3, 65536); fail(); print(os.open('/dev/null', os.O_RDONLY))",
        "signal.signal(signal.SIGCHLD, signal.SIG_IGN); fail()",
        "signal.signal(signal.SIGCHLD, lambda *_: print('reaped', os.wait())); fail()",
        "signal.pthread_sigmask(signal.SIG_BLOCK, range(1, 32)); fail(); print(signal.sigpending())",
        f"{BECOME_SUBREAPER}; signal.signal(signal.SIGCHLD, print); fail()",
        "fail(); print(open(f'/proc/self/task/{os.getpid()}/children').read())",
        "os.close(2); fail()",
        "import resource; resource.setrlimit(resource.RLIMIT_NOFILE, (3, 100)); fail()",
        "import atexit; atexit.register(fail)",
        "threading.stack_size(max(32 << 10, os.sysconf('SC_THREAD_STACK_MIN')))\n"
        "threading.Thread(target=fail).start()",
        "os.mkdir('gone'); os.chdir('gone'); os.rmdir('../gone'); fail()",
    ],
)
def test_a_habit_changes_nothing(sandbox, habit):
    assert paths(compare_python(sandbox, habit).report) == ["['guard']"]


def test_a_thread_that_waits_for_any_child_sees_only_its_own(sandbox):
    source = """
        import subprocess
        child = subprocess.Popen(["cat"], stdin=subprocess.PIPE)
        reaper = threading.Thread(target=lambda: print(os.wait()[0] == child.pid))
        reaper.start()
        fail()
        child.stdin.close()
    """
    assert paths(compare_python(sandbox, source).report) == ["['guard']"]


def test_signals_to_the_whole_group_reach_only_the_host(sandbox):
    source = """
        numbers = signal.SIGUSR1, signal.SIGALRM, signal.SIGTSTP, signal.SIGWINCH
        for number in numbers:
            signal.signal(number, lambda *_: None)
        failing = threading.Thread(target=fail)
        failing.start()
        while failing.is_alive():
            for number in numbers:
                os.killpg(0, number)
            failing.join(0.001)
    """
    report = compare_python(sandbox, source).report
    assert (paths(report), report["complete"]) == (["['guard']"], True)


def test_jemalloc_may_be_the_allocator(sandbox):
    jemalloc = ctypes.util.find_library("jemalloc")
    assert jemalloc, "run: scripts/install-packages test"
    run = compare_python(
        sandbox, "fail()", LD_PRELOAD=f"{jemalloc} {LIBRARY}", MALLOC_CONF="background_thread:true"
    )
    assert paths(run.report) == ["['guard']"]


def test_32_threads_fail_at_once(sandbox):
    source = """
        start = threading.Barrier(32)
        for i in range(32):
            threading.Thread(target=lambda key=f"k{i}": (start.wait(), fail(key))).start()
    """
    run = compare_python(sandbox, source)
    assert len({paths(report)[0] for report in run.reports}) == len(run.reports) == 20
    assert "12 more failures were counted" in run.stderr


def test_forks_happen_during_reports(sandbox):
    source = """
        failing = threading.Thread(target=lambda: [fail(f"k{i}") for i in range(3)])
        failing.start()
        statuses = set()
        while failing.is_alive() or not statuses:
            child = os.fork()
            if not child:
                os._exit(7)
            statuses.add(os.waitpid(child, 0)[1] >> 8)
        print(statuses)
    """
    run = compare_python(sandbox, source)
    assert [paths(report) for report in run.reports] == [["['k0']"], ["['k1']"], ["['k2']"]]
    assert run.stderr.count("serialdiag:") == 3


@pytest.mark.parametrize(
    "refused, told",
    [
        ("memfd_create", "['guard']"),
        ("close_range process_vm_readv", "['guard']"),
        ("execveat", "the reporter could not be started: not permitted"),
        ("clone", "the reporter could not be started: not permitted"),
        ("seccomp prctl", "['guard']"),
    ],
)
def test_a_sandbox_refuses_system_calls(sandbox, refused, told):
    build("cc", GUEST / "refuse.c", "-o", sandbox.cwd / "refuse")
    numbers = ",".join(str(system_call(name)) for name in refused.split())
    command = ["./refuse", numbers, sys.executable, write_program(sandbox, "fail()")]
    stock = sandbox.run(*command, agent=False)
    watched = sandbox.run(*command, LD_PRELOAD=shutil.copy(LIBRARY, sandbox.top))
    assert (watched.status, watched.stdout) == (0, stock.stdout)
    assert told in watched.stderr


def test_a_process_without_memory_to_spare_is_told_once(sandbox):
    program = """
        import resource
        size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (size + (4 << 20), resource.RLIM_INFINITY))
        fail("first")
        fail("second")
    """
    run = compare_python(sandbox, program)
    assert run.reports == []
    assert run.stderr.count("serialdiag:") == run.stderr.count("cannot map") == 1


def test_very_many_failures_leave_memory_descriptors_and_disk_bounded(sandbox):
    source = f"""
        import json

        def usage():
            with open("/proc/self/statm") as pages, open("/proc/self/maps") as maps:
                memory = int(pages.read().split()[1]) * os.sysconf("SC_PAGESIZE")
                mappings = len(maps.readlines())
            return memory, len(os.listdir("/proc/self/fd")), mappings

        for number in range({MANY_FAILURES}):
            if number == 100:
                before = usage()
            fail()
        print(json.dumps([after - earlier for after, earlier in zip(usage(), before)]))
    """
    run = sandbox.run(sys.executable, write_program(sandbox, source))
    memory, descriptors, mappings = json.loads(run.stdout.splitlines()[-1])
    assert memory < 4 << 20 and descriptors == 0 and mappings < 20
    assert run.report["count"] == MANY_FAILURES
    assert run.stderr.count("serialdiag:") < 25
