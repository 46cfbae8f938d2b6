import os

import pytest
from harness import PROGRAMS

GRAPHS = int(os.environ.get("SERIALDIAG_TEST_GRAPHS", "300"))


@pytest.mark.needs(torch=False)
def test_every_planted_culprit_and_nothing_else_is_named(sandbox, one_env):
    run = sandbox.python(one_env, PROGRAMS / "random_graphs.py", GRAPHS)
    assert run.status == 0, run.stderr[-3000:]
    graphs, culprits = map(int, run.stdout.split())
    assert graphs == GRAPHS
    assert culprits > 2 * GRAPHS
