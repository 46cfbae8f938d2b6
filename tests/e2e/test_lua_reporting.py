"""Lua Torch7: when there is a report, and that the program notices nothing."""

from harness import paths
from lua_runs import notes

pytest_plugins = ["lua_runs"]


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
