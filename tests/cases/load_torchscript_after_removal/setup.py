"""Ship a TorchScript archive."""

import torch
from torch import nn

torch.jit.script(nn.Linear(4, 2)).save("vad.pt")
