-- A stand-in for the base class of Torch7's `nn` package, which writes itself as a table of its fields.
local Module = torch.class('nn.Module')

local function merge(into, from)
   for key, value in pairs(from) do into[key] = value end
   return into
end

function Module:__init() end

function Module:write(file)
   file:writeObject(merge({}, self))
end

function Module:read(file)
   merge(self, file:readObject())
end

function Module:clone()
   torch.MemoryFile():writeObject(self)
   return torch.deserialize(torch.serialize(self))
end
