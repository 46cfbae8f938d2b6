"""attach_target.c for Python. At the end it fails to pickle, which an agent then reports."""

import asyncio
import importlib
import os
import pickle
import pkgutil
import signal
import sys
import sysconfig
import threading
import time
import traceback

WAIT_S = 0.15
ending = []


def extension_modules():
    found = pkgutil.iter_modules([sysconfig.get_config_var("DESTSHARED")])
    return [name for _, name, _ in found if not name.startswith(("_test", "xx", "_xx", "_tk", "readline"))]


def import_more(waiting=extension_modules()):  # noqa: B008
    for name in (waiting.pop() if waiting else "json", "decimal", "argparse"):
        sys.modules.pop(name, None)
        try:
            importlib.import_module(name)
        except ImportError:
            continue


def allocate():
    assert len([bytes(600 + size % 5000) for size in range(5000)]) == 5000


def sleep():
    start = time.monotonic()
    time.sleep(WAIT_S)
    assert time.monotonic() - start >= WAIT_S


def epoll():
    loop = asyncio.new_event_loop()
    loop.run_until_complete(asyncio.sleep(WAIT_S))
    loop.close()


def threads():
    started = [threading.Thread(target=work) for work in (allocate, import_more, allocate)]
    for thread in started:
        thread.start()
    for thread in started:
        thread.join()


signal.signal(signal.SIGTERM, lambda number, _: ending.append(number))
action = globals()[sys.argv[1]]
print("ready", flush=True)
while not ending:
    action()
state = {"guard": threading.Lock()}
try:
    pickle.dumps(state)
except TypeError:
    traceback.print_exc()
print("ok", flush=True)
os._exit(0)
