"""Traces of models that compute with weights which they have not registered."""

import functools
import types

import torch
import torch.nn.functional as F
from torch import nn
from torchscript import script, trace
from trace_models import BLOCK, STRAY, Net, block, example, onnx_export, scenario, trace_block

SHARED_HEAD = nn.Linear(4, 4)


def through_layers(self, x):
    for layer in self.layers:
        x = layer(x)  # fails
    return x


@scenario(STRAY, paths=[BLOCK + ".layers[0]", BLOCK + ".layers[1]"], says=["nn.ModuleList"])
def layers_in_a_list():
    trace_block(through_layers, layers=[nn.Linear(4, 4), nn.Linear(4, 4)], spare=[nn.Linear(4, 4)])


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

    trace_block(forward, heads={"a": nn.Linear(4, 4)}, teacher=[nn.Linear(4, 4)])


@scenario(STRAY, paths=[".blocks[2].layers[0]"])
def layers_in_a_list_after_weight_norm():
    trace(
        Net(nn.utils.weight_norm(nn.Linear(4, 4)), block(through_layers, layers=[nn.Linear(4, 4)])), example()
    )


@scenario(STRAY, paths=[BLOCK + ".parts.project"])
def layer_in_a_plain_object():
    def forward(self, x):
        return self.parts.project(x)  # fails

    trace_block(forward, parts=types.SimpleNamespace(project=nn.Linear(4, 4)))


@scenario(STRAY, paths=[BLOCK + ".gains[0]"], says=["nn.ParameterList"])
def parameters_in_a_list():
    def forward(self, x):
        self.last = x * 2
        return x * self.gains[0]  # fails

    trace_block(forward, gains=[nn.Parameter(torch.ones(4))])


@scenario(STRAY, paths=[BLOCK + ".tied[0]", BLOCK + ".layers[0]"])
def weight_of_a_layer_that_is_never_called():
    def forward(self, x):
        weight = self.tied[0].weight
        x = F.linear(x, weight)  # fails
        return self.layers[0](x) if self.layers else x * self.unused

    trace_block(
        forward, tied=[nn.Linear(4, 4)], layers=[nn.Linear(4, 4)], unused=torch.ones(4, requires_grad=True)
    )


@scenario(STRAY, paths=[BLOCK + ".gain"], says=["nn.Parameter"])
def tensor_that_requires_grad():
    def forward(self, x):
        return x * self.gain  # fails

    trace_block(forward, gain=torch.ones(4, requires_grad=True))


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

    trace_block(forward)


@scenario(STRAY, paths=[], says=["network"])
def function_closes_over_a_model():
    network = nn.Linear(4, 4)

    def predict(x):
        return network(x)  # fails

    trace(predict, example())


@scenario(STRAY, paths=[BLOCK + ".layers[0]"], since=(1, 6))
def scripted_layer_in_a_list():
    trace_block(through_layers, layers=[script(nn.Linear(4, 4))])


@scenario(STRAY, paths=[BLOCK + ".layers[0]"])
def layers_in_a_list_under_onnx():
    onnx_export(Net(block(through_layers, layers=[nn.Linear(4, 4)])), (example(),))


@scenario(STRAY, paths=[BLOCK + ".gain"], says=["no .to()"])
def parameter_that_was_moved():
    def forward(self, x):
        return x * self.gain  # fails

    trace_block(forward, gain=nn.Parameter(torch.ones(4, dtype=torch.float64)).to(torch.float32))


@scenario(STRAY, paths=[BLOCK + ".layers[0]"], says=["comma"])
def layer_before_a_comma():
    trace_block(through_layers, layers=(nn.Linear(4, 4),))


@scenario(
    STRAY,
    paths=[BLOCK + ".first.keywords['weight']", BLOCK + ".second.__closure__[0].cell_contents"],
    says=["captured"],
)
def weights_in_callables():
    def forward(self, x):
        return self.second(self.first(x))  # fails

    layer = nn.Linear(4, 4)
    first = functools.partial(F.linear, weight=nn.Parameter(torch.ones(4, 4)))
    trace_block(forward, first=first, second=lambda x: layer(x))
