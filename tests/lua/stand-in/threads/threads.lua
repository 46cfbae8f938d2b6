-- A stand-in for a pool of threads. Each job runs when it is added, on a thread and in a state of its own.
local Queue = require 'threads.queue'

local WORKER = [[
   local Queue = require 'threads.queue'
   local inbox, outbox = {...}, {}
   local status, res = Queue.dojob(inbox)
   Queue.addjob(outbox, function() return status, res end)
   return outbox[1]
]]

local Threads = {}
Threads.__index = Threads

function Threads.serialization() end

function Threads:addjob(callback, endcallback, ...)
   local function wrapper(...)
      local args = {...}
      local res = {xpcall(function() return callback(unpack(args)) end, debug.traceback)}
      return table.remove(res, 1), res
   end
   local inbox = {}
   Queue.addjob(inbox, wrapper, ...)
   local status, res = Queue.dojob({torch.run_in_thread(WORKER, inbox[1])})
   if not status then error('[thread 1 callback] ' .. res[1]) end
   if endcallback then endcallback(unpack(res)) end
end

function Threads:synchronize() end

function Threads.new(_, ...)
   local pool = setmetatable({__gc__ = newproxy(), mainqueue = newproxy()}, Threads)
   for _, initialize in ipairs({...}) do pool:addjob(initialize, nil, 1) end
   return pool
end

return setmetatable(Threads, {__call = function(_, ...) return Threads.new(...) end})
