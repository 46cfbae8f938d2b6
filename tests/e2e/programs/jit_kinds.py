"""Every kind of value that stops a TorchScript save, and every way to save, where this PyTorch has it."""

import hashlib
import io
import warnings
from typing import Dict, List, Optional, Tuple

import torch
from scenarios import attempt
from torch import Tensor, nn
from torchscript import save, script
from unsavable import unsavable

warnings.simplefilter("ignore")
VERSION = tuple(int(part) for part in torch.__version__.split(".")[:2])
Future = getattr(torch.jit, "Future", None) or torch.futures.Future


class Holder(nn.Module):
    def __init__(self, **values):
        super().__init__()
        self.before = 1
        for name, value in values.items():
            setattr(self, name, value)

    def forward(self, x):
        return x


class Timed(nn.Module):
    def __init__(self):
        super().__init__()
        self.timer = torch.classes.profiling._ScriptProfile()

    def forward(self, x):
        self.timer.enable()
        return x


def nested(inner):
    return script(Holder(stem=nn.Linear(2, 2), body=nn.Sequential(nn.ReLU(), inner)))


def opaque():
    return unsavable(torch.eye(2))


def fails(name, model, *paths):
    attempt(name, lambda: save(model, io.BytesIO()), paths=paths)


def plus_one(x):
    return x + 1


def with_getstate():
    class State(nn.Module):
        def __init__(self):
            super().__init__()
            self.weight = torch.eye(2)

        @torch.jit.export
        def __getstate__(self):
            return (self.weight, [unsavable(self.weight), unsavable(self.weight)], self.training)

        @torch.jit.export
        def __setstate__(self, state):
            # type: (Tuple[Tensor, List[Tensor], bool]) -> None
            self.weight = state[0]
            self.training = state[2]

        def forward(self, x):
            return x

    return nested(State())


def with_raising_getstate():
    class Raises(nn.Module):
        def __init__(self):
            super().__init__()
            self.count = 1

        @torch.jit.export
        def __getstate__(self):
            if self.count > 0:
                raise RuntimeError("not now")
            return (self.count, self.training)

        @torch.jit.export
        def __setstate__(self, state: Tuple[int, bool]):
            self.count = state[0]
            self.training = state[1]

        def forward(self, x):
            return x

    return nested(Raises())


def with_future():
    class Forks(nn.Module):
        pending: Dict[str, Optional[Future[Tensor]]]

        def __init__(self):
            super().__init__()
            self.pending = {"first": None}

        def forward(self, x):
            future = torch.jit._fork(plus_one, x)
            self.pending["second"] = future
            return torch.jit._wait(future)

    model = nested(Forks())
    getattr(model.body, "1")(torch.ones(1))
    return model


def with_await():
    class Awaits(nn.Module):
        later: List[torch._awaits._Await[Tensor]]

        def __init__(self):
            super().__init__()
            self.later = []

        def forward(self, x):
            self.later.append(torch.jit._awaitable(plus_one, x))
            return x

    model = nested(Awaits())
    getattr(model.body, "1")(torch.ones(1))
    return model


def kinds():
    fails("opaque tensor", nested(Holder(cache=[torch.ones(1), opaque()])), ".body[1].cache[1]")
    fails("dict key", nested(Holder(by_tensor={opaque(): 1})), ".body[1].by_tensor.keys()[0]")
    keyed = Holder(a={"it's": opaque()}, b={-3: opaque()}, c={2.5: opaque()})
    fails("literal keys", script(keyed), '.a["it\'s"]', ".b[-3]", ".c[2.5]")
    state = ".body[1].__getstate__()"
    fails(
        "getstate", with_getstate(), *([state + "[1][0]", state + "[1][1]"] if VERSION >= (1, 7) else [state])
    )
    if VERSION < (1, 5):
        fails("device", nested(Holder(where=torch.device("cpu"))), ".body[1].where")
    else:
        heads = nn.ModuleDict({"fine": Holder(), "box": Holder(table=opaque())})
        fails("module dict", script(Holder(heads=heads)), ".heads['box'].table")
    if VERSION >= (1, 6):
        fails("future", with_future(), ".body[1].pending['second']")
    if VERSION < (1, 9):
        fails("sparse tensor", nested(Holder(graph=torch.eye(2).to_sparse())), ".body[1].graph")
    if VERSION >= (1, 7):
        fails("getstate raises", with_raising_getstate(), ".body[1]")
    if VERSION >= (2, 5):
        fails("await", with_await(), ".body[1].later[0]")
        fails("custom class", nested(Timed()), ".body[1].timer")
        fails(
            "nested tensor", nested(Holder(rows=torch.nested.nested_tensor([torch.ones(1)]))), ".body[1].rows"
        )
        fails("compressed tensor", nested(Holder(a=torch.eye(2).to_sparse_csc())), ".body[1].a")
        mixed = Holder(rng=torch.Generator(), fine=torch.eye(2).to_sparse(), queue=torch.Stream(device="cpu"))
        fails("generator and stream", script(mixed), ".rng", ".queue")


def routes():
    model = nested(Holder(table=opaque()))
    paths = [".body[1].table"]
    with open("old.pt", "w") as old:
        old.write("an earlier checkpoint")
    attempt("to a path", lambda: save(model, "old.pt"), paths=paths)
    attempt("method", lambda: model.save("method.pt"), paths=paths)
    attempt("submodule", lambda: model.body.save("body.pt"), paths=["[1].table"])
    if VERSION >= (1, 6):
        attempt("lite", lambda: model._save_for_lite_interpreter("lite.ptl"), paths=paths)
    if hasattr(torch._C, "_pickle_save"):
        attempt("pickle_save", lambda: torch._C._pickle_save({"k": [opaque()]}), paths=["['k'][0]"])
    if VERSION >= (2, 5):
        frozen = torch._C._freeze_module(script(Timed().eval())._c)
        attempt("constant", lambda: frozen.save("frozen.pt"), paths=[".<constant 0>"])


def saved_bytes():
    torch.manual_seed(0)
    buffer = io.BytesIO()
    save(nested(Holder(names=["a"], sizes={"k": (1, 2.0)})), buffer)
    return hashlib.sha256(buffer.getvalue()).hexdigest()


attempt("healthy", saved_bytes, paths=None)
kinds()
routes()
