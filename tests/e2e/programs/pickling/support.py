"""What the scenarios share."""

import multiprocessing
import pickle
import threading

from scenarios import attempt

UNPICKLABLE, LOCAL, MISMATCH = "unpicklable-object", "local-object", "class-name-mismatch"


class Box:
    def __init__(self, **attributes):
        vars(self).update(attributes)

    def work(self, *arguments):
        pass


def lock():
    return threading.Lock()


def local_instance():
    class Options:
        pass

    return Options()


def nothing(*arguments, **keywords):
    pass


def fails(name, cause, paths, value, action=pickle.dumps, **expected):
    attempt(name, lambda: action(value), cause=cause, paths=paths, **expected)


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


def sent(name, cause, paths, value, action, **expected):
    fails(name, cause, paths, value, action, operation="send", **expected)
