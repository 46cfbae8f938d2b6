"""scenarios.py for failures that kill: each runs in a child, and its result is how that ended."""

import os
import resource
import traceback

from scenarios import attempt


def run_in_child(action):
    child = os.fork()
    if child == 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        try:
            action()
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    status = os.waitpid(child, 0)[1]
    return -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)


def forked(action):
    attempt(action.__name__, lambda: run_in_child(action))
    return action
