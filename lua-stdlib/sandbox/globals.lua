-- What a fence sees as its globals. The table and the libraries in it are shared: all calls use the
-- same ones, and what a call writes to them is rolled back when it ends.

---@type Runtime
local runtime = ...
local native, nodes = runtime.native, runtime.library("nodes")
local raw_getmetatable, raw_setmetatable = native.originals.getmetatable, native.originals.setmetatable
local first_use, is_unchanged, is_library = native.first_use, native.is_unchanged, runtime.library_names

---The functions and the loaded libraries, by name, as every call finds them.
---@type table<string, any>
local built_in = {}

---Fences get a copy, so that their changes don't reach the runtime's own Lua.
---@param name string
---@return table
local function library(name)
  built_in[name] = built_in[name] or native.share(native.copy(runtime.library(name)))
  return built_in[name]
end

---Makes each global that is put in place only when a call first names it.
---@type table<string, fun(name: string): table>
local makers = {}

for name in pairs(runtime.library_names) do
  if rawget(_G, name) then
    library(name)
  else
    makers[name] = library
  end
end
for name, value in pairs(_G) do
  if type(value) ~= "table" then
    built_in[name] = value
  end
end
for name, call in pairs(runtime.hosted[""] or {}) do
  built_in[name], makers[name] = call, nil
end

local globals = native.copy(built_in)
globals._G, globals.config = globals, false

-- A function that a fence adds to `string` is a method of strings too.
local strings = raw_getmetatable("")
strings.__metatable, strings.__index = "string", library("string")

function makers.graph()
  return { config = native.config() }
end

local registry = runtime.hosted["context.registry"] or {}
for name, call in pairs(registry) do
  -- `registry:exists(slug)` works too.
  registry[name] = function(first, ...)
    if type(first) == "table" and rawget(first, name) == registry[name] then
      return call(...)
    end
    return call(first, ...)
  end
end

---Lets a page tell a fence that failed for want of a request from one that is broken.
local no_request = { native.shapes.map, __index = nodes.lack_request }

function makers.context()
  local context = nodes.context()
  if next(context.request) == nil then
    raw_setmetatable(context.request, no_request)
  end
  context.graph = globals.graph
  context.registry = native.copy(registry)
  return context
end

---A call is given each of these tables once at most. So after `url = nil`, `url` stays nil.
---@type table<string, integer>
local bits, next_bit = {}, 1
for name in pairs(makers) do
  assert(next_bit ~= 0, "there are more libraries than bits")
  bits[name], next_bit = next_bit, next_bit << 1
end

local metatable = { native.shapes.map }

function metatable.__index(_, name)
  local bit = bits[name]
  if bit and first_use(bit) then
    local value = built_in[name] or makers[name](name)
    rawset(globals, name, value)
    return value
  end
end

---Puts every global in place, for a fence that lists them or replaces this metatable.
function metatable.__pairs()
  for name in next, makers do
    if rawget(globals, name) == nil then
      metatable.__index(globals, name)
    end
  end
  return next, globals, nil
end

metatable.__newindex = native.assigner(function(_, name, value)
  if bits[name] then
    first_use(bits[name])
  end
  rawset(globals, name, value)
end)

---Whether these globals are what they are at the start of every call, and so tell nothing of this one.
---@param names string[]
---@return boolean
function runtime.are_pristine(names)
  if raw_getmetatable(globals) ~= metatable then
    return false
  end
  for at = 1, #names do
    local name = names[at]
    local value = globals[name]
    if is_library[name] then
      if not is_unchanged(value, built_in[name]) then return false end
    elseif value ~= built_in[name] then
      return false
    end
  end
  return true
end

native.share(metatable, strings, no_request)
runtime.exports.globals = native.share(raw_setmetatable(globals, metatable))
