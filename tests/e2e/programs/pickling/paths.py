"""How a culprit's path is spelled, and which of several is chosen."""

import collections
import enum
import functools
import threading

from pickling.support import UNPICKLABLE, Box, fails, lock, nothing

Pair = collections.namedtuple("Pair", "left right")


class Slotted:
    __slots__ = ("__hidden", "shown")

    def __init__(self):
        self.shown, self.__hidden = threading.Lock(), threading.Lock()


class Split(enum.Enum):
    TRAIN = 1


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
    fails(
        "partial",
        UNPICKLABLE,
        [".keywords['k']"],
        functools.partial(nothing, k=lock()),
        holders=[".keywords['k']"],
    )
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
