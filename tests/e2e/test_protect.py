"""SERIALDIAG_PROTECT: a checkpoint's path holds the old whole file until the new one is whole."""

import json
import os
import pickle
import subprocess

import pytest
from harness import LIBRARY, PROGRAMS
from scenario_runs import run_scenarios

TRIALS = int(os.environ.get("STRESS_PROTECTED_SAVES", 11))
SEED = int(os.environ.get("STRESS_SEED", 1))
HALF_A_PICKLE = """
    import pickle
    class Stop:
        def __reduce__(self):
            raise KeyboardInterrupt
    with open("last.pkl", "wb") as file:
        pickle.dump([bytes(1 << 20), Stop()], file)
"""


@pytest.fixture(scope="module")
def protected(tmp_path_factory):
    """The variables for a program that uses protect_support.py."""
    library = tmp_path_factory.mktemp("protect") / "no_tmpfile.so"
    subprocess.run(
        ["cc", "-D_GNU_SOURCE", "-shared", PROGRAMS / "guest/no_tmpfile.c", "-o", library], check=True
    )
    return {"SERIALDIAG_PROTECT": 1, "NO_TMPFILE": library}


def with_mounts(script, *command):
    """The command, after a shell script whose mounts only the two of them see."""
    if subprocess.run(["unshare", "-rm", "true"], capture_output=True).returncode:
        pytest.skip("this user cannot make a mount namespace")
    return ["unshare", "-rm", "sh", "-ec", f'{script}; exec "$@"', "-", *command]


def faults_of(scenario):
    outcome = scenario.outcome
    if outcome.get("result") != 0:
        yield f"ended with {outcome}"
    if not outcome["says"] and scenario.stderr:
        yield "is not quiet"
    for text in outcome["says"]:
        if scenario.stderr.count(text.lstrip("!")) != (not text.startswith("!")):
            yield f"fails {text!r}"


def test_scenarios(sandbox, env, protected):
    scenarios = run_scenarios(sandbox, env, "protected_saves.py", **protected)
    wrong = [
        f"{name} {', '.join(faults_of(scenario))}:\n{scenario.stderr[-2500:]}"
        for name, scenario in scenarios.items()
        if any(faults_of(scenario))
    ]
    assert len(scenarios) > 35 and not wrong, "\n".join(wrong)
    file = scenarios["unpicklable_legacy"].report["file"]
    assert (file["state"], file["rescued"]["path"], file["rescued"]["tensors"]) == (
        "protected",
        "last.rescued.pt",
        8,
    )


@pytest.mark.needs(names=["wheel-1.4", "local", "modern"])
def test_saving_loops_that_end_at_random_moments(sandbox, env, protected):
    command = [env.python, PROGRAMS / "protect_trials.py", SEED, TRIALS, "small"]
    run = sandbox.run(
        *with_mounts("mkdir small; mount -t tmpfs -o size=16m none small", *command), **protected
    )
    assert run.status == 0, run.stderr
    print(run.stdout)
    assert json.loads(run.stdout)["trials"] == TRIALS


@pytest.mark.needs(torch=False)
def test_a_disk_without_room_for_both_keeps_the_old_file(sandbox, one_env):
    program = sandbox.write(
        "train.py",
        """
        import errno, pickle
        for step in range(3):
            try:
                with open("small/last.pkl", "wb") as file:
                    pickle.dump([step, bytes(700000)], file)
            except OSError as error:
                print(errno.errorcode[error.errno])
        print(pickle.load(open("small/last.pkl", "rb"))[0])
        """,
    )
    mount = "mkdir small; mount -t tmpfs -o size=1m none small"
    run = sandbox.run(*with_mounts(mount, one_env.python, program), SERIALDIAG_PROTECT=1)
    assert run.stdout.split() == ["ENOSPC", "ENOSPC", "0"]
    assert run.stderr.count("may not fit on its disk twice") == 1
    assert run.report["cause"]["id"] == "disk-full" and "still holds" in run.report["file"]["damage"]


@pytest.mark.needs(torch=False)
def test_a_mounted_file_is_copied_into(sandbox, one_env):
    (sandbox.cwd / "outside.pkl").write_bytes(pickle.dumps(1, 2))
    source = "import pickle\nwith open('last.pkl', 'wb') as file: pickle.dump(2, file)"
    mount = "touch last.pkl; mount --bind outside.pkl last.pkl"
    run = sandbox.run(*with_mounts(mount, one_env.python, "-c", source), SERIALDIAG_PROTECT=1)
    assert run.status == 0 and "cannot be replaced by another file" in run.stderr
    assert pickle.loads((sandbox.cwd / "outside.pkl").read_bytes()) == 2
    assert sorted(os.listdir(sandbox.cwd)) == ["last.pkl", "outside.pkl"]


@pytest.mark.needs(torch=False)
@pytest.mark.parametrize("how", ["run --protect", "set by the program", "True", "off"])
def test_turning_it_on(sandbox, env, how):
    old = pickle.dumps(1, 2)
    (sandbox.cwd / "last.pkl").write_bytes(old)
    setting = "    import os; os.environ['SERIALDIAG_PROTECT'] = '1'" if how == "set by the program" else ""
    command = [env.python, sandbox.write("train.py", setting + HALF_A_PICKLE)]
    if how == "run --protect":
        run = sandbox.serialdiag("run", "--protect", "--", *command, SERIALDIAG_LIBRARY=LIBRARY)
    else:
        run = sandbox.run(*command, **({"SERIALDIAG_PROTECT": how} if how in ("True", "off") else {}))
    assert "\nKeyboardInterrupt\n" in run.stderr and "serialdiag:" not in run.stderr
    assert ((sandbox.cwd / "last.pkl").read_bytes() == old) == (how != "off")


@pytest.mark.needs(torch=False)
def test_a_file_that_is_never_closed_is_in_place_after_the_exit(sandbox, env):
    (sandbox.cwd / "last.pkl").write_bytes(pickle.dumps(1, 2))
    source = "import pickle; file = open('last.pkl', 'wb'); pickle.dump(2, file)"
    run = sandbox.python(env, source, SERIALDIAG_PROTECT=1)
    assert (run.status, run.stderr, pickle.loads((sandbox.cwd / "last.pkl").read_bytes())) == (0, "", 2)


@pytest.mark.needs(packages=["lightning"])
def test_lightnings_checkpoint_is_rescued(sandbox, one_env):
    source = """
        import threading, lightning, torch
        class Model(lightning.LightningModule):
            def __init__(self):
                super().__init__()
                self.layer = torch.nn.Linear(2, 1)
            def training_step(self, batch):
                return self.layer(batch).sum()
            def configure_optimizers(self):
                return torch.optim.Adam(self.parameters())
            def on_save_checkpoint(self, checkpoint):
                checkpoint["guard"] = threading.Lock()
        def fit(epochs, **options):
            trainer = lightning.Trainer(max_epochs=epochs, enable_checkpointing=False, logger=False)
            trainer.fit(Model(), torch.utils.data.DataLoader(torch.ones(3, 2)), **options)
            return trainer
        try:
            fit(1).save_checkpoint("last.ckpt")
        except TypeError as error:
            str(error)
        steps = fit(2, ckpt_path="last.rescued.ckpt").optimizers[0].state_dict()["state"][0]["step"]
        print("steps", int(steps))
    """
    run = sandbox.python(one_env, source, SERIALDIAG_PROTECT=1)
    assert run.stdout.endswith("steps 6\n"), run.stderr
    assert run.report["file"]["rescued"]["path"].endswith("last.rescued.ckpt")


@pytest.mark.needs(names=["modern"])
def test_loaded_into_a_running_interpreter(sandbox, one_env):
    source = """
        import ctypes, os, sys, threading, torch
        from torch import save
        save(1, "last.pt")
        os.environ["SERIALDIAG_PROTECT"] = "1"
        ctypes.PyDLL(sys.argv[1], os.RTLD_GLOBAL).serialdiag_start()
        for destination in (lambda: "last.pt", lambda: open("last.pt", "wb")):
            try:
                save([threading.Lock(), 2], destination())
            except TypeError:
                pass
            print(torch.load("last.pt"), torch.load("last.rescued.pt"))
    """
    run = sandbox.python(one_env, source, LIBRARY, agent=False)
    assert run.stdout == "1 [None, 2]\n" * 2, run.stderr


@pytest.mark.needs(torch=False)
def test_without_the_setting_the_damage_line_names_it(sandbox, one_env):
    run = sandbox.python(one_env, "import pickle; pickle.dump([lambda: 1], open('last.pkl', 'wb'))")
    assert "SERIALDIAG_PROTECT=1" in run.report["file"]["damage"]


def test_no_function_that_opens_files_is_exported():
    exports = subprocess.run(
        ["nm", "-D", "--defined-only", LIBRARY], check=True, capture_output=True, text=True
    )
    names = {line.split()[-1] for line in exports.stdout.splitlines()}
    assert "__cxa_throw" in names
    assert not names & {"open", "open64", "openat", "fopen", "fopen64", "close", "fclose"}
