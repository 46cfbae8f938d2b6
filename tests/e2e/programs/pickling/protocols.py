"""Objects and picklers that have rules of their own."""

import argparse
import contextlib
import copyreg
import io
import logging
import pickle
import sqlite3
import sys
import threading
import time
import types
import weakref

from pickling.paths import Slotted
from pickling.support import (
    LOCAL,
    UNPICKLABLE,
    Box,
    fails,
    lock,
)


class Drops(Box):
    def __getstate__(self):
        return {name: value for name, value in vars(self).items() if name != "dropped"}


class DropsInPlace(Box):
    def __getstate__(self):
        del self.__dict__["dropped"]
        return self.__dict__


class Repacks(Box):
    def __getstate__(self):
        return [{"renamed": self.inner.guard}]


class Invents:
    def __getstate__(self):
        return {"rows": (row for row in ())}


class Rebuilds(Box):
    def __reduce__(self):
        return Box.work, (self.kept,)


class Refuses:
    def __getstate__(self):
        raise NotImplementedError("not this one")


class BadReduce:
    def __reduce__(self):
        return 3


class Registered:
    def __init__(self):
        self.guard = threading.Lock()


copyreg.pickle(Registered, lambda _: (Registered, ()))


class OwnRules(pickle.Pickler):
    dispatch_table = {types.GeneratorType: lambda _: (list, ())}

    def persistent_id(self, value):
        return "the database" if isinstance(value, sqlite3.Connection) else None


class Overrides(pickle.Pickler):
    def reducer_override(self, value):
        return (int, ()) if getattr(value, "__name__", "") == "<lambda>" else NotImplemented


def protocols():
    guard = lock()
    fails("getstate", UNPICKLABLE, [".kept"], Drops(dropped=guard, kept=guard))
    fails("in_place", UNPICKLABLE, ["[1]"], [DropsInPlace(dropped=lock()), lock()], complete=False)
    fails("repacked", UNPICKLABLE, [".inner.guard"], Repacks(inner=Box(guard=lock()), unused=lock()))
    fails("invented", UNPICKLABLE, [".__getstate__()['rows']"], Invents())
    fails("reduce", UNPICKLABLE, [".kept"], Rebuilds(unused=lock(), kept=lock()))
    fails("refuses", UNPICKLABLE, ["[0]"], [Refuses()], mentions=["__getstate__ at", "NotImplementedError"])
    fails("bad_reduce", UNPICKLABLE, ["[0]"], [BadReduce()])
    fails("copyreg", UNPICKLABLE, ["[1]"], [Registered(), lock()])
    mixed = [sqlite3.connect(":memory:"), (i for i in ()), lock()]
    fails("own_rules", UNPICKLABLE, ["[2]"], mixed, lambda value: OwnRules(io.BytesIO()).dump(value))
    if sys.version_info >= (3, 8):
        fails(
            "override", UNPICKLABLE, ["[1]"], [lambda: 0, lock()], lambda v: Overrides(io.BytesIO()).dump(v)
        )
    fails("old_protocol", UNPICKLABLE, ["[0]"], [Slotted()], lambda value: pickle.dumps(value, protocol=1))
    fails(
        "python_pickler",
        UNPICKLABLE,
        [".a", ".b.kept"],
        Box(a=lock(), b=Drops(dropped=lock(), kept=lock())),
        pickle._dumps,
    )
    kinds = Box(module=time, view={}.values(), ref=weakref.ref(Box), db=sqlite3.connect(":memory:"))
    fails(
        "kinds",
        UNPICKLABLE,
        [".module", ".view", ".ref", ".db"],
        kinds,
        mentions=["import time", "list(...)"],
    )
    with open("notes.txt", "w") as notes, open("state.pkl", "wb") as target:
        fails(
            "file",
            UNPICKLABLE,
            [".log"],
            Box(log=notes),
            lambda value: pickle.dump(value, target),
            mentions=["notes.txt", "state.pkl is incomplete"],
        )


def destinations():
    fails("full", "disk-full", [], [1], swallow_full_disk, complete=None)
    fails(
        "text",
        "wrong-destination",
        [],
        {},
        lambda value: pickle.dump(value, io.StringIO()),
        mentions=["'wb'"],
    )
    fails(
        "swapped", "wrong-destination", [], {}, lambda value: pickle.dump("a.pkl", value), mentions=["swap"]
    )


def swallow_full_disk(value):
    with open("/dev/full", "wb", buffering=0) as device, contextlib.suppress(OSError):
        pickle.dump(value, device)


def advice():
    if sys.version_info < (3, 12):
        parser = argparse.ArgumentParser()
        fails("parser", LOCAL, None, [parser], mentions=["argparse.ArgumentParser", "parse_args()"])
    if sys.version_info >= (3, 7):
        fails("logger", UNPICKLABLE, [".log"], Box(log=logging.Logger("own")), mentions=["getLogger"])
