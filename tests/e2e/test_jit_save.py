"""Failed TorchScript saves under Python."""

import re

import pytest
from harness import paths
from scenario_runs import run_scenarios

NESTS = 200


@pytest.fixture(scope="module")
def kinds(module_sandbox, env):
    return run_scenarios(module_sandbox, env, "jit_kinds.py", PYTHONHASHSEED=0)


def test_every_kind_and_route_names_its_culprits(kinds):
    failures = {name: scenario for name, scenario in kinds.items() if name != "healthy"}
    assert len(failures) >= 9
    named = {
        name: [sorted(paths(report)) for report in scenario.reports] for name, scenario in failures.items()
    }
    assert named == {name: [sorted(scenario.outcome["paths"])] for name, scenario in failures.items()}
    for name, scenario in failures.items():
        cause = "unknown" if name == "getstate raises" else "unsupported-script-attribute"
        assert (scenario.report["operation"], scenario.report["cause"]["id"]) == ("save", cause), name
        assert scenario.stderr.count("serialdiag:") == 1, name


def test_a_successful_save_is_left_alone(kinds):
    assert "result" in kinds["healthy"].outcome
    assert (kinds["healthy"].reports, kinds["healthy"].stderr) == ([], "")


def test_bytes_and_exceptions_are_those_of_a_run_without_the_agent(kinds, sandbox, env):
    def outcomes(scenarios):
        # PyTorch's own stack traces hold addresses, which differ from run to run.
        return [re.sub(r"0x[0-9a-f]{12}", "", str(scenario.outcome)) for scenario in scenarios.values()]

    assert outcomes(kinds) == outcomes(
        run_scenarios(sandbox, env, "jit_kinds.py", PYTHONHASHSEED=0, agent=False)
    )


def test_the_value_stack_leads_from_the_root_to_the_culprit(kinds):
    report = kinds["opaque tensor"].report
    stack = [(value["step"], value["kind"]) for value in report["value_stack"]]
    assert stack == [
        ("", "object"),
        (".body", "object"),
        ("[1]", "object"),
        (".cache", "list"),
        ("[1]", "tensor"),
    ]
    assert report["complete"]
    assert report["error"]["message"].splitlines()[0] in kinds["opaque tensor"].outcome["error"]


def test_the_state_of_the_destination_is_told(kinds, module_sandbox):
    ruined = kinds["to a path"]
    assert (ruined.report["file"]["path"], ruined.report["file"]["state"]) == ("old.pt", "incomplete")
    assert "whatever it held before this save is gone" in ruined.stderr
    assert b"an earlier checkpoint" not in (module_sandbox.cwd / "old.pt").read_bytes()
    assert kinds["opaque tensor"].report["file"] == {"state": "in-memory"}


def test_frames_are_named_and_short(kinds, env):
    report = kinds["opaque tensor"].report
    names = [frame["function"] for frame in report["frames"] if frame["language"] == "native"]
    assert {"torch::jit::Pickler::pushIValueImpl", "torch::jit::ExportModule"} <= set(names)
    assert max(map(len, names)) < 200
    assert not any("serialdiag" in frame.get("module", "").rsplit("/")[-1] for frame in report["frames"])
    assert report["environment"]["torch"].startswith("{}.{}.".format(*env.torch))


def test_every_planted_value_is_found_in_random_nests(sandbox, env):
    nests = run_scenarios(sandbox, env, "jit_nests.py", NESTS)
    assert len(nests) == NESTS
    for name, nest in nests.items():
        assert sorted(paths(nest.report)) == sorted(nest.outcome["paths"]), name
        assert "".join(value["step"] for value in nest.report["value_stack"]) == paths(nest.report)[0]
        assert nest.report["complete"], name


@pytest.mark.needs(names=["local"])
def test_a_remote_reference_is_named(sandbox, env):
    source = """
        import os, torch, torchscript
        from torch.distributed import rpc

        class Shard(torch.nn.Module):
            peer: rpc.RRef[torch.Tensor]

            def __init__(self):
                super().__init__()
                self.peer = rpc.remote("only", torch.neg, args=(torch.ones(1),))

        options = rpc.TensorPipeRpcBackendOptions(init_method="file://" + os.path.abspath("meeting"))
        rpc.init_rpc("only", rank=0, world_size=1, rpc_backend_options=options)
        try:
            torchscript.script(Shard()).save("shard.pt")
        finally:
            rpc.shutdown()
    """
    report = sandbox.python(env, source, TP_SOCKET_IFNAME="lo", GLOO_SOCKET_IFNAME="lo").report
    assert [(culprit["path"], culprit["type"]) for culprit in report["culprits"]] == [(".peer", "RRef")]
