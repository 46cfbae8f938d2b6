"""A save fails again and again, while something different is wrong with the reporting each time."""

import os
import signal
import sys
import warnings

import torch
from scenarios import attempt
from torch import nn
from torchscript import script

warnings.simplefilter("ignore")
signals = []
for number in signal.SIGCHLD, signal.SIGPIPE, signal.SIGXFSZ:
    signal.signal(number, lambda number, _: signals.append(number))


def fail(attribute):
    module = nn.Identity()
    setattr(module, attribute, torch.eye(2).to_mkldnn())
    script(module).save_to_buffer()


def mishap(name, **variables):
    def action():
        os.environ.update(variables)
        fail(name.replace(" ", "_"))

    before = dict(os.environ)
    attempt(name, action)
    os.environ.clear()
    os.environ.update(before)


def reporter(name, body):
    with open(name, "w") as file:
        file.write('#!/bin/sh\n{}\nexec {} "$@"\n'.format(body, sys.argv[1]))
    os.chmod(name, 0o755)
    return os.path.abspath(name)


def lose_stderr():
    kept = os.dup(2)
    reading, writing = os.pipe()
    os.close(reading)
    os.dup2(writing, 2)
    os.close(writing)
    try:
        fail("unheard")
    finally:
        os.dup2(kept, 2)
        os.close(kept)


def repeat():
    module = nn.Identity()
    module.table = torch.eye(2).to_mkldnn()
    model = script(module)
    for _ in range(100):
        try:
            model.save_to_buffer()
        except RuntimeError:
            pass


def what_the_host_can_see():
    try:
        children = os.waitpid(-1, os.WNOHANG)
    except ChildProcessError:
        children = None
    blocked = sorted(signal.pthread_sigmask(signal.SIG_BLOCK, []))
    return [signals, children, blocked, sorted(os.listdir("/proc/self/fd"))]


mishap("bad setting", SERIALDIAG_TIMEOUT="soon")
mishap("unwritable folder", SERIALDIAG_DIR="/dev/null/reports", TMPDIR=os.getcwd())
mishap("no folder at all", SERIALDIAG_DIR="/dev/null/reports", TMPDIR="/dev/null")
mishap("missing", SERIALDIAG_REPORTER="/dev/null/serialdiag")
mishap("killed", SERIALDIAG_REPORTER=reporter("killed", "kill -9 $$"))
mishap("killed once", SERIALDIAG_REPORTER=reporter("once", '[ "$1" = _examine ] && kill -9 $$'))
mishap("hangs", SERIALDIAG_REPORTER=reporter("hangs", "exec sleep 600"), SERIALDIAG_TIMEOUT="0.5")
mishap("disabled", SERIALDIAG_DISABLE="1")
attempt("broken stderr", lose_stderr)
attempt("repeats", repeat)
# As on a full disk, the reporter can make files but not fill them.
mishap("full disk", SERIALDIAG_REPORTER=reporter("full", "ulimit -f 0"), TMPDIR=os.getcwd())
attempt("host", what_the_host_can_see)
