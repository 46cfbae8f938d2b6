"""The repository was cloned without Git LFS, so the weights file is a three-line pointer."""

import torch

path = "backbone.pth"
with open(path, "w") as pointer:
    pointer.write("version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize 102530333\n" % ("5e" * 32))

torch.load(path, map_location="cpu")
