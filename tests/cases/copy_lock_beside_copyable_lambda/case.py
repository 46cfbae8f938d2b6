"""deepcopy accepts lambdas, weak references, local classes and objects with __deepcopy__."""

import threading
import weakref

from torch import nn
from torch.optim.swa_utils import AveragedModel


class SharedTable:
    def __init__(self):
        self.guard = threading.Lock()

    def __deepcopy__(self, memo):
        return self


class Stats:
    def __init__(self):
        self.calls = 0
        self.guard = threading.Lock()


class Ranker(nn.Module):
    def __init__(self):
        super().__init__()

        class Options:
            margin = 0.2

        self.score = nn.Linear(4, 1)
        self.options = Options()
        self.squash = lambda x: x.tanh()
        self.scorer = weakref.ref(self.score)
        self.table = SharedTable()
        self.stats = Stats()


model = Ranker()
averaged = AveragedModel(model)
