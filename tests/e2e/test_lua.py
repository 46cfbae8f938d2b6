"""Lua Torch7 under real LuaJIT and Lua 5.1: on the stand-in of tests/lua, or on what TORCH7_PREFIX names."""

import os
import subprocess
import textwrap
from pathlib import Path

import pytest
from harness import ROOT, paths

STAND_IN = ROOT / "tests/lua/stand-in"
PREFIX = os.environ.get("TORCH7_PREFIX")

# One line, so that a test's own lines keep their numbers. `try` shows the error and goes on.
PRELUDE = (
    "require 'torch'; nn = {}; require 'nn.Module'; local threads = require 'threads'; app = {}; "
    "local function try(f, ...) local args = {...}; "
    "print(xpcall(function() f(unpack(args)) end, tostring)) end; "
)

LOADER = """
    local Loader = torch.class('app.DataLoader')
    function Loader:__init()
       self.threads = threads.Threads(2, function() require 'torch' end)
       self.stride, self.opt, self.seen = 3, {size = 2}, 0
    end
    function Loader:run()
       self.threads:addjob(function(n)
          return n * self.stride + self.opt.size -- not self.seen
       end, function(result) self.seen = result; print(result) end, 14)
       self.threads:synchronize()
    end
    app.DataLoader():run()
"""


@pytest.fixture(scope="module")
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


def test_a_job_that_captures_self(lua):
    run = lua.run(LOADER)
    report = run.report
    assert run.status == 255 and run.stdout.startswith("FATAL THREAD PANIC")
    assert report["error"]["message"] in run.stdout
    assert (report["operation"], report["cause"]["id"]) == ("send", "captured-upvalue")
    assert "main.lua:7 captures the upvalue `self`" in run.stderr
    assert "`app.DataLoader` is no field" in run.stderr
    assert holders(report) == {"<upvalue self>"}
    assert {"<upvalue self>.threads.__gc__", "<upvalue self>.threads.mainqueue"} <= set(paths(report))
    assert report["complete"]
    assert steps(report)[:3] == [
        ("", None, "function"),
        ("<upvalue self>", "upvalue", "app.DataLoader"),
        (".threads", "instance", "threads.Threads"),
    ]
    assert (report["value_stack"][1]["file"], report["value_stack"][1]["line"]) == ("main.lua", 7)
    assert {frame["language"] for frame in report["frames"]} == {"lua", "native"}
    assert report["location"]["file"] == "main.lua"

    advice = "local stride, size = self.stride, self.opt.size"
    assert advice in report["cause"]["fixes"][0]
    mended = LOADER.replace("self.threads:addjob", advice + "; self.threads:addjob")
    run = lua.run(mended.replace("n * self.stride + self.opt.size", "n * stride + size"))
    assert (run.status, run.stdout, run.stderr, run.reports) == (0, "44\n", "", [])


def test_the_fingerprint_does_not_depend_on_table_order(luajit):
    assert len({luajit.run(LOADER).report["fingerprint"] for _ in range(4)}) == 1


def test_each_upvalue_gets_a_fix_of_its_own(lua):
    report = lua.run("""
        local pool, floor, strings = threads.Threads(1), math.floor, require 'string'
        local state = {log = io.stderr, count = 1}
        local function helper() state.log:write(state.count) end
        pool:addjob(function() helper(); return floor(#strings.rep('a', 2)), pool end)
    """).report
    assert holders(report) == {
        "<upvalue helper><upvalue state>",
        "<upvalue floor>",
        "<upvalue strings>",
        "<upvalue pool>",
    }
    for advice in (
        "`local count = state.count` before line 3",
        "`state.log` cannot cross threads",
        "`local floor = math.floor` inside",
        "`local strings = require 'string'` inside",
        "`pool` cannot cross threads",
    ):
        assert advice in fixes(report)


def test_two_upvalues_that_reach_one_value_are_both_named(lua):
    report = lua.run("""
        local inner = {log = io.stderr}
        local outer = {inner = inner}
        threads.Threads(1, function() return inner, outer end)
    """).report
    assert report["api"] == "threads.Threads"
    assert sorted(paths(report)) == ["<upvalue inner>.log", "<upvalue outer>.inner.log"]


def test_uses_of_an_upvalue_are_read_from_the_source(luajit):
    report = luajit.run("""
        local self = {log = io.stderr, a = {n = 1}, b = {n = 2}}
        local before, job, after = function() end, function()
           --[=[ self.comment ]] end ]=]
           local text = "self.quoted \\" end" .. [[self.long]] .. app.self.other
           for i = 1, 2 do if i == self.a.n then self.total = self:sum(self.b.n) end end
        end, function() return self.after end
        torch.serialize(job)
    """).report
    first, method, assignment = report["cause"]["fixes"]
    assert "`local self_a_n, self_b_n = self.a.n, self.b.n` before line 2" in first
    assert "`self:sum()`" in method and "assigns" in assignment


def test_a_job_with_unwritable_arguments(lua):
    report = lua.run("threads.Threads(1):addjob(function() end, nil, 1, {log = io.stderr})").report
    assert (report["cause"]["id"], report["root"]) == ("unpicklable-object", "arguments")
    assert paths(report) == ["[2].log"]


def test_a_result_that_a_worker_cannot_send(lua):
    run = lua.run("""
        local pool = threads.Threads(1)
        pool:addjob(function() return 3, {source = io.open('main.lua')} end)
        pool:synchronize()
    """)
    assert run.status == 255
    assert (run.report["operation"], run.report["root"]) == ("send", "results")
    assert [(c["path"], c["type"]) for c in run.report["culprits"]] == [("[2].source", "FILE*")]
    assert "local Queue" not in str(run.report)


def test_a_save_in_a_worker(lua):
    run = lua.run("""
        local pool = threads.Threads(1)
        pool:addjob(function()
           local batch = {next = print}
           torch.save('batch.t7', batch)
        end)
        pool:synchronize()
    """)
    assert "[thread 1 callback]" in run.stderr
    assert (run.report["api"], run.report["root"], paths(run.report)) == ("torch.save", "batch", [".next"])
    assert run.report["location"]["line"] == 4


def test_a_swallowed_save_lists_every_culprit_and_the_ruined_file(lua):
    run = lua.run("""
        torch.save('last.t7', {1, 2, 3})
        local log = io.stderr
        local state = {{hooks = {function() log:write('secret') end}}, coroutine.create(function() end),
                       {['a.b'] = math.tanh, ['end'] = newproxy(), [true] = print, [2.5] = print,
                        [{}] = print, [io.stdout] = 'secret'}}
        state.cycle = state
        pcall(torch.save, 'last.t7', state)
    """)
    report = run.report
    assert run.status == 0 and report["root"] == "state" and report["complete"]
    assert {culprit["path"]: culprit["type"] for culprit in report["culprits"]} == {
        "[1].hooks[1]<upvalue log>": "FILE*",
        "[2]": "coroutine",
        "[3]['a.b']": "C function",
        "[3]['end']": "userdata",
        "[3][true]": "C function",
        "[3][2.5]": "C function",
        "[3][<table>]": "C function",
        "[3]<key>": "FILE*",
    }
    assert len(report["culprits"]) == 8
    assert report["file"]["path"].endswith("last.t7") and report["file"]["damage"]
    assert "secret" not in str(report) + run.stderr


def test_steps_of_each_kind(lua):
    run = lua.run("""
        local _, Field, Made = torch.class('app.Plain'), torch.class('app.Field'), torch.class('app.Made')
        function Field:write(file) file:writeObject(self.payload) end
        function Made:write(file) file:writeObject({{print}}) end
        local plain, field = app.Plain(), app.Field()
        plain.box, field.payload, field.ignored = {[{print}] = 1}, {print, io.stdout}, print
        try(torch.serialize, plain)
        try(torch.serialize, field)
        try(torch.serialize, app.Made())
        try(torch.serialize, io.stdout)
    """)
    plain, field, made, root = run.reports
    assert steps(plain) == [
        ("", None, "app.Plain"),
        (".box", "instance", "table"),
        ("<key>", "key", "table"),
        ("[1]", "field", "C function"),
    ]
    assert paths(field) == [".payload[1]", ".payload[2]"]
    assert not field["complete"] and "write method" in notes(field)
    assert paths(made) == ["<written by write()>[1][1]"]
    assert paths(root) == [""]
    assert all(report["error"]["message"] in run.stdout for report in run.reports)


def test_nn_modules_are_searched_through_their_write_method(lua):
    run = lua.run("""
        torch.class('nn.Layer', 'nn.Module')
        local model = nn.Layer()
        model.modules = {nn.Layer(), nn.Layer(), nn.Layer()}
        model.modules[1].act, model.modules[3].log = math.tanh, io.stderr
        try(torch.save, 'model.t7', model)
        model:clone()
    """)
    assert [report["operation"] for report in run.reports] == ["save", "copy"]
    for report in run.reports:
        assert paths(report) == [".modules[1].act", ".modules[3].log"] and report["complete"]
        assert "function(...) return math.tanh(...) end" in fixes(report)


def test_dropped_fields_give_one_report_for_each_save(lua):
    run = lua.run("""
        torch.class('app.Meter')
        local meters = {app.Meter(), app.Meter(), app.Meter()}
        for _, meter in ipairs(meters) do meter.clock, meter.log, meter.sum = os.clock, io.stderr, 1 end
        for epoch = 1, 2 do torch.save('meters.t7', meters) end
        print(torch.load('meters.t7')[1].clock)
    """)
    report = run.report
    assert run.status == 0 and run.stdout.count("$ Warning") == 12 and run.stdout.endswith("nil\n")
    assert (report["cause"]["id"], report["count"]) == ("dropped-field", 2)
    assert sorted(paths(report)) == [f"[{n}].{field}" for n in (1, 2, 3) for field in ("clock", "log")]
    assert report["error"]["message"] in run.stdout
    assert report["file"]["path"] == "meters.t7" and "damage" not in report["file"]


def test_a_warning_and_then_an_error_give_one_report(lua):
    report = lua.run("""
        torch.class('app.Meter')
        local meter = app.Meter()
        meter.clock = os.clock
        torch.save('state.t7', {meter, print})
    """).report
    assert report["cause"]["id"] == "unpicklable-object"
    assert [(c["path"], c.get("cause")) for c in report["culprits"]] == [
        ("[2]", None),
        ("[1].clock", "dropped-field"),
    ]


def test_userdata_whose_class_has_no_write_method(lua):
    run = lua.run("""
        local handle = newproxy()
        debug.setmetatable(handle, (torch.class('app.Handle')))
        torch.serialize({handle, {handle}, torch.Timer()})
    """)
    assert run.report["error"]["message"].startswith("<app.Handle> is a non-serializable Torch object")
    assert [c["type"] for c in run.report["culprits"]] == ["app.Handle", "app.Handle", "torch.Timer"]


def test_a_failure_in_a_coroutine(lua):
    report = lua.run("""
        print(coroutine.resume(coroutine.create(function()
           local state = {log = io.stderr}
           torch.serialize(state)
        end)))
    """).report
    assert (report["root"], paths(report), report["location"]["line"]) == ("state", [".log"], 3)


def test_probes_are_quiet(lua):
    run = lua.run("""
        local function can_write(value)
           return (pcall(function() torch.serialize(value) end))
        end
        local Careful = torch.class('app.Careful')
        function Careful:write(file) file:writeObject(can_write(print)) end
        for _ = 1, 2000 do assert(not pcall(torch.serialize, {print}) and not can_write(print)) end
        torch.save('careful.t7', app.Careful())
    """)
    assert (run.status, run.stderr, run.reports) == (0, "", [])


def test_a_probe_that_ends_the_program_is_reported(lua):
    run = lua.run("assert(pcall(torch.serialize, {log = io.stderr}))")
    assert run.status == 1 and paths(run.report) == [".log"] and "pcall" in notes(run.report)


def test_a_pcall_around_the_whole_program_is_no_probe(lua):
    lua.sandbox.write("train.lua", "torch.serialize({log = io.stderr})")
    assert paths(lua.run("print(pcall(dofile, 'train.lua'))").report) == [".log"]


def test_the_program_cannot_tell(lua):
    source = """
        local touched = 0
        local function touch() touched = touched + 1 end
        local trap = setmetatable({}, {__index = touch, __newindex = touch, __tostring = touch, __eq = touch})
        local proxy = newproxy(true)
        getmetatable(proxy).__index, getmetatable(proxy).__tostring = touch, touch
        setmetatable(_G, {__index = touch})
        setmetatable(package.loaded, {__index = touch})
        collectgarbage('stop')
        getmetatable(newproxy(true)).__gc = touch
        try(torch.save, 'state.t7', {trap, proxy, {[trap] = proxy}, {[1.5] = print}})
        print(touched, debug.gethook(), jit and jit.status())
        local write = torch.getmetatable('torch.File').writeObject
        print(#torch.serialize(write))
        torch.serialize({io.stdout})
    """
    plain, watched = lua.run(source, agent=False), lua.run(source)
    assert (watched.status, watched.stdout) == (plain.status, plain.stdout)
    assert plain.stderr.split("stack traceback")[0] in watched.stderr
    assert len(watched.reports) == 2
    assert lua.run(source, SERIALDIAG_DISABLE=1).reports == []


def test_libluat_may_be_loaded_globally(luajit):
    prelude = "require('ffi').load('libluaT.so.0', true); require 'torch'; "
    assert paths(luajit.run("torch.serialize({print})", prelude=prelude).report) == ["[1]"]


def test_paths_are_right_in_compiled_code(luajit):
    run = luajit.run("""
        local function make(leaf)
           local box, rows = {1, 2, {deep = {4, leaf}}}, {}
           for i = 1, 20 do rows[i] = {i, 'x', {i}} end
           rows[21] = {fn = function() return box end}
           return {rows = rows}
        end
        for _ = 1, 300 do torch.serialize(make(5)) end
        for _ = 1, 40 do torch.serialize(make(5)); try(torch.serialize, make(io.stdout)) end
        assert(jit.status())
    """)
    assert run.status == 0 and paths(run.report) == [".rows[21].fn<upvalue box>[3].deep[2]"]


def test_cdata_and_stripped_closures(luajit):
    cdata, stripped = luajit.run("""
        local ffi = require 'ffi'
        try(torch.serialize, {ffi.new('int[1]'), ffi.cast('void *', 0)})
        local job = loadstring(string.dump(function() return ffi end, true))
        debug.setupvalue(job, 1, io.stdout)
        try(torch.serialize, job)
    """).reports
    assert [(c["path"], c["type"]) for c in cdata["culprits"]] == [("[1]", "cdata"), ("[2]", "cdata")]
    assert paths(stripped) == ["<upvalue 1>"] and "stripped" in stripped["cause"]["summary"]


def test_the_search_agrees_with_writeobject_on_random_graphs(lua):
    """A hook that mends each unwritable value as writeObject meets it tells which ones it can reach."""
    run = lua.run("""
        torch.class('app.Plain')
        math.randomseed(7)
        for round = 1, 25 do
           local tables, nodes, names, met = {}, {}, {}, {}
           for i = 1, 12 do
              local kind, contents = math.random(4), {}
              tables[i] = contents
              nodes[i] = kind == 1 and function() return contents end or contents
              if kind == 2 then nodes[i] = app.Plain(); nodes[i].contents = contents end
           end
           for i = 1, 20 do
              local from, to = tables[math.random(12)], nodes[math.random(12)]
              if i % 5 == 0 then from[to] = true else table.insert(from, to) end
           end
           for i = 0, 6 do
              local leaf = newproxy()
              names[leaf] = ('leaf%d_%d'):format(round, i)
              tables[i == 0 and 1 or math.random(12)][names[leaf]] = leaf
           end
           torch.MemoryFile():writeObject(nodes[1], nil, function(value)
              if not names[value] then return value end
              table.insert(met, names[value])
              return 0
           end)
           io.stderr:write('met ', table.concat(met, ' '), '\\n')
           -- Equal holders would make two rounds one report.
           try(torch.serialize, {[round] = nodes[1]})
        end
    """)
    expected = [set(line.split()[1:]) for line in run.stderr.splitlines() if line.startswith("met ")]
    assert len(expected) == 25
    assert [{path.rpartition(".")[2] for path in paths(report)} for report in run.reports] == expected
    assert all(report["complete"] and "<...>" not in str(report) for report in run.reports)


def test_a_hook_stops_the_search(lua):
    report = lua.run("""
        local function hook(value) if value == print then return 0 end return value end
        torch.MemoryFile():writeObject({io.stdout, print}, nil, hook)
    """).report
    assert paths(report) == ["[1]"] and not report["complete"] and "hook" in notes(report)


def test_limits_are_stated(lua):
    deep, beyond, many, large = lua.run("""
        local function chain(leaf) for _ = 1, 500 do leaf = {leaf} end return leaf end
        try(torch.serialize, chain({last = print}))
        try(torch.serialize, {print, chain(print)})
        local many, large = {}, {io.stdout}
        for i = 1, 1000 do many[i] = print end
        try(torch.serialize, many)
        for i = 2, 600000 do large[i] = {} end
        try(torch.serialize, large)
    """).reports
    assert paths(deep) == ["[1]" * 197 + "<...>.last"]
    assert paths(beyond) == ["[1]"] and "200 levels" in notes(beyond)
    assert len(many["culprits"]) == 200 and "200th" in notes(many)
    assert "524288 tables" in notes(large)
    assert not any(report["complete"] for report in (deep, beyond, many, large))


if PREFIX:

    def test_torch7s_native_classes(luajit):
        report = luajit.run("""
            threads.Threads.serialization('threads.sharedserialize')
            local mutex, weights = threads.Mutex(), {torch.zeros(3), torch.Generator()}
            threads.Threads(1):addjob(function() mutex:lock(); return weights end)
        """).report
        assert paths(report) == ["<upvalue mutex>"] and report["complete"]
        assert "local id = mutex:id()" in fixes(report)

    def test_cdata_is_not_blamed_where_it_may_have_a_class(luajit):
        report = luajit.run("""
            local ffi = require 'ffi'
            local Box, box = torch.class('app.Box'), ffi.typeof('struct { int n; }')
            function Box:write() end
            torch.metatype('app.Box', Box, box)
            torch.serialize({box()})
            torch.serialize({print, box()})
        """).report
        assert paths(report) == ["[1]"] and not report["complete"]
