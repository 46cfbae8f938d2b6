-- A stand-in for the queues between threads. A call that cannot be serialized ends the process.
require 'torch'

local Queue = {}

function Queue:addjob(callback, ...)
   local args = {...}
   local ok, message = pcall(function()
      table.insert(self, torch.serialize({torch.serialize(callback), torch.serialize(args)}))
   end)
   if not ok then
      print('FATAL THREAD PANIC: (addjob) ' .. message)
      os.exit(-1)
   end
end

function Queue:dojob()
   local job = torch.deserialize(table.remove(self, 1))
   return torch.deserialize(job[1])(unpack(torch.deserialize(job[2])))
end

return Queue
