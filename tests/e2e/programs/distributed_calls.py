"""Saves and loads with torch.distributed.checkpoint in one process, each in a fork and a folder of its own.

The first argument is a pattern for the scenarios' names.
"""

import collections
import multiprocessing
import os
import re
import resource
import shlex
import signal
import subprocess
import sys
import threading
import time
import traceback
import types
import warnings

import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from safetensors.torch import load_file
from scenarios import attempt, fails_until
from torch import nn
from torch.distributed.checkpoint import format_utils
from torch.distributed.checkpoint.filesystem import SerializationFormat
from torch.distributed.checkpoint.state_dict import (
    StateDictOptions,
    get_optimizer_state_dict,
    set_model_state_dict,
    set_optimizer_state_dict,
)
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard

warnings.simplefilter("ignore")
SCENARIOS = []


def scenario(action):
    SCENARIOS.append(action)
    return action


def net(width=8):
    return nn.Sequential(nn.Linear(4, width), nn.Linear(width, 2))


def weights(**options):
    return {"model": net(**options).state_dict()}


def series():
    for step in (1, 2):
        dcp.save(weights(), checkpoint_id=f"run/step-{step}")
    return "run/step-2"


def cut(path):
    os.truncate(path, os.path.getsize(path) * 2 // 5)


def join_group(rank=0, ranks=1):
    os.environ.update(GLOO_SOCKET_IFNAME="lo", MASTER_ADDR="127.0.0.1")
    dist.init_process_group("gloo", init_method=f"file://{os.getcwd()}/store", rank=rank, world_size=ranks)


def sharded():
    join_group()
    return fully_shard(net(), mesh=init_device_mesh("cpu", (1,)))


class Loader:
    def state_dict(self):
        return {"position": 3, "guard": threading.Lock()}

    def load_state_dict(self, state):
        pass


@scenario
def cut_data():
    cut(series() + "/__0_0.distcp")
    dcp.load(weights(), checkpoint_id="run/step-2")


@scenario
def missing_data():
    os.remove(series() + "/__0_0.distcp")
    dcp.load(weights(), storage_reader=dcp.FileSystemReader("run/step-2"))


@scenario
def cut_metadata():
    cut(series() + "/.metadata")
    dcp.load(weights(), checkpoint_id="run/step-2")


@scenario
def converted_without_metadata():
    os.remove(series() + "/.metadata")
    format_utils.dcp_to_torch_save("run/step-2", "whole.pt")


@scenario
def printed_and_survived():
    cut(series() + "/__0_0.distcp")
    try:
        dcp.load(weights(), checkpoint_id="run/step-2")
    except dcp.CheckpointException as error:
        print(error, file=sys.stderr)


@scenario
def no_such_folder():
    dcp.load(weights(), checkpoint_id="nowhere")


@scenario
def parent_folder():
    series()
    dcp.load(weights(), checkpoint_id="run")


@scenario
def data_file_as_path():
    dcp.load(weights(), checkpoint_id=series() + "/__0_0.distcp")


@scenario
def file_of_torch_save():
    torch.save(weights(), "model.pt")
    dcp.load(weights(), checkpoint_id="model.pt")


def load_as_safetensors(state):
    def extract(rest):
        command = shlex.split(rest.partition("`")[0])
        beside_agent = {"PATH": os.path.dirname(os.environ["LD_PRELOAD"])}
        subprocess.run(command, env=beside_agent, check=True, stdout=subprocess.DEVNULL)
        assert torch.equal(load_file(command[-1])["model.1.bias"], state["model"]["1.bias"])

    writer = dcp.FileSystemWriter("step", serialization_format=SerializationFormat.SAFETENSORS)
    dcp.save(state, storage_writer=writer)
    fails_until(lambda: dcp.load(state, checkpoint_id="step"), "run `", extract)


@scenario
def written_as_safetensors():
    load_as_safetensors(weights())


@scenario
def safetensors_after_other_entries():
    load_as_safetensors({"epoch": 3, **weights()})


@scenario
def other_width():
    dcp.load(weights(width=16), checkpoint_id=series())


@scenario
def other_width_in_partial_load():
    state = {**weights(width=16), "ema": net().state_dict()}
    dcp.load(state, checkpoint_id=series(), planner=dcp.DefaultLoadPlanner(allow_partial_load=True))


@scenario
def saved_under_wrapper():
    dcp.save({"model": nn.DataParallel(net()).state_dict(), "step": 3}, checkpoint_id="wrapped")
    dcp.load(weights(), checkpoint_id="wrapped")


@scenario
def asked_without_nesting():
    dcp.load(net().state_dict(), checkpoint_id=series())


@scenario
def number_for_saved_tensor():
    def load(step):
        state = {"optimizer": {"step": step}}
        dcp.load(state, checkpoint_id="step")
        assert state["optimizer"]["step"] == 3

    dcp.save({"optimizer": {"step": torch.tensor(3.0)}}, checkpoint_id="step")
    fails_until(lambda: load(0), "dtypes there: ", lambda code: load(eval(code.partition(" at ")[0])))


@scenario
def another_model():
    dcp.load({"model": nn.LSTM(3, 3).state_dict()}, checkpoint_id=series())


def trained(frozen):
    model = net()
    model[0].requires_grad_(not frozen)
    optimizer = torch.optim.Adam(model.parameters())
    model(torch.ones(4)).sum().backward()
    optimizer.step()
    return {"optimizer": get_optimizer_state_dict(model, optimizer)}


@scenario
def parameter_without_optimizer_state():
    dcp.save(trained(frozen=True), checkpoint_id="step")
    dcp.load(trained(frozen=False), checkpoint_id="step")


@scenario
def optimizer_given_state_without_parameter():
    model = net()
    set_optimizer_state_dict(model, torch.optim.Adam(model.parameters()), trained(frozen=True)["optimizer"])


@scenario
def optimizer_given_state_of_other_names():
    model = nn.Sequential(net())
    set_optimizer_state_dict(model, torch.optim.Adam(model.parameters()), trained(frozen=False)["optimizer"])


@scenario
def quiet_optimizer_as_advised():
    model, saved = net(), trained(frozen=True)["optimizer"]
    optimizer = torch.optim.Adam(model.parameters())
    set_optimizer_state_dict(model, optimizer, saved, options=StateDictOptions(strict=False))
    model(torch.ones(4)).sum().backward()
    optimizer.step()
    assert [int(optimizer.state[each]["step"]) for each in model.parameters()] == [1, 1, 2, 2]


def beside_second_rank(work):
    """Only the first rank's report and output are kept."""
    if not os.fork():
        os.environ["SERIALDIAG_DIR"] = "second-reports"
        os.dup2(os.open("second.log", os.O_WRONLY | os.O_CREAT), 2)
        try:
            join_group(1, 2)
            work(1)
        finally:
            dist.barrier()
            os._exit(0)
    join_group(0, 2)
    try:
        work(0)
    finally:
        dist.barrier()
        os.wait()


@scenario
def folder_on_one_machine():
    folders = series(), "elsewhere"
    beside_second_rank(lambda rank: dcp.load(weights(), checkpoint_id=folders[rank]))


@scenario
def data_on_one_machine():
    folders = series(), "run/step-1"
    os.remove("run/step-1/__0_0.distcp")
    beside_second_rank(lambda rank: dcp.load(weights(), checkpoint_id=folders[rank]))


@scenario
def entry_of_new_rank():
    dcp.save({"loader_0": 5}, checkpoint_id="step")
    beside_second_rank(lambda rank: dcp.load({f"loader_{rank}": 0}, checkpoint_id="step"))


@scenario
def class_of_entry_is_gone():
    module = sys.modules["schedules"] = types.ModuleType("schedules")
    module.Warmup = type("Warmup", (), {"__module__": "schedules"})
    dcp.save({"schedule": module.Warmup()}, checkpoint_id="step")
    del sys.modules["schedules"]
    dcp.load({"schedule": None}, checkpoint_id="step")


@scenario
def unpicklable_entries():
    counts = collections.defaultdict(lambda: 0, seen=1)
    state = {**weights(), "counts": counts, "loader": Loader(), "extra": {"rows": (n for n in "ab")}}
    dcp.save(state, checkpoint_id=series())


@scenario
def unpicklable_among_threads():
    state = {**weights(), "first": threading.Lock()}
    dcp.save(state, storage_writer=dcp.FileSystemWriter("step", thread_count=2))


@scenario
def tensors_without_dense_data():
    state = {"model": net().to("meta"), "graph": [torch.eye(2).to_sparse()]}
    dcp.save(state, checkpoint_id="step")


def never_wait_for(future):
    while not future.done():
        time.sleep(0.01)


@scenario
def unawaited_lambda():
    never_wait_for(
        dcp.async_save({**weights(), "schedule": {"rule": lambda step: step}}, checkpoint_id="step")
    )


@scenario
def unawaited_lambda_for_process():
    join_group()
    kind = dcp.state_dict_saver.AsyncCheckpointerType.PROCESS
    state = {**weights(), "rule": lambda step: step}
    never_wait_for(dcp.async_save(state, checkpoint_id="step", async_checkpointer_type=kind))
    for writer in multiprocessing.active_children():
        writer.kill()


@scenario
def lock_in_async_save():
    never_wait_for(dcp.async_save({**weights(), "extra": {"guard": threading.Lock()}}, checkpoint_id="step"))


@scenario
def unawaited_refused_write():
    series()
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 22, resource.RLIM_INFINITY))
    never_wait_for(dcp.async_save({"large": torch.ones(1 << 21)}, checkpoint_id="run/step-3"))


@scenario
def whole_into_sharded():
    model = sharded()
    model.load_state_dict(net().state_dict())


@scenario
def sharded_into_whole():
    model, saved = net(), sharded().state_dict()
    model.load_state_dict(saved)


@scenario
def quiet_fallback():
    cut(series() + "/__0_0.distcp")
    try:
        dcp.load(weights(), checkpoint_id="run/step-2")
    except dcp.CheckpointException:
        dcp.load(weights(), checkpoint_id="run/step-1")


@scenario
def quiet_healthy():
    model, saved = net(), sharded()
    dcp.async_save({"model": saved.state_dict(), "step": 3}, checkpoint_id="step").result()
    dcp.load({"model": saved.state_dict()}, checkpoint_id="step")
    set_model_state_dict(saved, net().state_dict(), options=StateDictOptions(full_state_dict=True))
    model.load_state_dict({k: v.full_tensor() for k, v in saved.state_dict().items()})


def with_traceback(action):
    try:
        action()
    except BaseException:
        traceback.print_exc()
        return "raised"
    return "returned"


def main():
    for each in SCENARIOS:
        if not re.fullmatch(sys.argv[1] if sys.argv[1:] else ".*", each.__name__):
            continue
        child = os.fork()
        if not child:
            os.mkdir(each.__name__)
            os.chdir(each.__name__)
            attempt(each.__name__, lambda action=each: with_traceback(action))
            os._exit(0)
        os.waitpid(child, 0)


if __name__ == "__main__":
    main()
