"""Fixtures for Torch7 under real LuaJIT and Lua 5.1: the stand-in of tests/lua, or TORCH7_PREFIX.

Tests import this plugin before pytest does, so: PYTEST_DONT_REWRITE
"""

import os
import subprocess
import textwrap
from pathlib import Path

import pytest
from harness import ROOT

STAND_IN = ROOT / "tests/lua/stand-in"
PREFIX = os.environ.get("TORCH7_PREFIX")

# One line, so that a test's own lines keep their numbers. `try` shows the error and goes on.
PRELUDE = (
    "require 'torch'; nn = {}; require 'nn.Module'; local threads = require 'threads'; app = {}; "
    "local function try(f, ...) local args = {...}; "
    "print(xpcall(function() f(unpack(args)) end, tostring)) end; "
)


@pytest.fixture(scope="session")
def installation(tmp_path_factory):
    """The folders of Torch7's Lua files, of its C modules and of its libraries."""
    if PREFIX:
        prefix = Path(PREFIX).resolve()
        return prefix / "share/lua/5.1", prefix / "lib/lua/5.1", prefix / "lib"
    built = tmp_path_factory.mktemp("torch7-stand-in")
    cc = ["cc", "-shared", "-fPIC", "-pthread", "-Wall", "-Werror", "-I/usr/include/lua5.1"]
    library = built / "libluaT.so.0"
    subprocess.run([*cc, STAND_IN / "luaT.c", "-Wl,-soname,libluaT.so.0", "-o", library], check=True)
    subprocess.run([*cc, STAND_IN / "libtorch.c", library, "-o", built / "libtorch.so"], check=True)
    return STAND_IN, built, built


class Lua:
    def __init__(self, interpreter, installation, sandbox):
        self.interpreter = interpreter
        self.scripts, self.modules, self.libraries = installation
        self.sandbox = sandbox

    def run(self, source, prelude=PRELUDE, **options):
        self.sandbox.write("main.lua", prelude + textwrap.dedent(source).lstrip("\n"))
        return self.sandbox.run(
            self.interpreter,
            "main.lua",
            LUA_PATH=f"{self.scripts}/?.lua;{self.scripts}/?/init.lua;;",
            LUA_CPATH=f"{self.modules}/?.so;;",
            LD_LIBRARY_PATH=self.libraries,
            **options,
        )


@pytest.fixture(params=["luajit", "lua5.1"])
def lua(request, installation, sandbox):
    return Lua(request.param, installation, sandbox)


@pytest.fixture
def luajit(installation, sandbox):
    return Lua("luajit", installation, sandbox)


def holders(report):
    return {culprit["holder"] for culprit in report["culprits"]}


def fixes(report):
    return "\n".join(report["cause"]["fixes"])


def notes(report):
    return "\n".join(note["text"] for note in report.get("notes", []))


def steps(report):
    return [(value["step"], value.get("via"), value["type"]) for value in report["value_stack"]]
