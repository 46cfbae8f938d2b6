"""Failures of pickle, copy and multiprocessing that need only the standard library."""

import collections
import concurrent.futures
import copy
import copyreg
import enum
import functools
import io
import multiprocessing
import pickle
import sqlite3
import sys
import threading
import time
import types
import weakref

from scenarios import attempt

UNPICKLABLE, LOCAL, MISMATCH = "unpicklable-object", "local-object", "class-name-mismatch"
Pair = collections.namedtuple("Pair", "left right")
Renamed = collections.namedtuple("Original", "x")


class Box:
    def __init__(self, **attributes):
        vars(self).update(attributes)

    def work(self, *arguments):
        pass


class Slotted:
    __slots__ = ("__hidden", "shown")

    def __init__(self):
        self.shown, self.__hidden = threading.Lock(), threading.Lock()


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


class CopiesPart(Box):
    def __deepcopy__(self, memo):
        return CopiesPart(shared=self.shared, own=copy.deepcopy(self.own, memo))


class NeedsArguments(Exception):
    def __init__(self, first, second):
        super().__init__(first)


class Forwards:
    def __init__(self, base):
        self.base = base

    def __getattr__(self, name):
        return getattr(self.base, name)


class ForwardsWhileRestoring(Forwards):
    def __setstate__(self, state):
        self.version = self.base.version


class ForgetsMemo(Box):
    def __deepcopy__(self, memo):
        return ForgetsMemo(peer=copy.deepcopy(self.peer))


class FailsToRestore(Box):
    def __setstate__(self, state):
        self.size = state["missing"]


class AttributeDict(dict):
    __getattr__ = dict.__getitem__


class Split(enum.Enum):
    TRAIN = 1


class Registered:
    def __init__(self):
        self.guard = threading.Lock()


copyreg.pickle(Registered, lambda _: (Registered, ()))


class Rendezvous:
    """Lets another thread run in the middle of a save."""

    reached, changed = threading.Event(), threading.Event()

    def __getstate__(self):
        if not self.reached.is_set():
            self.reached.set()
            self.changed.wait()
        return {}


class OwnRules(pickle.Pickler):
    dispatch_table = {types.GeneratorType: lambda _: (list, ())}

    def persistent_id(self, value):
        return "the database" if isinstance(value, sqlite3.Connection) else None


class Overrides(pickle.Pickler):
    def reducer_override(self, value):
        return (int, ()) if getattr(value, "__name__", "") == "<lambda>" else NotImplemented


def lock():
    return threading.Lock()


def local_instance():
    class Options:
        pass

    return Options()


def logged(function):
    @functools.wraps(function)
    def wrapper():
        return function()

    return wrapper


def nothing(*arguments, **keywords):
    pass


def return_lock(_):
    return {"score": 1, "guard": lock()}


def fails(name, cause, paths, value, action=pickle.dumps, **expected):
    attempt(name, lambda: action(value), cause=cause, paths=paths, **expected)


def spelling():
    fails("root", UNPICKLABLE, [""], lock(), root="value")
    fails("slots", UNPICKLABLE, [".shown", "._Slotted__hidden"], Slotted())
    fails("namedtuple", UNPICKLABLE, [".right"], Pair(1, lock()))
    fails("deque", UNPICKLABLE, ["[1]"], collections.deque([[], lock()]))
    fails("user_dict", UNPICKLABLE, ["['k'][0]"], collections.UserDict(k=collections.UserList([lock()])))
    keys = {(1, "a"): lock(), Split.TRAIN: lock(), "it's": lock(), None: lock()}
    fails("keys", UNPICKLABLE, ["[(1, 'a')]", "[Split.TRAIN]", '["it\'s"]', "[None]"], keys)
    fails("odd_attribute", UNPICKLABLE, [".__dict__['a b']"], Box(**{"a b": lock()}))
    fails("set_member", UNPICKLABLE, [".all"], Box(all={Box(guard=lock())}), mentions=["[<member>].guard"])
    fails("object_key", UNPICKLABLE, [".by"], Box(by={Box(): lock()}), mentions=["[<Box>]"])
    fails("partial", UNPICKLABLE, [".keywords['k']"], functools.partial(nothing, k=lock()))
    fails(
        "bound",
        UNPICKLABLE,
        [".call.__self__.guard"],
        Box(call=Box(guard=lock()).work),
        mentions=["Box.work"],
    )
    owner = Box(a=lock(), b=lock())
    fails("dragged", UNPICKLABLE, None, Box(hooks=[owner.work]), holders=[".hooks[0]"])
    far = Box(guard=lock())
    fails("shortest", UNPICKLABLE, [".near.guard"], Box(a=Box(b=Box(c=far)), near=far))
    shared = lock()
    fails("shared", UNPICKLABLE, [".a.guard", ".b.guard"], Box(a=Box(guard=shared), b=Box(guard=shared)))
    event = threading.Event()
    fails(
        "shared_holder",
        UNPICKLABLE,
        [".a._cond._lock", ".b[0]._cond._lock"],
        Box(a=event, b=[event]),
        holders=[".a", ".b[0]"],
    )
    fails("thread", UNPICKLABLE, None, Box(worker=threading.Thread(target=nothing)), holders=[".worker"])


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


def names():
    global Reloaded
    fails(
        "factory",
        LOCAL,
        [".default_factory"],
        collections.defaultdict(lambda: 0),
        mentions=["lambda from pickle_failures.py:"],
    )
    fails(
        "local_class",
        LOCAL,
        ["[0]", "[1]"],
        [local_instance(), type(local_instance())],
        mentions=["local class Options"],
    )
    fails("renamed", MISMATCH, ["[0]"], [Renamed(1)], mentions=["only as Renamed"])
    fails("wrapped", MISMATCH, ["[0]"], [logged(nothing)], mentions=["__wrapped__"])
    Reloaded = type("Reloaded", (), {})
    stale = [Reloaded(), Reloaded()]
    Reloaded = type("Reloaded", (), {})
    fails("reloaded", MISMATCH, ["[0]", "[1]"], [*stale, Reloaded()], mentions=["defined again"])
    fails("cached", MISMATCH, [".call"], Box(call=functools.lru_cache()(nothing)), mentions=["__wrapped__"])
    fails("mixed_causes", LOCAL, ["[0]", "[1]"], [lambda: 0, lock()], mentions=[UNPICKLABLE])


def copies():
    def deep(name, cause, paths, value, action=copy.deepcopy, **expected):
        fails(name, cause, paths, value, action, operation="copy", **expected)

    deep(
        "copy_accepts",
        UNPICKLABLE,
        ["[4]"],
        [lambda: 0, weakref.ref(Box), local_instance(), range(3), lock()],
    )
    deep("copy_own", UNPICKLABLE, [".own[0]", ".own[1]"], CopiesPart(shared=lock(), own=[lock(), lock()]))
    kept = lock()
    deep(
        "copy_memo",
        UNPICKLABLE,
        ["[1]"],
        [kept, lock()],
        lambda value: copy.deepcopy(value, {id(kept): kept}),
    )
    behind = Box(inner=Box(guard=lock()))
    deep("copy_proxy", UNPICKLABLE, [".peer.inner.guard"], Box(peer=weakref.proxy(behind)))
    deep("copy_constructor", UNPICKLABLE, [".last"], Box(last=NeedsArguments(1, 2)))
    deep("forwarding", "recursive-getattr", [".a", ".b"], Box(a=Forwards(Box()), b=Forwards(Box())))
    deep("forwarding_late", "recursive-getattr", ["[0]"], [ForwardsWhileRestoring(Box())])
    deep("setstate", UNPICKLABLE, [".a"], Box(a=FailsToRestore(x=[])), mentions=["__setstate__ at"])
    looped = ForgetsMemo()
    looped.peer = ForgetsMemo(peer=looped)
    deep("forgets_memo", "recursion-limit", ["[0]"], [looped], mentions=["pass memo"])
    deep("forwarding_shallow", "recursive-getattr", [""], Forwards(Box()), copy.copy)
    deep(
        "attribute_dict",
        "recursive-getattr",
        [".config"],
        Box(config=AttributeDict(a=1)),
        mentions=["KeyError"],
    )


def chain(length, link):
    node = None
    for _ in range(length):
        node = link(node)
    return node


def depths():
    tree = {"name": "t", "roots": [chain(900, lambda child: Box(children=[child]))]}
    fails(
        "deep_copy",
        "recursion-limit",
        ["['roots'][0]"],
        tree,
        copy.deepcopy,
        operation="copy",
        mentions=["chain of 900", ".children[0]"],
    )
    fails(
        "deep_dicts",
        "recursion-limit",
        ["['all']"],
        {"all": chain(600, lambda rest: {"next": rest})},
        pickle._dumps,
    )
    fails(
        "deep_pickle",
        "recursion-limit",
        [".head"],
        Box(head=chain(60000, lambda rest: Box(rest=rest))),
        mentions=[".rest"],
    )


def race(name, action, container, change, **expected):
    def collect_metrics():
        Rendezvous.reached.wait()
        change(container)
        Rendezvous.changed.set()
        finished.wait()

    finished = threading.Event()
    Rendezvous.reached.clear()
    Rendezvous.changed.clear()
    threading.Thread(target=collect_metrics).start()
    state = {"before": {"a": [1]}, "stats": Box(live=container), "after": {"b": [2]}}
    fails(
        name,
        "changed-during-save",
        ["['stats'].live"],
        state,
        action,
        mentions=["collect_metrics"],
        **expected,
    )
    finished.set()


def races():
    def dump(value):
        pickle.Pickler(io.BytesIO()).dump(value)

    def rows():
        return [("first", Rendezvous()), *((str(i), {"loss": [i]}) for i in range(3000))]

    race("race_dict", dump, dict(rows()), lambda live: live.update(new=1))
    race("race_deque", dump, collections.deque(rows()), lambda live: live.append(1))
    race("race_dumps", pickle.dumps, dict(rows()), lambda live: live.update(new=1))
    race("race_copy", copy.deepcopy, dict(rows()), lambda live: live.pop("7"), operation="copy")


def put_and_join(item):
    queue = multiprocessing.get_context("fork").Queue()
    queue.put(item)
    queue.close()
    queue.join_thread()


def in_child(action):
    """A child ends with os._exit(), which must wait for a report that is being written."""

    def run(value):
        child = multiprocessing.get_context("fork").Process(target=action, args=(value,))
        child.start()
        child.join()

    return run


def processes():
    def sent(name, cause, paths, value, action, **expected):
        fails(name, cause, paths, value, action, operation="send", **expected)

    def start(method, **arguments):
        multiprocessing.get_context(method).Process(**arguments).start()

    def in_pool(function, items):
        with fork.Pool(1) as pool:
            pool.map(function, items)

    def mapped(function):
        with concurrent.futures.ProcessPoolExecutor(1, fork) as executor:
            list(executor.map(function, [1]))

    def in_executor(value):
        with concurrent.futures.ProcessPoolExecutor(1, fork) as executor:
            executor.submit(nothing, 1, job=value).result()

    fork, spawn = multiprocessing.get_context("fork"), multiprocessing.get_context("spawn")
    welcome = (spawn.Queue(), spawn.Lock(), spawn.Value("i"), spawn.Pipe()[0])
    job = Box(guard=lock())
    sent(
        "spawn",
        UNPICKLABLE,
        [".guard"],
        job,
        lambda v: start("spawn", target=nothing, args=(*welcome, v)),
        mentions=["spawn start method"],
    )
    sent(
        "forkserver",
        LOCAL,
        [""],
        lambda: 0,
        lambda v: start("forkserver", target=v),
        mentions=["forkserver start method"],
    )
    sent(
        "spawn_keywords",
        UNPICKLABLE,
        ["['k']"],
        {"k": lock()},
        lambda v: start("spawn", target=nothing, kwargs={"options": v}),
    )
    sent(
        "spawn_method",
        UNPICKLABLE,
        [".guard"],
        job,
        lambda v: start("spawn", target=v.work),
        mentions=["Box.work"],
    )
    sent("pipe", UNPICKLABLE, ["[1]"], (1, lock()), fork.Pipe()[0].send)
    sent("queue", UNPICKLABLE, ["['a'][0]"], {"a": [lock()]}, in_child(put_and_join), mentions=["hang"])
    sent("pool_task", UNPICKLABLE, [".guard"], job, lambda v: in_pool(nothing, [v]))
    sent("pool_method", UNPICKLABLE, [".guard"], job, lambda v: in_pool(v.work, [1]))
    sent("pool_result", UNPICKLABLE, ["['guard']"], 1, lambda v: in_pool(return_lock, [v]))
    sent("pool_lock", UNPICKLABLE, [""], fork.Lock(), lambda v: in_pool(nothing, [v]), mentions=["initargs"])
    if sys.version_info >= (3, 7):
        sent("executor", UNPICKLABLE, [".guard"], job, in_child(in_executor))
        sent("executor_map", UNPICKLABLE, [".guard"], job.work, in_child(mapped))
        sent("executor_result", UNPICKLABLE, ["['guard']"], return_lock, mapped)


if __name__ == "__main__":
    for group in (spelling, protocols, destinations, names, copies, depths, races, processes):
        group()
