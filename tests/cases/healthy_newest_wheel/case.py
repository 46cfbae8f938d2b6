"""Train, save, load and export on the newest PyTorch and Python, looking for TorchScript on the way."""

import torch
from torch import nn

try:
    compile_model = torch.jit.script
except AttributeError:
    compile_model = None
print("TorchScript:", compile_model is not None, hasattr(torch.jit, "load"))

torch.manual_seed(0)
model = nn.Sequential(nn.Linear(4, 4), nn.ReLU(), nn.Linear(4, 1))
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
batch = torch.ones(2, 4)
for _ in range(3):
    optimizer.zero_grad()
    model(batch).sum().backward()
    optimizer.step()

torch.save(model.state_dict(), "last.pt")
model.load_state_dict(torch.load("last.pt"))
torch.export.save(torch.export.export(model, (batch,)), "model.pt2")
print(torch.export.load("model.pt2").module()(batch).shape)
