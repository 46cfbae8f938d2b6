"""Good files that need something of this process: an allowance, a class, an operator or a device."""

import argparse
import collections
import gzip
import importlib
import io
import multiprocessing
import os
import pathlib
import pickle
import shutil
import sys

import numpy as np
import torch
import torchscript
from load_support import (
    HAS_WEIGHTS_ONLY,
    LEGACY,
    TORCH,
    UNSAFE,
    expect,
    read,
    report_of,
    rewritten,
    saved,
    write,
)
from torch import nn

weights = nn.Linear(4, 2).state_dict()
sys.path.insert(0, os.getcwd())


class Options:
    pass


class Outer:
    class Inner:
        pass


class Command:
    def __reduce__(self):
        return os.getcwd, ()


mixed = {
    "model": weights,
    "args": argparse.Namespace(out=pathlib.Path("runs"), token="hunter2"),
    "best": np.float64(0.5),
    "means": np.ones(3, dtype=np.float32),
    "options": Options(),
    "net": nn.Sequential(nn.ReLU()),
    "optimizer": torch.optim.SGD,
    "inner": Outer.Inner(),
}
saved("mixed.pt", mixed)


@expect("blocked-global", "PosixPath", never=["argparse.Namespace"], when=TORCH >= (2, 5), forked=True)
def some_already_allowed():
    with torch.serialization.safe_globals([argparse.Namespace]):
        torch.load("mixed.pt", weights_only=True)


@expect(
    "blocked-global",
    "argparse.Namespace at ['args']",
    "PosixPath",
    "ReLU",
    "run any code",
    never=["hunter2"],
    when=HAS_WEIGHTS_ONLY,
)
def several_blocked():
    torch.load("mixed.pt", weights_only=True)


@expect(None, when=TORCH >= (2, 6))
def the_ready_line_works():
    exec(report_of("several_blocked")["details"]["safe_globals"])
    torch.load("mixed.pt", weights_only=True)
    torch.serialization.clear_safe_globals()
    return "loaded"


@expect("blocked-global", "can run commands", never=["weights_only=False"], when=HAS_WEIGHTS_ONLY)
def names_a_system_call():
    torch.load(saved("command.pt", {"hook": Command()}), weights_only=True)


@expect("blocked-global", never=["add_safe_globals"], when=HAS_WEIGHTS_ONLY)
def name_that_is_code():
    saved("outer.pt", Outer())
    torch.load(rewritten("outer.pt", "code.pt", b"\nOuter", b"\nint]); print([1"), weights_only=True)


@expect("blocked-global", "pickle_protocol", never=["add_safe_globals"], when=HAS_WEIGHTS_ONLY)
def newer_protocol():
    torch.load(saved("protocol.pt", weights, pickle_protocol=4), weights_only=True)


@expect("blocked-global", "no way to allow", never=["add_safe_globals"], when=HAS_WEIGHTS_ONLY)
def container_that_cannot_be_allowed():
    torch.load(saved("deque.pt", {"recent": collections.deque([1, 2])}), weights_only=True)


@expect(None, when=HAS_WEIGHTS_ONLY)
def safe_way_first_and_then_the_other():
    try:
        torch.load("mixed.pt", weights_only=True)
    except pickle.UnpicklingError:
        torch.load("mixed.pt", weights_only=False)


def forget(*packages):
    for name in list(sys.modules):
        if name.split(".")[0] in packages:
            del sys.modules[name]
    importlib.invalidate_caches()


write("models/__init__.py", b"")
write("models/yolo.py", b"class Model: pass\nclass Kept: pass\n")
write("helpers.py", b"class Anchors: pass\nclass Meter: pass\n")
write("heavy.py", b"class Head: pass\n")
forget()
yolo, helpers, heavy = map(importlib.import_module, ["models.yolo", "helpers", "heavy"])
project = {
    "model": yolo.Model(),
    "anchors": helpers.Anchors(),
    "meter": helpers.Meter(),
    "options": Options(),
}
saved("project.pt", project)
saved("project_old.pt", project, **LEGACY)
saved("heavy.pt", heavy.Head())
write("project.pkl", pickle.dumps(project))
shutil.rmtree("models")
write("helpers.py", b"class Meter: pass\nclass AnchorsV2: pass\n")
write("heavy.py", b"import flash_attention_nowhere\nclass Head: pass\n")
forget("models", "helpers", "heavy")
del Options
EVERY_MISSING = ("models.yolo.Model at ['model']", "helpers.Anchors", "__main__.Options")


@expect("missing-class", *EVERY_MISSING, never=["helpers.Meter"])
def three_missing():
    torch.load("project.pt", **UNSAFE)


@expect("missing-class", *EVERY_MISSING)
def three_missing_in_old_format():
    torch.load("project_old.pt", **UNSAFE)


@expect("missing-class", *EVERY_MISSING)
def three_missing_in_pickle():
    with open("project.pkl", "rb") as file:
        pickle.load(file)


@expect("missing-class", *EVERY_MISSING, never=["seek("])
def three_missing_after_a_header():
    with open(write("framed.bin", b"\xffMYFORMAT" + read("project_old.pt")), "rb") as file:
        file.seek(9)
        torch.load(file, **UNSAFE)


@expect("missing-class", "models", never=["gunzip"])
def missing_behind_gzip():
    with gzip.open(write("project.pkl.gz", gzip.compress(read("project.pkl")))) as file:
        pickle.load(file)


@expect("blocked-global", "not enough", when=HAS_WEIGHTS_ONLY)
def blocked_and_missing():
    torch.load("project.pt", weights_only=True)


@expect("missing-class", "flash_attention_nowhere", "heavy")
def module_that_fails_to_import():
    torch.load("heavy.pt", **UNSAFE)


@expect("missing-class", "heavy", "OSError")
def module_whose_library_is_missing():
    write("heavy.py", b"raise OSError('libcudart.so.11')")
    torch.load("heavy.pt", **UNSAFE)


@expect("missing-class", *EVERY_MISSING[1:], "numpy.load")
def missing_in_array_of_objects():
    header = b"{'descr': '|O', 'fortran_order': False, 'shape': ()}\n"
    start = b"\x93NUMPY\1\0" + bytes([len(header), 0]) + header
    np.load(write("project.npy", start + read("project.pkl")), allow_pickle=True)


@expect("missing-class", "PureWindowsPath")
def path_from_windows():
    pickle.loads(b"cpathlib\nWindowsPath\n(Vruns\ntR.")


@expect("version-skew", "latin1")
def written_by_python_2():
    with open(write("cifar.pkl", b"\x80\x02U\x02\xff\xfe."), "rb") as file:
        pickle.load(file)


class Fussy:
    def __init__(self):
        self.version = 1

    def __setstate__(self, state):
        os.no_such_function()


@expect("unknown", "no damage")
def error_in_the_programs_own_setstate():
    torch.load(saved("fussy.pt", Fussy()), **UNSAFE)


class Wrapper:
    def __init__(self, inner):
        self.inner = inner

    def __getattr__(self, name):
        return getattr(self.inner, name)


@expect("recursive-getattr", "['env']", "Wrapper")
def wrapper_that_forwards():
    torch.load(saved("wrapper.pt", {"env": Wrapper(range(3))}), **UNSAFE)


class Settings(dict):
    def __getattr__(self, name):
        return self[name]


@expect("recursive-getattr", "raises KeyError", "Settings")
def dict_with_attributes():
    pickle.loads(b"\x80\x02c__main__\nSettings\n)\x81}b.")


class DataError(Exception):
    def __init__(self, sample, reason):
        super().__init__(reason)


@expect("unpicklable-object", "another process", "super().__init__")
def exception_that_does_not_survive_a_pipe():
    receiver, sender = multiprocessing.Pipe()
    sender.send(DataError(3, "unreadable"))
    receiver.recv()


class Two(nn.Module):
    def __init__(self):
        super().__init__()
        self.gain = nn.Parameter(torch.ones(2))

    def forward(self, x):
        return torch.sin(torch.cos(x)) * self.gain


torchscript.save(torchscript.script(Two()), "two.pt")


@expect("missing-operator", "torch_scatter::cos", "fancy::sin", "import torch_scatter", "load_library")
def operators_of_two_libraries():
    rewritten("two.pt", "one.pt", b"torch.cos(", b"ops.torch_scatter.cos(")
    torchscript.load(rewritten("one.pt", "ops.pt", b"torch.sin(", b"ops.fancy.sin("))


@expect("missing-operator", "fancy::sin", when=(1, 6) <= TORCH < (2, 16))
def operators_behind_torch_load():
    torch.load("ops.pt", **UNSAFE)


class Sine(nn.Module):
    def forward(self, x):
        return torch.sin(x)


@expect("missing-operator", "fancy::sin", when=TORCH >= (2, 2))
def operator_in_exported_program():
    torch.export.save(torch.export.export(Sine(), (torch.ones(2),)), "sine.pt2")
    torch.export.load(rewritten("sine.pt2", "fancy.pt2", b"ops.aten.sin", b"ops.fancy.sin"))


@expect("version-skew", "aten::not_yet_invented")
def operator_of_a_later_pytorch():
    torchscript.load(rewritten("two.pt", "later.pt", b"torch.cos(", b"torch.not_yet_invented("))


@expect("version-skew", "_rebuild_tensor_v9")
def function_of_a_later_pytorch():
    rewritten(saved("now.pt", weights), "later.pt", b"_tensor_v2", b"_tensor_v9")
    torch.load("later.pt", **UNSAFE)


@expect("device-unavailable", "cuda:7", "map_location='cpu'")
def torchscript_from_a_gpu():
    torchscript.load(rewritten("two.pt", "gpu.pt", b"\x03\0\0\0cpu", b"\x06\0\0\0cuda:7"))


@expect("device-unavailable", "map_location asks for cuda:7")
def mapped_to_a_gpu():
    torch.load("now.pt", map_location="cuda:7")


@expect("device-unavailable", "map_location moves")
def moved_to_a_gpu_by_a_function():
    torch.load("now.pt", map_location=lambda storage, location: storage.cuda(7))


torch.serialization.register_package(0, lambda storage: "cuda:7", lambda storage, location: None)


@expect("device-unavailable", "cuda:7", "map_location='cpu'")
def checkpoint_from_a_gpu():
    torch.load(io.BytesIO(read(saved("gpu.pt", weights))))


@expect("device-unavailable", "cuda:7", "_load_from_bytes", "gpu.pkl")
def plain_pickle_from_a_gpu():
    with open(write("gpu.pkl", pickle.dumps(weights)), "rb") as file:
        pickle.load(file)


@expect("device-unavailable", "no map_location reaches", "pickle.load(")
def plain_pickle_from_a_gpu_to_torch_load():
    torch.load("gpu.pkl", map_location="cpu", **UNSAFE)
