"""Starts saves that never end, each on a thread of its own, and prints those threads' ids."""

import ctypes
import json
import os
import pickle
import sys
import threading

import torch
import torchscript

GETTID = 186
held = threading.Lock()
held.acquire()
reached = threading.Semaphore(0)
ids = {}


class Locks:
    def __getstate__(self):
        reached.release()
        with held:
            return {}


class Spins:
    def __reduce__(self):
        reached.release()
        while True:
            sum(range(100000))


def network():
    sizes = [(4, 4), (512, 512), (4, 4)]
    return torch.nn.Sequential(*(torch.nn.Linear(*size) for size in sizes))


def unread_pipe(name):
    os.mkfifo(name)
    os.open(name, os.O_RDONLY | os.O_NONBLOCK)
    return name


def in_getstate():
    model = network()
    model[1].monitors = {"before": [], "lock": Locks(), "after": []}
    torch.save(model, "getstate.pt")


def in_reduce():
    model = network()
    model[0].extras = [[], Spins()]
    torch.save(model, "reduce.pt")


def in_tensor():
    state = {"epoch": 3, "model": network().state_dict()}
    torch.save(state, unread_pipe("tensor.pt"))


def in_pickle():
    cache = {"small": [b"a" * 10], "large": [b"b" * 10, b"c" * 10**6, b"d" * 10], "last": [b"e" * 10]}
    with open(unread_pipe("cache.pkl"), "wb") as file:
        pickle.dump(cache, file)


def in_script():
    scripted = torchscript.script(network())
    announce()
    torchscript.save(scripted, unread_pipe("script.pt"))


def announce():
    print(json.dumps(ids), flush=True)


def run(save):
    ids[save.__name__] = ctypes.CDLL(None).syscall(GETTID)
    reached.release()
    save()


saves = (in_getstate, in_reduce, in_tensor, in_pickle)
for save in saves:
    threading.Thread(target=run, args=[save], daemon=True).start()
for _ in range(len(saves) + 2):
    reached.acquire()
announce()
# A TorchScript save keeps the GIL, so it waits to be asked for.
sys.stdin.readline()
run(in_script)
