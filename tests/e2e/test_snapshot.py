"""`serialdiag attach --snapshot`, on processes that the tests start themselves."""

import json

from harness import PROGRAMS
from targets import started


def snapshot(sandbox, target):
    run = sandbox.serialdiag("attach", "--snapshot", "--timeout", "300", target.pid)
    assert (run.status, run.stderr) == (0, "")
    assert "libserialdiag" not in target.proc("maps")
    return run, {thread["id"]: thread for thread in run.report["details"]["threads"]}


def reached(thread):
    return thread["api"], thread["root"] + "".join(value["step"] for value in thread["value_stack"])


def test_each_hung_save_is_placed(sandbox, env):
    with started(sandbox, env.python, PROGRAMS / "hung_saves.py") as target:
        ids = json.loads(target.line())
        target.await_write(ids["in_tensor"])
        target.await_write(ids["in_pickle"])
        run, threads = snapshot(sandbox, target)
        assert reached(threads[ids["in_getstate"]]) == ("torch.save", "model[1].monitors['lock']")
        assert reached(threads[ids["in_reduce"]]) == ("torch.save", "model[0].extras[1]")
        assert reached(threads[ids["in_tensor"]]) == ("torch.save", "state['model']['1.weight']")
        assert reached(threads[ids["in_pickle"]]) == ("pickle.dump", "cache['large'][1]")
        assert threads[ids["in_getstate"]]["location"]["source"] == "with held:"
        assert threads[ids["in_tensor"]]["file"].endswith("/tensor.pt")
        assert threads[target.pid]["location"]["source"] == "sys.stdin.readline()"
        assert (run.report["operation"], run.report["cause"]["id"]) == ("snapshot", "under-way")

        target.go_on()
        target.line()
        target.await_write()
        run, threads = snapshot(sandbox, target)
        assert reached(threads[target.pid]) == ("torch.jit.save", "scripted[1].weight")
        assert "see why the other end of script.pt does not read" in run.stdout
        assert target.process.poll() is None


def test_a_process_that_is_not_saving(sandbox):
    with started(sandbox, "cat") as target:
        target.go_on()
        target.line()
        run, threads = snapshot(sandbox, target)
        assert run.report["cause"]["id"] == "nothing-under-way"
        assert threads[target.pid]["call"] == "read" and len(threads[target.pid]["frames"]) > 2
        assert target.finish(terminate=False).status == 0
