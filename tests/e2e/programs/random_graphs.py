"""Plants culprits among decoys in random cyclic graphs, and checks each report against what was planted.

Usage: random_graphs.py COUNT. Prints how many graphs and culprits were checked.
"""

import collections
import copy
import functools
import glob
import json
import os
import pickle
import random
import sys
import threading

TOP = os.environ["SERIALDIAG_DIR"]
Pair = collections.namedtuple("Pair", "left right")


class Plain:
    pass


class Slotted:
    __slots__ = ("a", "b", "c")


class DropsDecoy:
    def __init__(self):
        self.decoy = threading.Lock()

    def __getstate__(self):
        return {name: value for name, value in vars(self).items() if name != "decoy"}


class RebuiltEmpty:
    def __init__(self):
        self.decoy = (i for i in ())

    def __reduce__(self):
        return RebuiltEmpty, ()


class Tagged(list):
    pass


def harmless(*arguments):
    pass


NODES = [Plain, Slotted, DropsDecoy, Tagged, list, dict, collections.OrderedDict, collections.deque]
WRAPPERS = [
    lambda x: (1, x),
    lambda x: Pair("", x),
    lambda x: functools.partial(harmless, x),
    *[lambda x: x] * 5,
]
DECOYS = [RebuiltEmpty, lambda: harmless, lambda: Plain, lambda: {1, 2}, lambda: b"x", lambda: range(3)]
CULPRITS = [threading.Lock, threading.RLock, lambda: (i for i in ()), lambda: {}.keys()]
ACTIONS = [*(functools.partial(pickle.dumps, protocol=p) for p in (2, 3, 4)), pickle._dumps, copy.deepcopy]


def attach(rng, parent, child):
    """Returns False if the parent is full."""
    child = rng.choice(WRAPPERS)(child)
    if isinstance(parent, Slotted):
        free = [name for name in parent.__slots__ if not hasattr(parent, name)]
        return bool(free) and setattr(parent, free[0], child) is None
    if isinstance(parent, dict):
        parent[rng.choice([str, int, lambda n: (n, "k")])(len(parent))] = child
    elif isinstance(parent, Tagged) and rng.random() < 0.5 or not hasattr(parent, "append"):
        setattr(parent, f"field{len(vars(parent))}", child)
    else:
        parent.append(child)
    return True


def attach_somewhere(rng, nodes, child):
    while not attach(rng, rng.choice(nodes), child):
        pass


def build(rng, copying):
    nodes = [Plain()]
    for _ in range(rng.randint(3, 30)):
        node = rng.choice(NODES)()
        attach_somewhere(rng, nodes, node)
        nodes.append(node)
    for _ in range(rng.randint(2, 10)):
        attach_somewhere(rng, nodes, rng.choice(nodes))
        attach_somewhere(rng, nodes, rng.choice(DECOYS)())
    kinds = CULPRITS if copying else [*CULPRITS, lambda: lambda: 0]
    planted = [rng.choice(kinds)() for _ in range(rng.randint(1, 5))]
    for culprit in planted:
        attach_somewhere(rng, nodes, culprit)
    if copying:
        attach_somewhere(rng, nodes, lambda: 0)
    return nodes[0], planted


def check(seed):
    rng = random.Random(seed)
    action = ACTIONS[seed % len(ACTIONS)]
    graph, planted = build(rng, action is copy.deepcopy)
    os.environ["SERIALDIAG_DIR"] = folder = os.path.join(TOP, str(seed))
    try:
        action(graph)
    except Exception as error:
        print(seed, error, file=sys.stderr)
    (path,) = glob.glob(os.path.join(folder, "*.json"))
    with open(path) as file:
        report = json.load(file)
    assert (report["root"], report["complete"]) == ("graph", True), (seed, report)
    named = [eval("graph" + culprit["path"], {"graph": graph}) for culprit in report["culprits"]]
    assert sorted(map(id, named)) == sorted(map(id, planted)), (seed, report["culprits"])
    return len(planted)


if __name__ == "__main__":
    count = int(sys.argv[1])
    print(count, sum(map(check, range(count))))
