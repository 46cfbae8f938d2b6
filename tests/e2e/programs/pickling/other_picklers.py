"""dill, cloudpickle and joblib, where they are installed."""

import importlib.util
import threading

import numpy

from pickling.models import Net, save
from pickling.support import UNPICKLABLE, Box, fails, in_child, lock, nothing

LOCK = lock()


def uses(value):
    return lambda: value


def other_picklers():
    stream = (i for i in ())
    if importlib.util.find_spec("dill"):
        import dill

        model = Net(guard=lock(), act=lambda x: x, rows=stream, more={"a": uses(i for i in ())})
        fails(
            "dill",
            UNPICKLABLE,
            [".rows", ".more['a'].__closure__[0].cell_contents"],
            model,
            lambda v: save(v, pickle_module=dill),
            mentions=["model.pt is incomplete", "variable `value`"],
        )
    if importlib.util.find_spec("cloudpickle"):
        import cloudpickle

        class Local:
            shared = threading.Lock()

        job = [uses(1), uses(lock()), lambda: LOCK, Local()]
        paths = ["[1].__closure__[0].cell_contents", "[2].__globals__['LOCK']", "[3].__class__.shared"]
        fails("cloudpickle", UNPICKLABLE, paths, job, cloudpickle.dumps, operation="send")
    if importlib.util.find_spec("joblib"):
        import joblib

        model = Box(weights=numpy.ones(9), guard=lock(), net=Net(act=lambda x: x))
        fails(
            "joblib",
            UNPICKLABLE,
            [".guard", ".net.act"],
            model,
            lambda v: joblib.dump(v, "m.joblib"),
            mentions=["m.joblib is incomplete"],
        )

        def in_parallel(value):
            joblib.Parallel(2)(joblib.delayed(nothing)(1, value) for _ in range(1))

        fails("parallel", UNPICKLABLE, [".guard"], model, in_child(in_parallel), operation="send")
