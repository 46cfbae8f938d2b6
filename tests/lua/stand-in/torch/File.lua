-- A stand-in for Torch7's serializer, with a byte format of its own.
--
-- What the agent observes is as in Torch7: the order of the walk, one writeObject frame for each value,
-- the extra frames of closures and instances, the names of the locals, the three messages, and a
-- formatStack that only failures call and that reads the global `ipairs` once.
local File = torch.getmetatable('torch.File')
local DiskFile = torch.getmetatable('torch.DiskFile')
local MemoryFile = torch.getmetatable('torch.MemoryFile')

local NIL, NUMBER, STRING, TABLE, INSTANCE, BOOLEAN, CLOSURE = 0, 1, 2, 3, 4, 5, 8
local PLAIN_TYPES = {['nil'] = NIL, number = NUMBER, string = STRING, table = TABLE, boolean = BOOLEAN}
local UPVALUES_TOKEN = {}

local function state_of(file)
   return debug.getfenv(file)
end

local function start(file, handle, input)
   debug.setfenv(file, {handle = handle, input = input, position = 1, words = {}, objects = {}, count = 0,
                        names = {}})
end

function DiskFile:__init(path, mode)
   local handle = assert(io.open(path, mode .. 'b'))
   start(self, handle, mode == 'r' and handle:read('*a'))
end

function MemoryFile:__init()
   start(self)
end

function File:binary()
   return self
end

function File:close()
   local state = state_of(self)
   if state.handle then
      state.handle:write(table.concat(state.words))
      state.handle:close()
   end
end

local function put(file, word)
   word = tostring(word)
   table.insert(state_of(file).words, #word .. ':' .. word)
end

local function take(file)
   local state = state_of(file)
   local size, first = state.input:match('^(%d+):()', state.position)
   state.position = first + size
   return state.input:sub(first, state.position - 1)
end

local function classify(value)
   if torch.typename(value) and rawget(debug.getmetatable(value), '__factory') then return INSTANCE end
   if type(value) == 'function' then return pcall(string.dump, value) and CLOSURE or nil end
   return PLAIN_TYPES[type(value)]
end

local function formatStack(names)
   local shown, hidden = {}, 0
   for position, name in ipairs(names) do
      -- After the token comes an upvalue's number.
      if name == UPVALUES_TOKEN then hidden = position + 1 end
      if position > hidden then table.insert(shown, name) end
   end
   return table.concat(shown, '.')
end

function File:writeObject(object, debugname, hook)
   local sobject = object
   if hook then object = hook(object) end
   if type(object) == 'nil' then
      put(self, NIL)
      return
   end
   local objectNameStack = state_of(self).names
   table.insert(objectNameStack, debugname or '<?>')

   local typeidx = classify(object)
   if not typeidx then
      error(('Unwritable object <%s> at %s'):format(type(object), formatStack(objectNameStack)))
   end
   put(self, typeidx)
   if typeidx == NUMBER or typeidx == STRING or typeidx == BOOLEAN then
      put(self, object)
      table.remove(objectNameStack)
      return
   end

   local objects = state_of(self).objects
   local index = objects[sobject]
   if not index then
      state_of(self).count = state_of(self).count + 1
      objects[sobject] = state_of(self).count
   end
   put(self, objects[sobject])

   if not index and typeidx == CLOSURE then
      local upvalues = {}
      for counter = 1, debug.getinfo(object, 'u').nups do
         local name, value = debug.getupvalue(object, counter)
         upvalues[counter] = {name = name, id = counter, value = value}
      end
      put(self, string.dump(object))
      self:writeObject(upvalues, UPVALUES_TOKEN, hook)
   elseif not index and typeidx == INSTANCE then
      local className = torch.typename(object)
      local write = debug.getmetatable(object).__write or debug.getmetatable(object).write
      put(self, className)
      if write then
         write(object, self)
      elseif type(object) == 'table' then
         local var = {}
         for k, v in pairs(object) do
            if classify(v) then
               var[k] = v
            else
               print(('$ Warning: cannot write object field <%s> of <%s> %s'):format(
                  tostring(k), className, formatStack(objectNameStack)))
            end
         end
         self:writeObject(var, className, hook)
      else
         error(('<%s> is a non-serializable Torch object %s'):format(className, formatStack(objectNameStack)))
      end
   elseif not index then
      local aliases = objectNameStack[#objectNameStack - 1] == UPVALUES_TOKEN and {value = object.name} or {}
      for k, v in pairs(object) do
         self:writeObject(k, nil, hook)
         local name = aliases[k] or (type(k) == 'string' or type(k) == 'number') and k or nil
         self:writeObject(v, name, hook)
      end
      put(self, NIL)
   end
   table.remove(objectNameStack)
end

local function read_pairs(file, into)
   for key in file.readObject, file do
      into[key] = file:readObject()
   end
end

function File:readObject()
   local typeidx = tonumber(take(self))
   if typeidx == NIL then return nil end
   local word = take(self)
   if typeidx == NUMBER then return tonumber(word) end
   if typeidx == STRING then return word end
   if typeidx == BOOLEAN then return word == 'true' end

   local objects = state_of(self).objects
   if objects[word] then return objects[word] end
   if typeidx == TABLE then
      objects[word] = {}
      read_pairs(self, objects[word])
   elseif typeidx == CLOSURE then
      objects[word] = assert(loadstring(take(self)))
      for number, upvalue in ipairs(self:readObject()) do
         debug.setupvalue(objects[word], number, upvalue.value)
      end
   else
      local class = torch.getmetatable(take(self))
      objects[word] = class.__factory()
      if class.read then
         class.read(objects[word], self)
      else
         for key, value in pairs(self:readObject()) do objects[word][key] = value end
      end
   end
   return objects[word]
end

function torch.save(filename, object)
   local file = torch.DiskFile(filename, 'w')
   file:writeObject(object)
   file:close()
end

function torch.load(filename)
   return torch.DiskFile(filename, 'r'):readObject()
end

function torch.serializeToStorage(object)
   local file = torch.MemoryFile()
   file:writeObject(object)
   return state_of(file).words
end

function torch.serialize(object)
   return table.concat(torch.serializeToStorage(object))
end

function torch.deserialize(text)
   local file = torch.MemoryFile()
   start(file, nil, text)
   return file:readObject()
end
