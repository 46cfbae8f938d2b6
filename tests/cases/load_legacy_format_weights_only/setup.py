"""Write a plain state_dict in the only format that this PyTorch has."""

import torch
from torch import nn

torch.save(nn.Linear(4, 2).state_dict(), "zoo_2020.pth")
