"""A checkpoint from a GPU machine is loaded where there is no GPU."""

import os

os.environ["CUDA_VISIBLE_DEVICES"] = ""

import torch

path = "from_cluster.pt"
torch.load(path)
