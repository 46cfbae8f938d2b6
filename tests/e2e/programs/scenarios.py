"""Runs many failures in one process, since importing PyTorch takes seconds.

Each scenario's reports go to a subfolder of its name, and its outcome is printed as a line of JSON.
"""

import json
import os
import sys

TOP = os.environ.get("SERIALDIAG_DIR", "reports")


def attempt(name, action, **expected):
    os.environ["SERIALDIAG_DIR"] = os.path.join(TOP, name)
    print("@scenario", name, file=sys.stderr, flush=True)
    try:
        outcome = {"result": action()}
    except Exception as error:
        outcome = {"error": "{}: {}".format(type(error).__name__, error)}
    print(json.dumps(dict(outcome, name=name, **expected)), flush=True)
