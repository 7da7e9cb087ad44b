-- What a fence sees as its globals: a fresh table, which falls back on `base` for functions, and
-- gets its own copy of a library when the fence first names it.

---@type Runtime
local runtime = ...
local native, nodes = runtime.native, runtime.library("nodes")
local raw_getmetatable, raw_setmetatable = native.originals.getmetatable, native.originals.setmetatable

local base = {}
for name, value in pairs(_G) do
  if type(value) ~= "table" then
    base[name] = value
  end
end

---Makes the globals that are tables, of which each call needs its own.
local makers = { _G = native.globals }

---The libraries that have been loaded, and need only be copied.
local loaded, adopt = {}, native.adopt

for name in pairs(runtime.library_names) do
  makers[name] = function()
    loaded[name] = runtime.library(name)
    return native.copy(loaded[name])
  end
end

local strings = raw_getmetatable("")
strings.__metatable = "string"

runtime.after_call(function()
  strings.__index = string
end)

---A function that a fence adds to its copy is a method of strings too.
function makers.string()
  native.needs_undo()
  strings.__index = native.copy(string)
  return strings.__index
end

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
  context.graph = native.globals().graph
  context.registry = native.copy(registry)
  return context
end

for name, call in pairs(runtime.hosted[""] or {}) do
  base[name], makers[name] = call, nil
end

---A call is given each of these tables once at most. So after `url = nil`, `url` stays nil.
---@type table<string, integer>
local bits, next_bit = {}, 1
for name in pairs(makers) do
  assert(next_bit ~= 0, "there are more libraries than bits")
  bits[name], next_bit = next_bit, next_bit << 1
end

local base_metatable = {}
raw_setmetatable(base, base_metatable)

function base_metatable.__index(_, name)
  local library = loaded[name]
  if library then
    return adopt(name, library, bits[name])
  end
  local make = makers[name]
  if make and native.first_use(bits[name]) then
    local value = make()
    rawset(native.globals(), name, value)
    return value
  end
end

local globals_metatable = { native.shapes.map, __index = base }

---Puts every global into the call's own table, for a fence that lists them or replaces the fallback.
function globals_metatable.__pairs(globals)
  local fallback = raw_getmetatable(globals).__index
  for _, names in ipairs({ fallback, makers }) do
    for name in next, names do
      if rawget(globals, name) == nil then
        rawset(globals, name, fallback[name])
      end
    end
  end
  return next, globals, nil
end

---The first assignment to a built-in name ends its fallback, so that a nil there is nil.
local function assign(globals, name, value)
  if bits[name] then
    native.first_use(bits[name])
  elseif rawget(raw_getmetatable(globals).__index, name) ~= nil then
    local metatable = native.copy(raw_getmetatable(globals))
    raw_setmetatable(globals, metatable)
    metatable.__index = raw_setmetatable(native.copy(metatable.__index), base_metatable)
    metatable.__index[name] = nil
  elseif name == "result" and raw_getmetatable(globals).expects_nil then
    native.result_is_null()
  end
  rawset(globals, name, value)
end

globals_metatable.__newindex = native.assigner(assign)

local nil_result_metatable = native.copy(globals_metatable)
nil_result_metatable.expects_nil = true

---Called when a fence is given nil for a null, so that `result = call("x")` passes the null on.
function runtime.expect_nil()
  local globals = native.globals()
  local metatable = raw_getmetatable(globals)
  if metatable == globals_metatable then
    raw_setmetatable(globals, nil_result_metatable)
  elseif metatable and rawget(metatable, "__newindex") == globals_metatable.__newindex then
    metatable.expects_nil = true
  end
end

runtime.exports.globals_metatable, runtime.exports.expect_nil = globals_metatable, runtime.expect_nil
