"""Saves that the operating system refuses."""

import pytest
from load_answers import check_scenarios


def test_each_scenario_gets_its_cause(sandbox, env):
    check_scenarios(sandbox, env, "failed_writes.py")


@pytest.mark.needs(since=(1, 6))
@pytest.mark.parametrize("save", ["torch.save(model.state_dict(), path)", "torchscript.save(scripted, path)"])
def test_a_write_that_may_abort_gives_one_report(sandbox, env, save):
    source = f"""
        import resource, torch, torchscript
        model = torch.nn.Linear(1000, 1000)
        scripted, path = torchscript.script(model), "model.pt"
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, resource.RLIM_INFINITY))
        {save}
    """
    run = sandbox.python(env, source)
    assert run.status != 0
    assert (run.report["cause"]["id"], run.report["count"]) == ("disk-full", 1)
    assert run.report["location"]["line"] == 6
    file = run.report["file"]
    assert (file["path"], file["errno"], file["written"]) == ("model.pt", "EFBIG", 1 << 20)
    assert "will not load" in file["damage"]
    assert run.stderr.count("serialdiag:") == 1
