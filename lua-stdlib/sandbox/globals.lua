-- What a fence sees as its globals: a fresh table, which falls back on `base` for functions, and
-- gets its own copy of a library when the fence first names it.

---@type Runtime
local runtime = ...
local native, nodes = runtime.native, runtime.library("nodes")
local raw_getmetatable, raw_setmetatable = native.originals.getmetatable, native.originals.setmetatable

peek, poke, call, execute = nodes.peek, nodes.poke, nodes.call, nodes.call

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

function makers.context()
  local context = nodes.context()
  context.graph = native.globals().graph
  context.registry = { list = nodes.list, exists = nodes.exists, find = nodes.find }
  return context
end

for name, embedded in pairs(native.embedded) do
  base[name], makers[name] = embedded, nil
end

raw_setmetatable(base, {
  __index = function(_, name)
    local library = loaded[name]
    if library then
      return adopt(name, library)
    end
    local make = makers[name]
    if make then
      local value = make()
      rawset(native.globals(), name, value)
      return value
    end
  end,
})

---Puts every global into the call's own table, for a fence that lists them or replaces the fallback.
local function settle(globals)
  for _, names in ipairs({ base, makers }) do
    for name in next, names do
      if rawget(globals, name) == nil then
        rawset(globals, name, base[name])
      end
    end
  end
  return next, globals, nil
end

local globals_note = { native.shapes.map, __index = base, __pairs = settle }
local expectant_note = native.copy(globals_note)

function expectant_note.__newindex(globals, name, value)
  if name == "result" and value == nil then
    native.result_is_null()
  end
  rawset(globals, name, value)
end

---Called when a fence is given nil for a null, so that `result = call("x")` passes the null on.
function runtime.expect_nil()
  local globals = native.globals()
  if raw_getmetatable(globals) == globals_note then
    raw_setmetatable(globals, expectant_note)
  end
end

runtime.exports.globals_note, runtime.exports.expect_nil = globals_note, runtime.expect_nil
