"""Objects on their way to another process."""

import concurrent.futures
import multiprocessing
import queue
import sys

from pickling.support import LOCAL, UNPICKLABLE, Box, in_child, lock, nothing, put_and_join, sent

FORK = multiprocessing.get_context("fork")


def start(method, **arguments):
    multiprocessing.get_context(method).Process(**arguments).start()


def in_pool(function, items, **options):
    with FORK.Pool(1) as pool:
        pool.map(function, items, **options)


def mapped(function, items=(1,)):
    with concurrent.futures.ProcessPoolExecutor(1, FORK) as executor:
        list(executor.map(function, items, chunksize=2))


def in_executor(value):
    with concurrent.futures.ProcessPoolExecutor(1, FORK) as executor:
        executor.submit(nothing, 1, job=value).result()


def without_waiting(value):
    pool = FORK.Pool(1)
    pool.apply_async(nothing, (value,))
    pool.close()
    pool.join()


def starts():
    spawn = multiprocessing.get_context("spawn")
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


def messages():
    job = Box(guard=lock())
    sent("pipe", UNPICKLABLE, ["[1]"], (1, lock()), FORK.Pipe()[0].send)
    sent("queue", UNPICKLABLE, ["['a'][0]"], {"a": [lock()]}, in_child(put_and_join), mentions=["hang"])
    sent("pool_task", UNPICKLABLE, [".guard"], job, lambda v: in_pool(nothing, [v]))
    sent("pool_method", UNPICKLABLE, [".guard"], job, lambda v: in_pool(v.work, [1]))
    sent("pool_result", UNPICKLABLE, ["['guard']"], 1, lambda v: in_pool(return_lock, [v]))
    sent("pool_lock", UNPICKLABLE, [""], FORK.Lock(), lambda v: in_pool(nothing, [v]), mentions=["initargs"])
    sent(
        "pool_chunk",
        UNPICKLABLE,
        ["['k']"],
        [{"k": lock()} for _ in range(12)],
        lambda v: in_pool(nothing, v),
    )
    sent("pool_results", UNPICKLABLE, ["['guard']"], range(2), lambda v: in_pool(return_lock, v, chunksize=2))
    sent("pool_unawaited", UNPICKLABLE, [".guard"], job, without_waiting, mentions=["never ran"])
    sent(
        "thread_queue",
        UNPICKLABLE,
        None,
        queue.Queue(),
        lambda v: start("spawn", target=nothing, args=(v,)),
        mentions=["get_context('spawn').Queue()"],
    )
    if sys.version_info >= (3, 7):
        sent(
            "executor_chunk",
            UNPICKLABLE,
            [".k"],
            [Box(k=lock()), Box(k=lock())],
            in_child(lambda v: mapped(nothing, v)),
        )
        sent("executor", UNPICKLABLE, [".guard"], job, in_child(in_executor))
        sent("executor_map", UNPICKLABLE, [".guard"], job.work, in_child(mapped))
        sent("executor_result", UNPICKLABLE, ["['guard']"], return_lock, mapped)


def return_lock(_):
    return {"score": 1, "guard": lock()}
