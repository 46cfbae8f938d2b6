"""Build a small model server on this PyTorch and become it. No Python is left when the load fails."""

import os
import subprocess
from pathlib import Path

import torch

here, libtorch = Path(__file__).parent, Path(torch.__file__).parent
subprocess.run(["cc", here / "server.c", "-o", "server", "-ldl"], check=True)
subprocess.run(
    ["c++", "-std=c++14", "-w", "-fPIC", "-shared", here / "backend.cpp", "-o", "backend.so"]
    + [f"-I{libtorch}/include", f"-L{libtorch}/lib", f"-Wl,-rpath,{libtorch}/lib", "-ltorch_cpu", "-lc10"],
    check=True,
)
os.execv("./server", ["server", "./backend.so", "model.pt"])
