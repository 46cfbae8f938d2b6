"""A safetensors file was given a .ckpt name because the training script asks for one."""

import torch
from safetensors.torch import save_file
from torch import nn

path = "base_model.ckpt"
save_file(nn.Sequential(nn.Linear(4, 4), nn.Linear(4, 2)).state_dict(), path)

torch.load(path, map_location="cpu")
