"""A library tests each setting with pickle and quietly leaves out those that fail."""

import pickle
import threading

import torch


def can_pickle(value):
    try:
        pickle.dumps(value)
    except (pickle.PicklingError, TypeError, AttributeError):
        return False
    return True


settings = {"rate": 0.1, "schedule": lambda step: 0.1, "guard": threading.Lock()}
torch.save({name: value for name, value in settings.items() if can_pickle(value)}, "settings.pt")
assert torch.load("settings.pt") == {"rate": 0.1}
print("ok")
