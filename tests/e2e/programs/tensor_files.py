"""Saves tensors in every format and layout that this PyTorch has, for the tests of what reads their bytes.

tensor_files.py write FOLDER               files, and in expected.json what PyTorch holds for each
tensor_files.py plant FOLDER SEED ROUNDS   pairs of files that differ in one value, listed in planted.json
tensor_files.py load FILE...               prints what the safetensors library reads from each
"""

import ctypes
import hashlib
import inspect
import json
import os
import pickle
import random
import sys
import warnings
import zipfile

import torch
import torchscript
from torch import nn

VERSION = tuple(int(part) for part in torch.__version__.split(".")[:2])
FLOATS = "float32 float64 float16 bfloat16 complex64 complex128 complex32".split()
FLOAT8S = "float8_e4m3fn float8_e5m2 float8_e4m3fnuz float8_e5m2fnuz float8_e8m0fnu".split()
INTEGERS = "int64 int32 int16 int8 uint8 bool uint16 uint32 uint64".split()
# Only torch.save's zip format has storages without a type, as these need.
UNTYPED = [*FLOAT8S, "complex32", "uint16", "uint32", "uint64", "float4_e2m1fn_x2"]
NOT_IN_SAFETENSORS = ["complex128", "complex32"]
FIRST_TO_SAVE = {
    "complex64": (1, 8),
    "complex128": (1, 8),
    "bfloat16": (1, 6),
}
FIRST_TO_SAVE.update(dict.fromkeys(["complex32", "uint16", "uint32", "uint64"], (2, 10)))


def known(names):
    return [name for name in names if hasattr(torch, name) and VERSION >= FIRST_TO_SAVE.get(name, (0, 0))]


def bytes_of(tensor):
    dense = torch.empty(tensor.shape, dtype=tensor.dtype).copy_(tensor.detach())
    return ctypes.string_at(dense.data_ptr(), dense.numel() * dense.element_size())


def summary(state):
    return {
        key: [str(tensor.dtype)[6:], list(tensor.shape), hashlib.sha256(bytes_of(tensor)).hexdigest()]
        for key, tensor in state.items()
    }


def filled(dtype, *shape):
    """Any bits at all, so NaNs with payloads too."""
    tensor = torch.empty(shape, dtype=getattr(torch, dtype))
    size = tensor.numel() * tensor.element_size()
    bits = bytes(random.choices((0, 1), k=size)) if dtype == "bool" else os.urandom(size)
    ctypes.memmove(tensor.data_ptr(), bits, size)
    return tensor


def of_each_type(without=()):
    names = known([*FLOATS, *FLOAT8S, *INTEGERS])
    return {name: filled(name, 3, 6) for name in names if name not in [*without, *NOT_IN_SAFETENSORS]}


def views():
    flat, large = torch.randn(240), torch.randn(1500, 800)
    return {
        "start": flat[:24].view(4, 6),
        "middle": flat[20:80].view(3, 4, 5),
        "permuted": flat.view(2, 3, 8, 5).permute(2, 0, 3, 1),
        "stepped": flat.view(12, 20)[1::3, 2::5],
        "diagonal": flat[:225].view(15, 15).diagonal(),
        "expanded": flat[7:10].expand(4, 2, 3),
        "windows": flat.unfold(0, 5, 2),
        "scalar": flat[17],
        "empty": torch.zeros(0, 3),
        "large": large,
        "large.transposed": large.t(),
        "large.columns": large[:, 100:350],
        "large.column": large[:, 9],
        'it\'s "quoted" \\ é\n\x01[0]': flat[3:5],
    }


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4), nn.Linear(4, 4))
        self.layers[2].weight = self.layers[0].weight
        self.again = self.layers[0]
        self.turned = nn.Parameter(torch.randn(3, 4).t())
        if VERSION >= (1, 6):
            self.plain = torch.randn(4)

    def forward(self, x):
        return self.again(self.layers(x)) @ self.turned


class Holder(nn.Module):
    def __init__(self, state):
        super().__init__()
        for key, tensor in state.items():
            self.register_buffer(key, tensor)

    def forward(self, x):
        return x + 1


def save_zip(state, path):
    torch.save(state, path, _use_new_zipfile_serialization=True)


def save_legacy(state, path):
    torch.save(state, path, _use_new_zipfile_serialization=False)


def save_pickle(state, path):
    with open(path, "wb") as file:
        pickle.dump(state, file, protocol=4)


def rewrite(path, change, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path) as archive:
        records = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w", compression, compresslevel=1) as archive:
        for name, contents in records.items():
            archive.writestr(name, change(name.split("/", 1)[1], contents))


def save_deflated(state, path):
    save_zip(state, path)
    rewrite(path, lambda name, contents: contents, zipfile.ZIP_DEFLATED)


def save_big_endian(state, path):
    """PyTorch swaps the bytes as it loads a file with the other mark, and saving that keeps them so."""
    for _ in range(2):
        save_zip(state, path)
        rewrite(path, lambda name, contents: b"big" if name == "byteorder" else contents)
        state = torch.load(path, weights_only=True)


def save_script(state, path):
    torchscript.save(torchscript.script(Holder(state)), path)


def save_export(state, path):
    with open(path, "wb") as file:
        torch.export.save(torch.export.export(Holder(state), (torch.ones(1),), strict=False), file)


def save_safetensors(state, path):
    from safetensors.torch import save_file

    save_file({key: tensor.contiguous().clone() for key, tensor in state.items()}, path)


def save_sharded(state, path, save=save_safetensors, name="model{}.safetensors"):
    os.mkdir(path)
    shards = {key: name.format(f"-0000{i % 2 + 1}-of-00002") for i, key in enumerate(state)}
    for shard in set(shards.values()):
        save({key: state[key] for key in state if shards[key] == shard}, os.path.join(path, shard))
    index = {"metadata": {}, "weight_map": shards}
    for file, contents in (name.format("") + ".index.json", index), ("config.json", {}):
        with open(os.path.join(path, file), "w") as output:
            json.dump(contents, output)


def save_sharded_bin(state, path):
    save_sharded(state, path, save_zip, "pytorch_model{}.bin")


def save_distributed(state, path, **options):
    import torch.distributed.checkpoint as dcp

    dcp.save(state, storage_writer=dcp.FileSystemWriter(path, sync_files=False, **options))


def has_safetensors():
    try:
        return bool(__import__("safetensors.torch"))
    except ImportError:
        return False


def formats():
    """Each format that this PyTorch writes, with the types that it cannot hold."""
    found = {
        save_zip: [],
        save_deflated: [],
        save_legacy: UNTYPED,
        save_pickle: UNTYPED,
        save_sharded_bin: [],
    }
    found[save_script] = UNTYPED if VERSION >= (1, 10) else [*UNTYPED, "complex64", "complex128"]
    if VERSION >= (2, 3):
        found.update({save_big_endian: UNTYPED, save_distributed: []})
        found[save_export] = ["complex32"] if VERSION >= (2, 14) else UNTYPED
    if has_safetensors():
        found[save_safetensors] = found[save_sharded] = (
            NOT_IN_SAFETENSORS if VERSION >= (2, 14) else [*UNTYPED, "complex64", "complex128"]
        )
    return {save.__name__[5:]: (save, without) for save, without in found.items()}


def save_on_rank(folder, rank, whole):
    import torch.distributed as dist
    from torch.distributed.device_mesh import init_device_mesh
    from torch.distributed.tensor import Replicate, Shard, distribute_tensor

    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    dist.init_process_group("gloo", init_method=f"file://{folder}/group", rank=rank, world_size=4)
    meshes = {1: init_device_mesh("cpu", (4,)), 2: init_device_mesh("cpu", (2, 2))}
    placements = {
        "rows": [Shard(0)],
        "columns": [Shard(1), Replicate()],
        "tiles": [Shard(0), Shard(1)],
        "cube": [Shard(2), Shard(1)],
        "fewer_rows_than_ranks": [Shard(0)],
    }
    model = {
        key: distribute_tensor(tensor, meshes[len(placements[key])], placements[key])
        if key in placements
        else tensor
        for key, tensor in whole.items()
    }
    state = {"model": model, "optimizer": {"moment": torch.ones(3)}, "step": 7}
    save_distributed(state, f"{folder}/four_ranks")
    if VERSION >= (2, 14) and has_safetensors():
        from torch.distributed.checkpoint.filesystem import SerializationFormat

        save_distributed(
            {"model": model, "step": 7},
            f"{folder}/four_ranks_safetensors",
            serialization_format=SerializationFormat.SAFETENSORS,
        )
    if rank == 1:
        torch.save(model, f"{folder}/one_rank")
    dist.barrier()


def save_on_four_ranks(folder, whole):
    children = []
    for rank in range(4):
        children.append(os.fork())
        if not children[-1]:
            try:
                save_on_rank(os.path.abspath(folder), rank, whole)
                os._exit(0)
            finally:
                sys.excepthook(*sys.exc_info())
                os._exit(1)
    assert not any([os.waitpid(child, 0)[1] for child in children])


def write(folder):
    expected = {}

    def note(name, state, entry=None):
        expected[name] = {"from": entry, "tensors": summary(state)}
        return os.path.join(folder, name)

    for name, (save, without) in formats().items():
        state = {f"of_{dtype}": tensor for dtype, tensor in of_each_type(without).items()}
        save(state, note(f"types_{name}", state))
        state = views()
        if save in (save_script, save_export):
            state = {key.replace(".", "_"): tensor for key, tensor in state.items() if "[" not in key}
        if save is save_pickle:
            state = {key: tensor for key, tensor in state.items() if not key.startswith("large.")}
        save(state, note(f"views_{name}", state))
    network = Network().eval()
    weights = network.state_dict()
    for save in save_zip, save_legacy:
        save(network, note(f"module_{save.__name__}", weights))
    optimizer = torch.optim.Adam(network.parameters())
    network(torch.ones(2, 4)).sum().backward()
    optimizer.step()
    save_zip({"model": weights, "optimizer": optimizer.state_dict()}, note("training", weights, "['model']"))
    save_zip({"ema": [None, network]}, note("module_in_list", weights, '["ema"][1]'))
    prefixed = {f"net.{key}": tensor for key, tensor in weights.items()}
    save_zip(
        {"state_dict": {**prefixed, "network.w": torch.ones(1)}}, note("prefixed", weights, "state_dict.net")
    )
    save_zip(network.turned, note("bare", {"tensor": network.turned}))
    torchscript.save(torchscript.script(network), note("module_scripted", weights))
    if VERSION >= (1, 6):
        recurrent = nn.LSTM(3, 4)
        torchscript.save(torchscript.script(recurrent), note("recurrent_scripted", recurrent.state_dict()))
        if "persistent" in inspect.signature(network.register_buffer).parameters:
            network.register_buffer("cache", torch.ones(2), persistent=False)
        save_zip(network, note("module_with_cache", weights))
    if VERSION >= (2, 3):
        with open(note("module_exported", weights), "wb") as file:
            torch.export.save(torch.export.export(network, (torch.ones(2, 4),)), file)
        wave = torch.randn(3, 2, dtype=torch.complex64)
        lazy = {"conjugated": wave.conj(), "negated": wave.conj().imag.clone()._neg_view()}
        save_zip(lazy, note("lazy", lazy))
    if hasattr(torch, "float4_e2m1fn_x2"):
        packed = filled("uint8", 3, 4)
        save_zip({"packed": packed.view(torch.float4_e2m1fn_x2)}, note("packed", {"packed": packed}))
        expected["packed"]["tensors"]["packed"][0] = "float4_e2m1fn_x2"
    if VERSION >= (2, 5):
        whole = {
            "rows": torch.randn(10, 3),
            "columns": torch.randn(5, 7).bfloat16(),
            "tiles": torch.randn(1301, 903),
            "cube": torch.randn(3, 5, 7).half(),
            "fewer_rows_than_ranks": torch.randn(2, 3),
            "replicated": torch.randn(4, 2).t(),
            "count": torch.tensor(3),
        }
        save_on_four_ranks(folder, whole)
        for name in "four_ranks", "four_ranks_safetensors":
            if os.path.exists(os.path.join(folder, name)):
                note(name, whole, "model")
    with open(os.path.join(folder, "expected.json"), "w") as file:
        json.dump(expected, file)


def laid_out(values, layout):
    """The same values in another place of a storage. Whatever else is there is NaN, where the type has it."""
    if layout == "contiguous":
        return values.clone()
    if layout == "transposed":
        return values.t().clone(memory_format=torch.contiguous_format).t()
    rows, columns = values.shape
    outer = torch.full((rows + 2, 2 * columns + 1), float("nan")).to(values.dtype)
    return outer[1:-1, 1::2].copy_(values)


def plant_one(folder, name, save, dtype, kind, place):
    shape = (random.randint(2, 9), random.randint(2, 40))
    if random.random() < 0.03:
        shape = (random.randint(1100, 1300), random.randint(1900, 2100))
    count = shape[0] * shape[1]
    index = divmod({"first": 0, "last": count - 1}.get(place, random.randrange(count)), shape[1])
    values = torch.randint(0, 2, shape).float() + (dtype != "bool")
    changed = values.clone()
    changed[index] = {"nan": float("nan"), "infinity": random.choice((-1, 1)) * float("inf")}.get(
        kind, 1 - values[index] if dtype == "bool" else values[index] * 4
    )
    keys = ["first", "second", "third"]
    key, layout = random.choice(keys), random.choice(["contiguous", "transposed", "sliced"])
    others = {other: torch.ones(2, 3).to(getattr(torch, dtype)) for other in keys}
    path = os.path.join(folder, f"{name}-{dtype}-{kind}")
    save_zip({**others, key: values.to(others[key].dtype)}, path + ".before")
    save({**others, key: laid_out(changed.to(others[key].dtype), layout)}, path)
    distance = abs(float(changed[index] - values[index])) if kind == "change" else 0
    return {"path": path, "key": key, "kind": kind, "index": index, "distance": distance, "layout": layout}


def plant(folder, seed, rounds):
    random.seed(seed)
    torch.manual_seed(seed)
    planted = []
    for number in range(rounds):
        subfolder = os.path.join(folder, str(number))
        os.mkdir(subfolder)
        for name, (save, without) in formats().items():
            for dtype in known([*FLOATS, *FLOAT8S, *INTEGERS]):
                kinds = ["change"] if dtype in INTEGERS else ["change", "nan"]
                kinds += ["infinity"] if dtype in [*FLOATS, "float8_e5m2"] else []
                for kind in [] if dtype in without else kinds:
                    place = random.choice(["first", "last", "anywhere", "anywhere"])
                    planted.append(plant_one(subfolder, name, save, dtype, kind, place))
    with open(os.path.join(folder, "planted.json"), "w") as file:
        json.dump(planted, file)


def load(paths):
    from safetensors.torch import load_file

    def plain(tensor):
        return tensor.view(torch.uint8) if "float4" in str(tensor.dtype) else tensor

    found = {}
    for path in paths:
        state = load_file(path)
        found[path] = summary({key: plain(tensor) for key, tensor in state.items()})
        for key, tensor in state.items():
            found[path][key][0] = str(tensor.dtype)[6:]
    print(json.dumps(found))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    if sys.argv[1] == "write":
        write(sys.argv[2])
    elif sys.argv[1] == "plant":
        plant(sys.argv[2], int(sys.argv[3]), int(sys.argv[4]))
    else:
        load(sys.argv[2:])
