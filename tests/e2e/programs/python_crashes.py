"""Crashes that need no PyTorch."""

import ctypes
import faulthandler
import os
import pickle
import signal
import sys
import threading

from forked import forked

LIBC = ctypes.CDLL(None)


class Node:
    def __init__(self, following):
        self.label = "node"
        self.next = following


class Acts:
    def __init__(self, action):
        self.action = action

    def __getstate__(self):
        self.action()


def read_nowhere():
    ctypes.string_at(0x1230)


def dump_while(action):
    state = {"step": 1, "größe": [Node(None), Acts(action), Node(None)]}
    with open("state.pkl", "wb") as file:
        pickle.dump(state, file)


def dump_deep():
    sys.setrecursionlimit(10**7)
    history = None
    for _ in range(100000):
        history = Node(history)
    state = {"step": 1, "history": history, "after": []}
    pickle.dumps(state)


@forked
def deep():
    dump_deep()


@forked
def deep_in_thread():
    threading.stack_size(256 << 10)
    thread = threading.Thread(target=dump_deep)
    thread.start()
    thread.join()


@forked
def wild_read():
    dump_while(read_nowhere)


@forked
def faulthandler_before():
    faulthandler.enable()
    dump_while(read_nowhere)


@forked
def faulthandler_after():
    dump_while(lambda: (faulthandler.enable(), read_nowhere()))


@forked
def double_free():
    def free_twice():
        LIBC.malloc.restype = ctypes.c_void_p
        block, _ = (ctypes.c_void_p(LIBC.malloc(70000)) for _ in range(2))
        LIBC.free(block)
        LIBC.free(block)

    dump_while(free_twice)


@forked
def division():
    dump_while(lambda: LIBC.div(1, 0))


@forked
def illegal_instruction():
    dump_while(lambda: os.kill(os.getpid(), signal.SIGILL))


@forked
def sent_by_watchdog():
    dump_while(lambda: os.system("kill -ABRT {}".format(os.getpid())))


@forked
def handled_signal():
    signal.signal(signal.SIGFPE, lambda *_: None)
    dump_while(lambda: os.kill(os.getpid(), signal.SIGFPE))


@forked
def ignored_signal():
    signal.signal(signal.SIGABRT, signal.SIG_IGN)
    dump_while(lambda: os.kill(os.getpid(), signal.SIGABRT))


@forked
def unrelated():
    pickle.dumps([1])
    read_nowhere()
