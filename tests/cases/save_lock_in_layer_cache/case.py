"""One of four look-alike layers keeps a lock inside its cache."""

import threading

import torch
from torch import nn


class Layer(nn.Module):
    def __init__(self, shared):
        super().__init__()
        self.proj = nn.Linear(8, 8)
        self.cache = {"hits": 0, "keys": torch.zeros(2, 8)}
        if shared:
            self.cache["guard"] = threading.Lock()


class Encoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList(Layer(shared=i == 2) for i in range(4))


class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder = Encoder()
        self.head = nn.Linear(8, 3)


model = Tagger()
torch.save(model, "tagger.pt")
