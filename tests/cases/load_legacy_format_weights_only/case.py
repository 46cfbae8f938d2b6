"""The file is whole and holds only tensors, but is older than the format that weights_only still reads."""

import torch

path = "zoo_2020.pth"
torch.load(path)
