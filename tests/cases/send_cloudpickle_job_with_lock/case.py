"""cloudpickle ships the lambda, the local class and the module; it cannot ship the lock."""

import threading

import cloudpickle
import torch
from torch import nn


class Reporter:
    def __init__(self):
        self.guard = threading.Lock()


def make_trial(rate):
    class Trial:
        def __init__(self):
            self.functional = torch.nn.functional
            self.schedule = lambda step: rate / (1 + step)
            self.model = nn.Linear(4, 2)
            self.reporter = Reporter()

    return Trial()


job = {"id": 3, "trial": make_trial(0.1)}
payload = cloudpickle.dumps(job)
