"""The rules of the copy module."""

import copy
import sys
import weakref

from pickling.support import UNPICKLABLE, Box, fails, local_instance, lock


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


class Intercepts(Box):
    def __getattribute__(self, name):
        try:
            return object.__getattribute__(self, name)
        except AttributeError:
            return getattr(self.base, name)


class ForgetsMemo(Box):
    def __deepcopy__(self, memo):
        return ForgetsMemo(peer=copy.deepcopy(self.peer))


class FailsToRestore(Box):
    def __setstate__(self, state):
        self.size = state["missing"]


class AttributeDict(dict):
    __getattr__ = dict.__getitem__


class Answers(Box):
    def __getattr__(self, name):
        return None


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
    deep("answers", "recursive-getattr", [".a"], Box(a=Answers(x=1)), mentions=["starts with '__'"])
    deep("forwarding_shallow", "recursive-getattr", [""], Forwards(Box()), copy.copy)
    deep(
        "attribute_dict",
        "recursive-getattr",
        [".config"],
        Box(config=AttributeDict(a=1)),
        mentions=["KeyError"],
    )
    deep(
        "intercepts",
        "recursive-getattr",
        [".a"],
        Box(a=Intercepts(base=1)),
        mentions=["Intercepts.__getattribute__"],
    )
    deep(
        "one_memo",
        UNPICKLABLE,
        [".a", ".b"],
        Box(a=lock(), b=lock()),
        mentions=["{id(value.a): value.a, id(value.b): value.b}"],
    )
    if sys.version_info >= (3, 7):
        import dataclasses

        options = dataclasses.make_dataclass("Options", ["a", "b"])(lock(), [{}.keys()])
        options.no_field = lock()
        deep("asdict", UNPICKLABLE, [".a", ".b[0]"], options, dataclasses.asdict, root="value")
