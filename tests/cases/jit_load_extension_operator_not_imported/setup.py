"""Script a model that calls two operators registered by torchvision."""

import torch
import torchvision  # noqa: F401 (registers the operators)
from torch import nn


class Proposals(nn.Module):
    def forward(self, boxes, scores):
        return torch.ops.torchvision.nms(boxes, scores, 0.5)

    @torch.jit.export
    def crop(self, features, regions):
        return torch.ops.torchvision.roi_align(features, regions, 1.0, 2, 2, -1, False)


torch.jit.script(Proposals()).save("proposals.pt")
