"""The file host answered with an error page, and the downloader cached it under the model's name."""

import os

import torch

os.makedirs("cache")
path = os.path.join("cache", "generator.pt")
with open(path, "w") as page:
    page.write(
        "<!DOCTYPE html><html><head><title>Download limit reached</title></head>"
        "<body><p>Please come back tomorrow.</p></body></html>"
    )

torch.load(path, map_location="cpu")
