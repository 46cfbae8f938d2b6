"""Failures of saving, copying and sending PyTorch's objects."""

import copy
import importlib.util
import io
import os
import threading
import warnings

import numpy
import torch
import torch.distributed
import torch.multiprocessing
from pickle_failures import LOCAL, UNPICKLABLE, Box, fails, in_child, lock, nothing, put_and_join
from scenarios import attempt
from torch import nn
from torch.nn.utils import prune
from torch.utils.data import DataLoader, Dataset

VERSION = tuple(int(part) for part in torch.__version__.split(".")[:2])
NON_LEAF = "non-leaf-tensor"
LOCK = lock()


class Net(nn.Module):
    def __init__(self, **attributes):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(2, 2), nn.ReLU(), nn.Linear(2, 2))
        self.heads = nn.ModuleDict({"a": nn.Linear(2, 1)})
        for name, value in attributes.items():
            setattr(self, name, value)


class Samples(Dataset):
    def __init__(self, **attributes):
        vars(self).update(attributes)

    def __len__(self):
        return 1

    def __getitem__(self, index):
        return 0


def save(value, **options):
    torch.save(value, "model.pt", **options)


def with_history():
    return torch.ones(2, requires_grad=True) * 2


def saves():
    model = Net()
    model.heads["a"].guard = model.body[2].guard = lock()
    model.shortcut = [model.body[2]]
    fails(
        "containers",
        UNPICKLABLE,
        [".body[2].guard", ".heads['a'].guard"],
        model,
        save,
        mentions=["state_dict()", "model.pt is incomplete"],
    )
    fails(
        "legacy",
        UNPICKLABLE,
        [".guard"],
        Net(guard=lock()),
        lambda v: save(v, _use_new_zipfile_serialization=False),
    )
    fails(
        "buffer",
        UNPICKLABLE,
        [".guard"],
        Net(guard=lock(), kept=with_history()),
        lambda v: torch.save(v, io.BytesIO()),
    )
    attempt(
        "temporary",
        lambda: save({"epoch": 1}) or torch.save({"net": model}, "a.pt"),
        cause=UNPICKLABLE,
        paths=["['net'].body[2].guard", "['net'].heads['a'].guard"],
        mentions=["model.state_dict()"],
    )

    hooked = Net()
    hooked.body[0].register_forward_hook(lambda *_: None)
    fails("hook", LOCAL, None, hooked, save, mentions=[".body[0]._forward_hooks[", ".remove()"])
    optimizer = torch.optim.SGD(Net().parameters(), lr=0.1)
    scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: 1)
    fails(
        "scheduler",
        LOCAL,
        ["['scheduler'].lr_lambdas[0]"],
        {"scheduler": scheduler},
        save,
        mentions=["state_dict()"],
    )
    table = numpy.empty((2, 2), dtype=object)
    table[1, 0] = lock()
    fails("arrays", UNPICKLABLE, ["[1].flat[2]"], [numpy.ones(3), table], save)
    if VERSION >= (2, 0):
        tagged = Net()
        tagged.body[0].weight.loader = lambda: 0
        fails("parameter_attribute", LOCAL, [".body[0].weight.loader"], tagged, save)
        bits = torch.ones(4)
        fails("two_views", UNPICKLABLE, ["['b']"], {"a": bits, "b": bits.view(torch.int32)}, save)
    if VERSION >= (1, 9):
        normed = Net()
        for layer in normed.body[0], normed.heads["a"]:
            nn.utils.parametrizations.spectral_norm(layer)
        fails(
            "parametrized",
            "parametrized-module",
            [".body[0]", ".heads['a']"],
            normed,
            save,
            mentions=["'weight'"],
        )
    if VERSION < (2, 16):
        traced = torch.jit.trace(nn.Sequential(nn.Linear(2, 2)), torch.ones(2))
        fails("traced", "script-module-in-pickle", [".fast"], Net(fast=traced), save)
        fails(
            "scripted_root",
            "script-module-in-pickle",
            [""],
            torch.jit.script(nn.Linear(2, 2)),
            save,
            mentions=["torch.jit.save(value"],
        )
        fails(
            "script_function",
            "script-module-in-pickle",
            [".act"],
            Net(act=torch.jit.trace(lambda x: x + 1, torch.ones(1))),
            save,
        )


def copies():
    def deep(name, cause, paths, value, **expected):
        fails(name, cause, paths, value, copy.deepcopy, operation="copy", **expected)

    model = Net(state=(with_history(), with_history().detach()))
    model.register_buffer("mean", with_history())
    deep("history", NON_LEAF, [".mean", ".state[0]"], model, mentions=["MulBackward"])
    model = Net()
    nn.utils.weight_norm(model.body[0])
    prune.l1_unstructured(model.body[2], "weight", 0.5)
    deep(
        "recomputed",
        NON_LEAF,
        [".body[0].weight", ".body[2].weight"],
        model,
        mentions=["computed by weight_norm", "prune.remove(value.body[2], 'weight')"],
    )
    if VERSION >= (1, 13):
        model = Net()
        nn.utils.parametrizations.spectral_norm(model.body[0]).guard = lock()
        deep("parametrized_copy", UNPICKLABLE, [".body[0].guard"], model)
    if VERSION >= (2, 0):
        graph = torch.fx.symbolic_trace(nn.Sequential(nn.Linear(2, 2)))
        getattr(graph, "0").guard = lock()
        deep("graph_module", UNPICKLABLE, ["._modules['0'].guard"], graph)
    if VERSION >= (1, 6):
        from torch.optim.swa_utils import AveragedModel

        fails(
            "ema",
            UNPICKLABLE,
            [".guard"],
            Net(guard=lock()),
            AveragedModel,
            operation="copy",
            root="value",
            mentions=["AveragedModel.__init__"],
        )


class Leaks(Samples):
    def __getitem__(self, index):
        return {"x": torch.ones(2), "guard": lock()}


def join_group():
    """Some releases of Gloo announce themselves on standard output."""
    stdout = os.dup(1)
    os.dup2(2, 1)
    torch.distributed.init_process_group(
        "gloo", store=torch.distributed.FileStore("store", 1), rank=0, world_size=1
    )
    os.dup2(stdout, 1)


def sends():
    def sent(name, cause, paths, value, action, **expected):
        fails(name, cause, paths, value, action, operation="send", **expected)

    def load(dataset, method="spawn", **options):
        list(DataLoader(dataset, num_workers=1, multiprocessing_context=method, **options))

    with open("index.txt", "w") as index:
        sent(
            "loader",
            UNPICKLABLE,
            [".index"],
            Samples(data=torch.ones(9), index=index),
            load,
            root="dataset",
            mentions=["index.txt", "in each worker"],
        )
    sent(
        "collate",
        LOCAL,
        [".collate_fn"],
        Samples(),
        lambda v: load(v, "forkserver", collate_fn=lambda batch: batch),
    )
    sent(
        "batch",
        UNPICKLABLE,
        ["['guard']"],
        Leaks(),
        lambda v: load(v, "fork", batch_size=None, timeout=1),
        mentions=["DataLoader worker"],
    )
    sent(
        "tensor_queue",
        NON_LEAF,
        ["[1]"],
        [torch.ones(2), with_history(), nn.Linear(1, 1)],
        in_child(put_and_join),
    )
    sent(
        "spawn_model",
        UNPICKLABLE,
        [".guard"],
        Net(guard=lock()),
        lambda v: torch.multiprocessing.spawn(nothing, (1, v)),
    )
    if VERSION >= (1, 8) and torch.distributed.is_available():
        join_group()
        sent(
            "gather",
            UNPICKLABLE,
            ["['k']"],
            {"k": lock()},
            lambda v: torch.distributed.all_gather_object([None], v),
        )
        sent(
            "broadcast",
            UNPICKLABLE,
            ["[0]", "[1].k"],
            [lock(), Box(k=lock())],
            torch.distributed.broadcast_object_list,
        )
        sent(
            "broadcast_one",
            UNPICKLABLE,
            [".k"],
            Box(k=lock()),
            lambda v: torch.distributed.broadcast_object_list([v]),
        )


def uses(value):
    return lambda: value


def other_picklers():
    stream = (i for i in ())
    if importlib.util.find_spec("dill"):
        import dill

        model = Net(guard=lock(), act=lambda x: x, rows=stream, more={"a": uses(i for i in ())})
        fails(
            "dill",
            UNPICKLABLE,
            [".rows", ".more['a'].__closure__[0].cell_contents"],
            model,
            lambda v: save(v, pickle_module=dill),
            mentions=["model.pt is incomplete", "variable `value`"],
        )
    if importlib.util.find_spec("cloudpickle"):
        import cloudpickle

        class Local:
            shared = threading.Lock()

        job = [uses(1), uses(lock()), lambda: LOCK, Local()]
        paths = ["[1].__closure__[0].cell_contents", "[2].__globals__['LOCK']", "[3].__class__.shared"]
        fails("cloudpickle", UNPICKLABLE, paths, job, cloudpickle.dumps, operation="send")
    if importlib.util.find_spec("joblib"):
        import joblib

        model = Box(weights=numpy.ones(9), guard=lock(), net=Net(act=lambda x: x))
        fails(
            "joblib",
            UNPICKLABLE,
            [".guard", ".net.act"],
            model,
            lambda v: joblib.dump(v, "m.joblib"),
            mentions=["m.joblib is incomplete"],
        )

        def in_parallel(value):
            joblib.Parallel(2)(joblib.delayed(nothing)(1, value) for _ in range(1))

        fails("parallel", UNPICKLABLE, [".guard"], model, in_child(in_parallel), operation="send")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for group in (saves, copies, other_picklers, sends):
        group()
