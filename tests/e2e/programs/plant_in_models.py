"""Plants one unpicklable attribute at a seeded random place in real models, and checks the report's path."""

import copy
import glob
import io
import json
import os
import random
import sys
import threading

import torch
import torchvision
import transformers
from scenarios import attempt

chance = random.Random(9)
SMALL = {"hidden_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2, "intermediate_size": 8}
with torch.device("meta"):
    models = [
        torchvision.models.get_model(name)
        for name in ("resnet18", "densenet121", "mobilenet_v3_small", "swin_t")
    ]
models += [
    transformers.BertForMaskedLM(transformers.BertConfig(vocab_size=50, **SMALL)),
    transformers.GPT2LMHeadModel(transformers.GPT2Config(vocab_size=50, **SMALL)),
    transformers.LlamaForCausalLM(transformers.LlamaConfig(vocab_size=50, **SMALL)),
    transformers.T5Model(transformers.T5Config(vocab_size=50, d_model=16, d_ff=8, num_layers=2)),
]
culprits = [threading.Lock, lambda: (x for x in ()), lambda: {}.keys(), lambda: open(os.devnull)]
wrappers = [lambda value: value, lambda value: [1, value], lambda value: {"k": (None, value)}]
operations = [lambda model: torch.save(model, io.BytesIO()), copy.deepcopy]


def plant(name):
    model = chance.choice(models)
    place, culprit = chance.choice(list(model.modules())), chance.choice(culprits)()
    place.planted = chance.choice(wrappers)(culprit)
    operation = chance.choice(operations)
    attempt(name, lambda: operation(model))
    found = [json.load(open(path)) for path in glob.glob(os.environ["SERIALDIAG_DIR"] + "/*.json")]
    named = ["model" + each["path"] for report in found for each in report["culprits"]]
    right = [eval(path, {"model": model}) is culprit for path in named]
    print(json.dumps({"name": name, "named": named, "right": right}))
    del place.planted


for number in range(int(sys.argv[1])):
    plant("plant {}".format(number))
