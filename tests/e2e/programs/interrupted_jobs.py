"""Sends SIGINT and SIGTERM to failing jobs at random moments, and prints how each ended.

Usage: interrupted_jobs.py SEED ROUNDS. Each job is a fork, so that a round takes milliseconds.
"""

import atexit
import copy
import json
import logging
import os
import pickle
import random
import signal
import sys
import threading
import time

LINGER_S = 10
STOPPED, RAN_ON = 40, 41


class Slow:
    """It lies behind the lock, so only the agent's examination ever waits for it."""

    def __getstate__(self):
        began = time.monotonic()
        while time.monotonic() - began < self.seconds:
            pass
        return {}


def logged_copy(state):
    try:
        copy.deepcopy(state)
    except TypeError:
        logging.exception("skipped")


def logged_dumps(state):
    try:
        pickle.dumps(state)
    except TypeError as error:
        logging.warning("skipped: %s", error)


def swallowed_dump(state):
    try:
        pickle.dump(state, open("state.pkl", "wb"))
    except TypeError:
        pass


def swallowed_probe(state):
    try:
        pickle.dumps(state)
    except TypeError:
        pass


def logged_in_thread(state):
    threading.Thread(target=logged_copy, args=(state,), daemon=True).start()


def uncaught(state):
    pickle.dump(state, open("state.pkl", "wb"))


def stop(number, frame):
    sys.exit(STOPPED)


def linger():
    """The job has more to do, so a signal that comes at any moment must end it."""
    try:
        time.sleep(LINGER_S)
    except (KeyboardInterrupt, SystemExit):
        os._exit(STOPPED)
    os._exit(RAN_ON)


def fail(form, state):
    try:
        form(state)
    except TypeError:
        # The interpreter's own printer runs next, and ignores what is raised while it does.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        atexit.register(linger)
        raise


def job(form, handler, seconds, threaded, ready):
    Slow.seconds = seconds
    state = {"guard": threading.Lock(), "slow": Slow()}
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, handler)
    if threaded:
        threading.Thread(target=time.sleep, args=(3600,), daemon=True).start()
    # This covers the handler of TypeError too: before 3.8, an uncaught KeyboardInterrupt gives only status 1.
    try:
        os.write(ready, b".")
        fail(form, state)
        linger()
    except (KeyboardInterrupt, SystemExit):
        os._exit(STOPPED)


def run_round(form, number, handler, seconds, threaded, delay):
    waiting, ready = os.pipe()
    child = os.fork()
    if not child:
        job(form, handler, seconds, threaded, ready)
    os.read(waiting, 1)
    time.sleep(delay)
    sent = time.monotonic()
    os.kill(child, number)
    status = os.waitpid(child, 0)[1]
    os.close(waiting)
    os.close(ready)
    ended = os.WTERMSIG(status) == number if os.WIFSIGNALED(status) else os.WEXITSTATUS(status) == STOPPED
    return ended, time.monotonic() - sent


def main(seed, rounds):
    chance = random.Random(seed)
    forms = [logged_copy, logged_dumps, swallowed_dump, swallowed_probe, logged_in_thread, uncaught]
    ways = [(signal.SIGINT, stop), (signal.SIGTERM, stop), (signal.SIGTERM, signal.SIG_DFL)]
    for _ in range(rounds):
        form, (number, handler) = chance.choice(forms), chance.choice(ways)
        plan = (
            form,
            number,
            handler,
            chance.choice([0, 0.5]),
            chance.random() < 0.5,
            chance.uniform(0.001, 0.04),
        )
        # Python itself loses a signal in the microseconds of its own `except:`, but not three times running.
        first, seconds = run_round(*plan)
        ended = first or run_round(*plan)[0] or run_round(*plan)[0]
        outcome = {
            "form": form.__name__,
            "signal": number,
            "first": first,
            "ended": ended,
            "seconds": seconds,
        }
        print(json.dumps(outcome), flush=True)


main(int(sys.argv[1]), int(sys.argv[2]))
