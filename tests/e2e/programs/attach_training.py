"""Trains until it gets SIGTERM, and then for a few steps more; or for as many steps as it is told."""

import json
import signal
import sys
import threading
import traceback

ending = []
signal.signal(signal.SIGTERM, lambda number, _: ending.append(number))
if sys.argv[1:] == ["before-import"]:
    print("ready", flush=True)
    sys.stdin.readline()

import torch  # noqa: E402
import torchscript  # noqa: E402
from unsavable import unsavable  # noqa: E402


class Opaque(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = unsavable(torch.ones(2))

    def forward(self, x):
        return x


def train(steps):
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(32, 64), torch.nn.Tanh(), torch.nn.Linear(64, 1))
    losses = []
    while len(losses) < steps:
        inputs = torch.randn(64, 32)
        loss = (model(inputs) - inputs.sum(1, keepdim=True).sin()).pow(2).mean()
        model.zero_grad()
        loss.backward()
        for parameter in model.parameters():
            parameter.data -= 0.01 * parameter.grad
        losses.append(loss.item().hex())
        if len(losses) == 10:
            print("ready", flush=True)
        if ending:
            steps = min(steps, len(losses) + 20)
    return model, losses


model, losses = train(
    int(sys.argv[1]) if sys.argv[1].isdigit() else 20 if sys.argv[1] == "before-import" else 10**9
)
print(json.dumps(losses))
model[2].guard = threading.Lock()
try:
    torch.save(model, "model.pt")
except TypeError:
    traceback.print_exc()
scripted = torchscript.script(torch.nn.Sequential(torch.nn.Tanh(), Opaque()))
try:
    torchscript.save(scripted, "scripted.pt")
except RuntimeError:
    traceback.print_exc()
