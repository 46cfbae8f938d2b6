"""weights_only refuses several types here but reveals them one run at a time."""

import argparse
import pathlib

import numpy as np
import torch
from torch import nn

torch.save(
    {
        "model": nn.Linear(4, 2).state_dict(),
        "args": argparse.Namespace(rate=0.1, out_dir=pathlib.Path("runs")),
        "best_accuracy": np.mean([0.5, 0.75]),
    },
    "run.pt",
)

torch.load("run.pt")
