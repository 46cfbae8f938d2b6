"""For bench_healthy.py: prints the times of a group of calls, with the agent and twice without.

Processes that start on their own differ by more than 1% through their memory layout alone. So the contenders
are forks of one process, one of which loads the agent as `serialdiag.enable()` does. They take turns, and
each of several such sets of forks gives one median for each contender.
"""

import copy
import ctypes
import gc
import io
import json
import multiprocessing
import os
import statistics
import sys
import time

import torch
from turns import interleave

SETS = 21
SECONDS_PER_CALL = 0.2


def layers(count, width=64):
    return torch.nn.Sequential(*(torch.nn.Linear(width, width) for _ in range(count)))


def training():
    model, large, batch = layers(24), layers(24, width=512), torch.ones(32, 64)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)

    def step():
        optimizer.zero_grad()
        model(batch).sum().backward()
        optimizer.step()

    return {
        "a training step": step,
        "torch.save, 0.4 MB": lambda: torch.save(model, io.BytesIO()),
        "torch.save, 25 MB": lambda: torch.save(large, "large.pt"),
        "deepcopy": lambda: copy.deepcopy(model),
    }


def restoring():
    import torch.distributed.checkpoint as dcp
    import transformers

    def calls_on(name, shard_size, **sizes):
        model = transformers.BertModel(transformers.BertConfig(**sizes))
        model.save_pretrained(name, max_shard_size=shard_size)
        state = model.state_dict()
        dcp.save(state, checkpoint_id=f"{name}/step")
        return {
            f"from_pretrained, {name}": lambda: transformers.AutoModel.from_pretrained(name),
            f"dcp.load, {name}": lambda: dcp.load(state, checkpoint_id=f"{name}/step"),
        }

    transformers.logging.disable_progress_bar()
    tiny = dict(vocab_size=4096, hidden_size=128, intermediate_size=512, num_attention_heads=4)
    return {**calls_on("BERT-base", "100MB"), **calls_on("12MB", "4MB", **tiny)}


def scripted():
    model = torch.jit.script(layers(100))
    return {"torch.jit.save": lambda: torch.jit.save(model, "model.pt")}


def timed(call):
    gc.collect()
    start = time.process_time()
    call()
    return time.process_time() - start


def serve(calls, connection, library):
    if library:
        ctypes.PyDLL(library, os.RTLD_GLOBAL).serialdiag_start()
    while True:
        connection.send(timed(calls[connection.recv()]))


def start(calls, library):
    near, far = multiprocessing.Pipe()
    context = multiprocessing.get_context("fork")
    process = context.Process(target=serve, args=(calls, far, library), daemon=True)
    process.start()
    return process, near


def ask(connection, name):
    connection.send(name)
    return connection.recv()


def main(library, group):
    calls = {"training": training, "restoring": restoring, "scripted": scripted}[group]()
    rounds = {name: 9 + int(SECONDS_PER_CALL / min(map(timed, [call] * 3))) for name, call in calls.items()}
    gc.freeze()
    medians = {name: [] for name in calls}
    for _ in range(SETS):
        processes, connections = zip(*(start(calls, each) for each in (library, None, None)))
        for name in calls:
            turns = [lambda each=each, name=name: ask(each, name) for each in connections]
            # The first calls copy the pages that they write to.
            interleave(2, *turns)
            medians[name].append([*map(statistics.median, interleave(rounds[name], *turns))])
        for process in processes:
            process.kill()
            process.join()
    print(json.dumps(medians), flush=True)
    # At a normal exit, extension modules would report the frozen objects as leaks.
    os._exit(0)


main(*sys.argv[1:])
