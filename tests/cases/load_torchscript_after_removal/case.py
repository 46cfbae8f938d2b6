"""No public call of this PyTorch reads the file, so "use torch.jit.load" would be wrong advice."""

import torch

path = "vad.pt"
torch.load(path, weights_only=False)
