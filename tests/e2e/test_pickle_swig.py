"""The failure that started it all: a SWIG object somewhere inside a model."""

import subprocess

import pytest
from harness import paths

INTERFACE = """
    %module events
    %inline %{
    struct Writer { int pending; };
    %}
"""


@pytest.mark.needs(torch=False)
def test_a_swig_object_four_levels_down(sandbox, env):
    sandbox.write("events.i", INTERFACE)
    headers = subprocess.check_output(
        [env.python, "-c", "import sysconfig; print(sysconfig.get_path('include'))"], text=True
    )
    subprocess.run(["swig", "-python", "events.i"], cwd=sandbox.cwd, check=True)
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-w", "-I" + headers.strip(), "events_wrap.c", "-o", "_events.so"],
        cwd=sandbox.cwd,
        check=True,
    )
    run = sandbox.python(
        env,
        """
        import pickle, events
        class Part:
            pass
        model = Part()
        model.trainer = Part()
        model.trainer.loggers = {"text": [], "board": Part()}
        model.trainer.loggers["board"].writer = events.Writer()
        pickle.dumps(model, 2)
        """,
    )
    assert paths(run.report) == [".trainer.loggers['board'].writer.this"]
    assert (run.report["root"], run.report["culprits"][0]["type"]) == ("model", "SwigPyObject")
    assert run.report["cause"]["id"] == "unpicklable-object"
