"""Lua Torch7: the paths to unwritable values, and the search for the others."""

from harness import paths
from lua_runs import PREFIX, fixes, notes, steps

pytest_plugins = ["lua_runs"]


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


def test_userdata_whose_class_has_no_write_method(lua):
    run = lua.run("""
        local handle = newproxy()
        debug.setmetatable(handle, (torch.class('app.Handle')))
        torch.serialize({handle, {handle}, torch.Timer()})
    """)
    assert run.report["error"]["message"].startswith("<app.Handle> is a non-serializable Torch object")
    assert [c["type"] for c in run.report["culprits"]] == ["app.Handle", "app.Handle", "torch.Timer"]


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
