"""Two hooks were added to look at activations and only the first was removed."""

import torch
from torch import nn


class Classifier(nn.Module):
    def __init__(self):
        super().__init__()
        self.features = nn.Sequential(nn.Linear(4, 8), nn.ReLU(), nn.Linear(8, 8))
        self.head = nn.Linear(8, 2)

    def forward(self, x):
        return self.head(self.features(x))


def record_output(layer, store):
    def keep(_layer, _inputs, output):
        store.append(output.detach())

    return layer.register_forward_hook(keep)


model = Classifier()
seen = []
handles = [record_output(model.features[i], seen) for i in (0, 2)]
model(torch.ones(1, 4))
handles[0].remove()
torch.save(model, "classifier.pt")
