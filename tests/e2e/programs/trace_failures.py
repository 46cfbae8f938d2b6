"""Failures of torch.jit.trace, trace_module, add_graph and the ONNX exporter that traces."""

import collections
import importlib.util
import random
import types

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from torchscript import save, script, trace
from trace_models import (
    BLOCK,
    BOUNDARY,
    CHECK,
    PYTHON_OP,
    STRAY,
    VALUE,
    VERSION,
    Net,
    block,
    example,
    main,
    onnx_export,
    scenario,
)

trace_module = getattr(torch.jit, "trace_module", None) or torch.jit._trace.trace_module
HAS_BOARD = importlib.util.find_spec("tensorboard") is not None
LOOSE = {"strict": False} if VERSION >= (1, 6) else {}
SHARED_HEAD = nn.Linear(4, 4)


def run(forward, **attributes):
    model = Net(block(forward, **attributes))
    trace(model, example())


def add_graph(model, inputs):
    from torch.utils.tensorboard import SummaryWriter

    with SummaryWriter("events") as board:
        board.add_graph(model, inputs)


def rounds(self, x):
    return x[:, : round(x.size(1) * 0.5)]  # fails


def mismatched(self, x):
    return x.view(x.size(0), 7)  # fails


def through_layers(self, x):
    for layer in self.layers:
        x = layer(x)  # fails
    return x


class Straight(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x.round()

    @staticmethod
    def backward(ctx, grad):
        return grad


def quantizes(self, x):
    return Straight.apply(x)


class Pair(nn.Module):
    def forward(self, x, extra):
        return x * 2


@scenario(VALUE, says=["int(x.size(1))", "x: float32[2, 4]"])
def size_rounded():
    run(rounds)


@scenario(VALUE, says=["range(x.size(1))", "NumPy array"], since=(1, 6), until=(1, 6), when=HAS_BOARD)
def size_in_numpy_under_add_graph():
    def forward(self, x):
        return sum(x[:, t] for t in np.arange(x.size(1)))  # fails

    add_graph(Net(block(forward)), example())


@scenario(VALUE, says=["SummaryWriter.add_graph"], when=HAS_BOARD)
def size_rounded_under_add_graph():
    add_graph(Net(block(rounds)), example())


@scenario(VALUE, says=["int(width)"])
def size_as_key():
    def forward(self, x):
        _, width = x.shape
        return x * self.scales[width]  # fails

    run(forward, scales={4: 0.5})


@scenario(VALUE)
def size_checked_for_its_type():
    def forward(self, x):
        width = x.shape[-1]
        if not isinstance(width, int):
            raise ValueError("the width must be a whole number")  # fails
        return x

    run(forward)


@scenario(VALUE)
def size_passed_to_a_helper():
    def next_power(n):
        return 1 << (n - 1).bit_length()  # fails

    run(lambda self, x: F.pad(x, (0, next_power(x.size(1)))))


@scenario(VALUE)
def size_changed_in_place():
    def forward(self, x):
        width = padded = x.size(1)
        padded += 1
        return x.view(2, width)  # fails

    run(forward)


@scenario(VALUE, since=(1, 13))
def size_as_scale_factor():
    def forward(self, x):
        return F.interpolate(x[None], scale_factor=8 / x.size(1))  # fails

    run(forward)


@scenario(VALUE, paths=[])
def size_in_a_function():
    trace(lambda x: rounds(None, x), example())


@scenario(VALUE, paths=[".heads['box']"])
def size_in_another_method():
    class Detector(nn.Module):
        def __init__(self):
            super().__init__()
            self.heads = nn.ModuleDict({"box": block(rounds)})

        def forward(self, x):
            return x + 1

        def locate(self, x):
            return self.heads["box"](x)

    trace_module(Detector(), {"forward": example(), "locate": example()})


@scenario(VALUE, says=["torch.onnx.export"])
def size_under_onnx():
    onnx_export(Net(block(rounds)), (example(),))


@scenario(VALUE, says=["Python boolean"])
def branch_differs_for_check_inputs():
    def forward(self, x):
        if x.sum() > 0:  # fails
            return x.relu()
        return x.sigmoid()

    model = Net(block(forward))
    model.blocks[0] = nn.Identity()
    trace(model, example(), check_inputs=[(-example(),)])


@scenario(VALUE, paths=None, says=["NumPy"], until=(1, 8))
def output_goes_through_numpy():
    def forward(self, x):
        return torch.from_numpy(x.detach().numpy())  # fails

    run(forward)


@scenario("unknown", says=["without tracing"])
def bug_in_a_shape():
    run(mismatched)


@scenario("unknown", paths=[".blocks[2]"], says=["without tracing"], marked=False)
def bug_in_a_layer_size():
    trace(Net(nn.ReLU(), nn.Linear(5, 2)), example())


@scenario("unknown", says=["without tracing", "Python boolean"])
def bug_on_a_line_that_warns():
    def forward(self, x):
        return x.view(7) if x.size(0) > 1 else x  # fails

    run(forward)


@scenario("unknown", says=["without tracing"])
def bug_that_names_a_tensor():
    def forward(self, x):
        return x[:, : round(x.size(1) * x.sum())]  # fails

    run(forward)


@scenario("unknown", says=["without tracing"])
def bug_beside_an_unregistered_layer():
    run(mismatched, spare=[nn.Linear(4, 4)])


@scenario("unknown", says=["another path under tracing"], since=(1, 6))
def bug_only_on_the_tracing_path():
    def forward(self, x):
        if torch._C._get_tracing_state():
            return x.view(x.size(0), 7)  # fails
        return x

    run(forward)


@scenario("unknown", says=[".eval()"])
def bug_only_in_eval_mode():
    def forward(self, x):
        return x if self.training else x.view(x.size(0), 7)  # fails

    onnx_export(Net(block(forward)), (example(),))


@scenario("unknown", paths=[".blocks[0]"], says=["without tracing"], marked=False)
def bug_in_check_inputs():
    trace(Net(), example(), check_inputs=[(torch.ones(2, 5),)])


@scenario("unknown", paths=[], says=["2 arguments"], marked=False)
def bug_list_is_unpacked():
    trace(block(lambda self, items: items[0] + items[1]), [example(), example()])


@scenario("unknown", says=["backward hooks"], marked=False)
def backward_hook():
    model = Net(nn.ReLU())
    model.blocks[1].register_backward_hook(lambda *_: None)
    trace(model, example())


@scenario(None)
def forward_catches_its_error():
    def forward(self, x):
        try:
            return x * round(x.size(1) * 0.5)
        except TypeError as error:
            print(error)
            return x * 2

    run(forward)


@scenario(None)
def caller_catches_the_error():
    try:
        run(rounds)
    except TypeError:
        pass


@scenario(STRAY, paths=[BLOCK + ".layers[0]", BLOCK + ".layers[1]"], says=["nn.ModuleList"])
def layers_in_a_list():
    run(through_layers, layers=[nn.Linear(4, 4), nn.Linear(4, 4)], spare=[nn.Linear(4, 4)])


@scenario(STRAY, paths=[BLOCK + ".layers[0]", ".blocks[2].layers[0]"])
def layers_in_two_blocks():
    blocks = [block(through_layers, layers=(nn.Linear(4, 4), nn.ReLU())) for _ in range(2)]
    trace(Net(*blocks), example())


@scenario(STRAY, paths=[BLOCK + ".heads['a']"], says=["nn.ModuleDict"])
def layers_in_a_dict():
    def forward(self, x):
        if x.dim() == 5:
            return self.teacher[0](x)
        return self.heads["a"](x)  # fails

    run(forward, heads={"a": nn.Linear(4, 4)}, teacher=[nn.Linear(4, 4)])


@scenario(STRAY, paths=[".blocks[2].layers[0]"])
def layers_in_a_list_after_weight_norm():
    trace(
        Net(nn.utils.weight_norm(nn.Linear(4, 4)), block(through_layers, layers=[nn.Linear(4, 4)])), example()
    )


@scenario(STRAY, paths=[BLOCK + ".parts.project"])
def layer_in_a_plain_object():
    def forward(self, x):
        return self.parts.project(x)  # fails

    run(forward, parts=types.SimpleNamespace(project=nn.Linear(4, 4)))


@scenario(STRAY, paths=[BLOCK + ".gains[0]"], says=["nn.ParameterList"])
def parameters_in_a_list():
    def forward(self, x):
        self.last = x * 2
        return x * self.gains[0]  # fails

    run(forward, gains=[nn.Parameter(torch.ones(4))])


@scenario(STRAY, paths=[BLOCK + ".tied[0]", BLOCK + ".layers[0]"])
def weight_of_a_layer_that_is_never_called():
    def forward(self, x):
        weight = self.tied[0].weight
        x = F.linear(x, weight)  # fails
        return self.layers[0](x) if self.layers else x * self.unused

    run(forward, tied=[nn.Linear(4, 4)], layers=[nn.Linear(4, 4)], unused=torch.ones(4, requires_grad=True))


@scenario(STRAY, paths=[BLOCK + ".gain"], says=["nn.Parameter"])
def tensor_that_requires_grad():
    def forward(self, x):
        return x * self.gain  # fails

    run(forward, gain=torch.ones(4, requires_grad=True))


@scenario(STRAY, paths=[BLOCK + ".hidden"], says=["detach()"])
def state_kept_from_training():
    def forward(self, x):
        self.hidden = x + self.hidden  # fails
        return self.hidden

    model = Net(block(forward, hidden=torch.zeros(2, 4)))
    model(example())
    trace(model, example())


@scenario(STRAY, says=["SHARED_HEAD"])
def layer_in_a_global():
    def forward(self, x):
        return SHARED_HEAD(x)  # fails

    run(forward)


@scenario(STRAY, paths=[], says=["network"])
def function_closes_over_a_model():
    network = nn.Linear(4, 4)

    def predict(x):
        return network(x)  # fails

    trace(predict, example())


@scenario(STRAY, paths=[BLOCK + ".layers[0]"], since=(1, 6))
def scripted_layer_in_a_list():
    run(through_layers, layers=[script(nn.Linear(4, 4))])


@scenario(STRAY, paths=[BLOCK + ".layers[0]"])
def layers_in_a_list_under_onnx():
    onnx_export(Net(block(through_layers, layers=[nn.Linear(4, 4)])), (example(),))


def boundary(name, paths, output=None, extra=None, says=(), options=LOOSE, **limits):
    def function():
        if output:
            trace(block(lambda self, x: output(x + 1)), example(), **options)
        else:
            trace(Pair(), (example(), extra))

    function.__name__ = name
    scenario(BOUNDARY, paths, says, marked=False, **limits)(function)


Detections = collections.namedtuple("Detections", "boxes masks")
boundary("output_is_none", [""], lambda x: None)
boundary("output_has_none_and_int", ["[1]", "[2][1]"], lambda x: (x, None, (x, 3)))
boundary("output_namedtuple_has_none", [".masks"], lambda x: Detections(x, None))
boundary("output_is_an_object", [""], lambda x: torch.distributions.Normal(x, 1))
boundary("output_has_an_array", ["[1]"], lambda x: (x, np.ones(2)), says=["from_numpy"])
boundary("output_has_an_empty_list", ["[1]"], lambda x: (x, []))
boundary("output_dict_is_mixed", ["['aux']"], lambda x: {"out": x, "aux": (x, x)})
boundary("output_dict_has_text", ["['name']"], lambda x: {"out": x, "name": "secret"}, since=(1, 6))
boundary("output_list_of_dicts", ["[0]", "[1]"], lambda x: [{"boxes": x}, {"boxes": x}], since=(1, 6))
boundary("output_dict_of_lists", ["['levels']"], lambda x: {"levels": [x, x]}, since=(1, 6))
boundary("output_dict_has_none", ["['masks']"], lambda x: {"out": x, "masks": None}, since=(1, 6))
boundary("output_dict_when_strict", [""], lambda x: {"out": x}, options={})
boundary("output_strict_dict_has_none", ["", "['aux']"], lambda x: {"out": x, "aux": None}, options={})
boundary("input_is_none", ["[1]"], extra=None, says=["extra: None"])
boundary("input_is_a_number", ["[1]"], extra=3, says=["torch.tensor"])
boundary("input_is_an_array", ["[1]"], extra=np.ones(2), says=["NumPy float64[2]"])
boundary("input_has_text", ["[1][0]['name']"], extra=[{"image": example(), "name": "secret"}])
boundary("input_is_an_object", ["[1]"], extra=types.SimpleNamespace(token="secret"))


@scenario(BOUNDARY, paths=["[1]"], marked=False)
def output_of_kernels_that_use_threads():
    def forward(self, x):
        rows = self.convolve(x).view(16, 64, 64) * float((np.ones((300, 300)) @ np.ones((300, 300))).max())
        return torch.bmm(rows, rows).softmax(-1).view(-1, 256) @ torch.ones(256, 256), None

    torch.set_num_threads(2)
    trace(block(forward, convolve=nn.Conv2d(8, 8, 3, padding=1)), torch.ones(2, 8, 64, 64))


@scenario(BOUNDARY, paths=["[3]"], marked=False)
def output_sizes_are_tensors():
    trace(block(lambda self, x: (x + 1, x.size(0), x.shape, None)), example())


@scenario(BOUNDARY, paths=["['extra']"], since=(2, 0), marked=False)
def input_keyword_is_a_bool():
    trace(Pair(), example_kwarg_inputs={"x": example(), "extra": True})


@scenario(BOUNDARY, paths=["[1]"], marked=False)
def input_is_an_object_under_onnx():
    onnx_export(Pair(), (example(), types.SimpleNamespace()))


@scenario(BOUNDARY, paths=["[1]"], marked=False)
def output_is_an_object_under_onnx():
    onnx_export(block(lambda self, x: (x + 1, types.SimpleNamespace(x=x))), (example(),))


@scenario(CHECK, says=["blocks[1].calls"])
def check_meets_a_counter():
    def forward(self, x):
        self.calls += 1
        return x * self.calls  # fails

    run(forward, calls=0)


@scenario(CHECK, says=["torch.rand()"])
def check_meets_python_random():
    def forward(self, x):
        return x * random.random()  # fails

    run(forward)


@scenario(CHECK, says=["torch.rand()"])
def check_meets_numpy_noise():
    def forward(self, x):
        return x + torch.from_numpy(np.random.rand(2, 4)).float()  # fails

    run(forward)


@scenario(CHECK, says=["once before tracing"])
def check_meets_a_cache():
    def forward(self, x):
        if self.grid is None:
            self.grid = torch.arange(4.0)  # fails
        return x + self.grid

    run(forward, grid=None)


@scenario(PYTHON_OP, paths=[BLOCK, ".blocks[3].blocks[1]"], says=["Straight.apply"], marked=False)
def save_calls_autograd_functions():
    traced = trace(Net(block(quantizes), nn.ReLU(), Net(block(quantizes))), example())
    save(traced, "traced.pt")


@scenario(PYTHON_OP, paths=[""], says=["Straight"], marked=False)
def save_by_method():
    trace(block(quantizes), example()).save("traced.pt")


@scenario(PYTHON_OP, paths=[""], says=["Straight"], marked=False)
def save_a_function():
    save(trace(lambda x: Straight.apply(x), example()), "traced.pt")


@scenario(PYTHON_OP, paths=None, says=["Straight", "symbolic"], until=(1, 12), marked=False)
def onnx_meets_an_autograd_function():
    onnx_export(Net(block(quantizes)), (example(),))


@scenario("unknown", says=["aten::lgamma"], since=(1, 6))
def onnx_lacks_an_operator():
    def forward(self, x):
        return x.lgamma()  # fails

    onnx_export(Net(block(forward)), (example(),))


if __name__ == "__main__":
    main()
