"""Scripting, tracing and exporting all succeed, tracing with a warning."""

import torch
from torch import nn


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc = nn.Linear(4, 2)

    def forward(self, x):
        return self.fc(x) / len(x)


model, example = Net().eval(), torch.ones(3, 4)
torch.jit.script(model).save("scripted.pt")
torch.jit.trace(model, example).save("traced.pt")
torch.export.save(torch.export.export(model, (example,)), "exported.pt2")
for loaded in (
    torch.jit.load("scripted.pt"),
    torch.jit.load("traced.pt"),
    torch.export.load("exported.pt2").module(),
):
    assert torch.allclose(loaded(example), model(example))
print("ok")
