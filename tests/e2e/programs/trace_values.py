"""Traces of models that use a size or a tensor's value in Python."""

import warnings

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from torchscript import trace
from trace_models import (
    HAS_BOARD,
    VALUE,
    Net,
    add_graph,
    block,
    example,
    onnx_export,
    rounds,
    scenario,
    trace_block,
)

trace_module = getattr(torch.jit, "trace_module", None) or torch.jit._trace.trace_module


@scenario(VALUE, says=["int(x.size(1))", "x: float32[2, 4]"])
def size_rounded():
    trace_block(rounds)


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

    trace_block(forward, scales={4: 0.5})


@scenario(VALUE)
def size_checked_for_its_type():
    def forward(self, x):
        width = x.shape[-1]
        if not isinstance(width, int):
            raise ValueError("the width must be a whole number")  # fails
        return x

    trace_block(forward)


@scenario(VALUE)
def size_passed_to_a_helper():
    def next_power(n):
        return 1 << (n - 1).bit_length()  # fails

    trace_block(lambda self, x: F.pad(x, (0, next_power(x.size(1)))))


@scenario(VALUE)
def size_changed_in_place():
    def forward(self, x):
        width = padded = x.size(1)
        padded += 1
        return x.view(2, width)  # fails

    trace_block(forward)


@scenario(VALUE, since=(1, 13))
def size_as_scale_factor():
    def forward(self, x):
        return F.interpolate(x[None], scale_factor=8 / x.size(1))  # fails

    trace_block(forward)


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

    trace_block(forward)


@scenario(VALUE)
def size_checked_on_an_earlier_line():
    def forward(self, x):
        if type(x.size(0)) is not int:
            raise TypeError("the batch must be a whole number")  # fails
        return x

    trace_block(forward)


@scenario(VALUE, says=["int(x.size(0))"])
def size_in_cython():
    def forward(self, x):
        return x[np.random.permutation(x.size(0))]  # fails

    trace_block(forward)


@scenario(VALUE, says=["int(x.size(2))", "avg_pool1d"], since=(1, 6))
def size_as_onnx_attribute():
    def forward(self, x):
        return F.avg_pool1d(x, [x.size(2)])  # fails

    free = {"input_names": ["x"], "dynamic_axes": {"x": {2: "length"}}}
    model = Net(block(forward))
    model.blocks[0] = nn.Identity()
    onnx_export(model, (torch.ones(1, 2, 4),), **free)


@scenario(VALUE, says=["warning filters"], since=(1, 6))
def warning_is_made_an_error():
    def forward(self, x):
        return x if x.sum() > 0 else -x  # fails

    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Converting a tensor")
        trace_block(forward)
