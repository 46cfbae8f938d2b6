"""The model holds a TensorBoard writer; the error names only one of the writer's internals."""

import torch
from torch import nn
from torch.utils.tensorboard import SummaryWriter


class Forecaster(nn.Module):
    def __init__(self, board):
        super().__init__()
        self.board = board
        self.cell = nn.GRU(3, 6)
        self.readout = nn.Linear(6, 1)


model = Forecaster(SummaryWriter("events"))
torch.save(model, "forecaster.pt")
