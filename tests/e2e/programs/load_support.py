"""What the programs with failing loads share. A scenario states its own answer, and the test compares."""

import glob
import inspect
import json
import os
import zipfile

import torch
from scenarios import TOP, attempt

TORCH = tuple(int(part) for part in torch.__version__.split(".")[:2])
HAS_WEIGHTS_ONLY = "weights_only" in inspect.signature(torch.load).parameters
UNSAFE = {"weights_only": False} if HAS_WEIGHTS_ONLY else {}
# 1.4 can already write the zip format, if asked.
ZIP = {"_use_new_zipfile_serialization": True}
LEGACY = {"_use_new_zipfile_serialization": False}


def expect(cause, *mentions, never=(), when=True, forked=False):
    """Runs the function at once. A cause of None asks for no report.

    Evidence that is gone when the error is shown needs the agent's budget for examining early. Such
    scenarios come first and are `forked`, so that each has all of it however slow the machine is.
    """

    def run(action):
        if not when:
            return
        if forked and os.fork():
            os.wait()
            return
        attempt(action.__name__, action, cause=cause, mentions=mentions, never=never)
        if forked:
            os._exit(0)

    return run


def report_of(scenario):
    """For trying the fix that a scenario's report gave."""
    (path,) = glob.glob(os.path.join(TOP, scenario, "*.json"))
    with open(path) as file:
        return json.load(file)


def write(path, data):
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    with open(path, "wb") as file:
        file.write(data)
    return path


def read(path):
    with open(path, "rb") as file:
        return file.read()


def saved(path, value, **options):
    torch.save(value, path, **(options or ZIP))
    return path


def rewritten(source, target, old, new):
    """A copy of an archive with some bytes replaced, and without its debug records."""
    with zipfile.ZipFile(source) as given, zipfile.ZipFile(target, "w") as copy:
        for name in given.namelist():
            if not name.endswith(".debug_pkl"):
                copy.writestr(name, given.read(name).replace(old, new))
    return target
