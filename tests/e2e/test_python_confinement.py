"""Examining an object runs its code a second time, which must have no effect."""

import pytest
from harness import paths

pytestmark = pytest.mark.needs(torch=False)

# Each hazard lies behind the first culprit, so only the clone ever runs it.
HAZARDS = """
    import ctypes, fcntl, mmap, os, pickle, socket, termios, threading, time

    def spin():
        while True:
            pass

    held = threading.Lock()
    held.acquire()
    log = open("log.txt", "w")
    source = open(__file__, "rb", buffering=0)
    shared = mmap.mmap(-1, 1)
    near, far = socket.socketpair()
    host = os.getpid()
    open("kept.txt", "w").close()
    hazards = {
        "creates": lambda: open("created.txt", "w"),
        "writes": lambda: print("twice", file=log, flush=True),
        "deletes": lambda: os.remove("kept.txt"),
        "sends": lambda: near.send(b"x"),
        "signals": lambda: os.kill(host, 15),
        "shares": lambda: shared.write(b"x"),
        "driver": lambda: fcntl.ioctl(source, termios.FIONREAD, b"    "),
        "blocks": held.acquire,
        "sleeps": lambda: time.sleep(3600),
        "loops": spin,
        "crashes": lambda: ctypes.string_at(0),
        "aborts": os.abort,
        "exits": lambda: os._exit(1),
        "reads": lambda: source.read(10),
        "prints": lambda: print("twice", flush=True),
    }

    def hazardous(name):
        def __getstate__(self):
            hazards[name]()
            return {}
        globals()[name] = type(name, (), {"__getstate__": __getstate__})
        return globals()[name]()

    state = {"first": threading.Lock(), **{name: hazardous(name) for name in hazards}}
    state["last"] = [threading.Lock()]
    try:
        pickle.dumps(state)
    except TypeError as error:
        print(type(error).__name__, bool(str(error)))
    far.setblocking(False)
    try:
        print(far.recv(1))
    except BlockingIOError:
        print(sorted(os.listdir(".")), os.path.getsize("log.txt"), source.tell(), shared[0])
"""


def test_hazardous_code_harms_nothing_and_is_reported_as_not_examined(sandbox, env):
    run = sandbox.python(env, HAZARDS)
    assert (run.status, run.stdout) == (0, "TypeError True\n['kept.txt', 'log.txt', 'train.py'] 0 0 0\n")
    assert paths(run.report) == ["['first']", "['last'][0]"]
    assert not run.report["complete"]
    notes = {note["text"].split("'")[1]: note for note in run.report["notes"]}
    assert {note["kind"] for note in notes.values()} == {"not-examined"}
    assert {name: note["text"].split("pickles it ")[1] for name, note in notes.items()} == {
        "creates": "opens a file or a device for writing",
        "writes": "writes to a file",
        "deletes": "acts outside the process",
        "sends": "acts outside the process",
        "signals": "acts outside the process",
        "shares": "crashes",
        "driver": "calls a device driver",
        "blocks": "blocks",
        "sleeps": "waits",
        "loops": "does not return in time",
        "crashes": "crashes",
        "aborts": "crashes",
        "exits": "crashes",
    }


@pytest.mark.needs(torch=False)
def test_an_endless_object_is_cut_off_with_what_was_found(sandbox, one_env):
    run = sandbox.python(
        one_env,
        """
        import pickle, threading
        class Endless:
            def __reduce__(self):
                return list, ([Endless(), Endless()],)
        pickle.dumps([threading.Lock(), Endless()])
        """,
        SERIALDIAG_TIMEOUT=2,
    )
    assert (paths(run.report), run.report["complete"]) == (["[0]"], False)
    assert "limit" in [note["kind"] for note in run.report["notes"]]


def test_a_call_that_waits_in_the_kernel_is_left_out(sandbox, one_env):
    run = sandbox.python(
        one_env,
        """
        import os, pickle, threading
        class Waits:
            def __getstate__(self):
                return open("pipe").read()
        os.mkfifo("pipe")
        pickle.dumps([threading.Lock(), Waits(), threading.Lock()])
        """,
        SERIALDIAG_TIMEOUT=8,
    )
    assert paths(run.report) == ["[0]", "[2]"]
    assert "[1] (Waits) was not examined" in run.report["notes"][0]["text"]


def test_many_alike_do_not_crowd_out_another(sandbox, one_env):
    run = sandbox.python(
        one_env,
        """
        import pickle, threading
        data = {"rows": [{"tokens": (t for t in "ab")} for _ in range(5000)], "guard": threading.Lock()}
        pickle.dumps(data)
        """,
    )
    assert {"['rows'][0]['tokens']", "['guard']"} <= set(paths(run.report))
    assert not run.report["complete"]
    assert any("4800 more" in note["text"] for note in run.report["notes"])


def test_the_host_notices_nothing(sandbox, env):
    program = """
        import copy, gc, os, pickle, signal, sys, threading, weakref
        events = []
        signal.signal(signal.SIGCHLD, lambda *_: events.append("child"))
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(before=lambda: events.append("fork"))
        if hasattr(sys, "addaudithook"):
            sys.addaudithook(lambda name, _: events.append(name))
        class Model:
            def __getstate__(self):
                events.append("getstate")
                return vars(self)
        gc.disable()
        for action in pickle.dumps, copy.deepcopy:
            model = Model()
            model.guard = threading.Lock()
            alive = weakref.ref(model)
            try:
                action(model)
            except TypeError as error:
                print(error, vars(error).keys())
            del model
            print(alive() is None)
        print(events, sorted(sys.modules), sys.builtin_module_names)
        print(sorted(os.listdir("/proc/self/fd")), os.listdir("/proc/self/task") == [str(os.getpid())])
    """
    alone, watched = (sandbox.python(env, program, agent=agent) for agent in (False, True))
    assert watched.stdout == alone.stdout
    assert alone.stdout.count("True\n") == 3
    assert len(watched.reports) == 2


@pytest.mark.needs(since=(1, 6))
def test_no_data_is_read_or_told(sandbox, env):
    run = sandbox.python(
        env,
        """
        import copy, ctypes, mmap, pickle, threading, torch
        weights = torch.ones(1 << 16)
        page = (weights.data_ptr() + mmap.PAGESIZE) // mmap.PAGESIZE * mmap.PAGESIZE
        state = {"guard": threading.Lock(), "weights": torch.nn.Parameter(weights), "note": "sec" + "ret"}
        state["more"] = [weights, weights.storage()]
        assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(page), mmap.PAGESIZE, 0) == 0
        for action in pickle.dumps, copy.deepcopy, lambda value: torch.save(value, "last.pt"):
            try:
                action(state)
            except TypeError as error:
                print(error)
        """,
    )
    assert [(paths(report), report["complete"]) for report in run.reports] == [(["['guard']"], True)] * 3
    assert "secret" not in str(run.reports)
