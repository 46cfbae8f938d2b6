"""Lua Torch7: closures, and what the threads package sends."""

from harness import paths
from lua_runs import fixes, holders, steps

pytest_plugins = ["lua_runs"]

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
