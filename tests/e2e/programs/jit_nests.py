"""Plants values that cannot be saved in seeded random nests of modules, lists, tuples and dicts."""

import io
import random
import sys
import warnings

import torch
from scenarios import attempt
from torch import nn
from torchscript import save, script
from unsavable import unsavable

warnings.simplefilter("ignore")
VERSION = tuple(int(part) for part in torch.__version__.split(".")[:2])
chance = random.Random(1)


class Box(nn.Module):
    def forward(self, x):
        return x


def random_shape(depth):
    """A list's or a dict's items must all have one type, so the type is drawn first."""
    if depth == 0:
        return chance.choice(["tensor", "tensor", "tensor", "int", "special"])
    kind = chance.choice(["list", "tuple", "by name", "by number"])
    return kind, [
        random_shape(chance.randrange(depth)) for _ in range(chance.randint(1, 5) if kind == "tuple" else 1)
    ]


def random_leaf(shape, path, planted):
    if shape == "int":
        # Small numbers look like tags, and large ones like addresses.
        return chance.choice([15, 20, id(planted)])
    if shape == "special" and VERSION < (1, 5):
        planted.append(path)
        return torch.device("cpu")
    if shape == "special" and VERSION >= (2, 5):
        planted.append(path)
        return torch.Generator()
    if chance.random() < 0.25:
        planted.append(path)
        return unsavable(torch.eye(2))
    return torch.ones(1)


def random_value(shape, path, planted):
    if isinstance(shape, str):
        return random_leaf(shape, path, planted)
    kind, inner = shape
    if kind == "tuple":
        return tuple(random_value(part, "{}[{}]".format(path, i), planted) for i, part in enumerate(inner))
    keys = chance.sample(range(-50, 50), chance.randint(1, 4))
    if kind == "list":
        return [random_value(inner[0], "{}[{}]".format(path, i), planted) for i in range(len(keys))]
    if kind == "by name":
        keys = ["key {}".format(key) * chance.randint(1, 4) for key in keys]
    return {key: random_value(inner[0], "{}[{!r}]".format(path, key), planted) for key in keys}


def random_module(depth, path, planted):
    if depth and chance.random() < 0.3:
        count = chance.randint(1, 3)
        return nn.Sequential(
            *[random_module(depth - 1, "{}[{}]".format(path, i), planted) for i in range(count)]
        )
    module = Box()
    for name in chance.sample(["cache", "state", "a_rather_long_attribute_name", "z"], chance.randint(0, 2)):
        setattr(module, name, random_value(random_shape(chance.randrange(5)), path + "." + name, planted))
    for i in range(chance.randint(0, 2) if depth else 0):
        module.add_module("m{}".format(i), random_module(depth - 1, "{}.m{}".format(path, i), planted))
    return module


def main(count):
    while count:
        planted = []
        module = random_module(chance.randrange(4), "", planted)
        if planted:
            count -= 1
            model = script(module)
            attempt("nest {}".format(count), lambda model=model: save(model, io.BytesIO()), paths=planted)


main(int(sys.argv[1]))
