"""Containers that another thread changes during a save."""

import collections
import copy
import io
import pickle
import threading

from pickling.support import Box, fails


class Rendezvous:
    """Lets another thread run in the middle of a save."""

    reached, changed = threading.Event(), threading.Event()

    def __getstate__(self):
        if not self.reached.is_set():
            self.reached.set()
            self.changed.wait()
        return {}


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
