"""A source file is reloaded, as notebooks do, between building two layers of the same class."""

import importlib
import os
import sys

import torch
from torch import nn

with open("layers.py", "w") as source:
    source.write("from torch import nn\n\nclass Scale(nn.Module):\n    factor = 2.0\n")
sys.path.insert(0, os.getcwd())
layers = importlib.import_module("layers")

model = nn.Sequential(nn.Linear(4, 4), layers.Scale(), nn.Linear(4, 4))
importlib.reload(layers)
model.append(layers.Scale())
torch.save(model, "model.pt")
