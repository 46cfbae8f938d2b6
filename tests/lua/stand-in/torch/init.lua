-- A stand-in for Torch7's `torch` package: classes, and the files that serialize them.
require 'libtorch'

local registry = debug.getregistry()

function torch.getmetatable(name)
   return registry[name]
end

function torch.typename(value)
   local metatable = debug.getmetatable(value)
   return metatable and registry[metatable]
end

-- A class without a factory cannot be read back, so its instances cannot be written.
local function define(name, parent, home, has_factory)
   local class = torch.newmetatable(name)
   class.__index = class
   setmetatable(class, registry[parent])
   local function blank()
      return setmetatable({}, class)
   end
   class.__factory = has_factory and blank or nil
   home[name:match('[^.]*$')] = function(...)
      local object = blank()
      if object.__init then object:__init(...) end
      return object
   end
   return class, registry[parent]
end

-- torch.class(name, [parent], [table that receives the constructor])
function torch.class(name, parent, home)
   if type(parent) == 'table' then parent, home = nil, parent end
   return define(name, parent, home or _G[name:match('^(.*)%.') or '_G'], true)
end

-- Like Torch7's native classes, these have userdata for instances.
local function define_native(name, parent)
   local class = define(name, parent, torch, false)
   torch[name:match('[^.]*$')] = function(...)
      local object = newproxy()
      debug.setmetatable(object, class)
      debug.setfenv(object, {})
      if object.__init then object:__init(...) end
      return object
   end
end

define_native('torch.Timer')
define_native('torch.File')
define_native('torch.DiskFile', 'torch.File')
define_native('torch.MemoryFile', 'torch.File')
require 'torch.File'

-- Torch7 defines classes after File.lua has loaded, and the agent depends on that.
torch.class('torch.CmdLine')

return torch
