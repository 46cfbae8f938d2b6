"""One convolution deep in the model has a spectral-norm parametrization."""

import torch
from torch import nn
from torch.nn.utils.parametrizations import spectral_norm


class Critic(nn.Module):
    def __init__(self):
        super().__init__()
        self.convs = nn.ModuleList(
            [nn.Conv1d(1, 4, 3), spectral_norm(nn.Conv1d(4, 4, 3)), nn.Conv1d(4, 1, 3)]
        )


class Vocoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.synth = nn.Linear(8, 16)
        self.critic = Critic()


model = Vocoder()
torch.save(model, "vocoder.pt")
