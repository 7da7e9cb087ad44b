-- The metatables that tell maps, lists, `config`, datetimes and errors apart: see `vm/stack/shape.rs`.

---@type Runtime
local runtime = ...
local native, exports = runtime.native, runtime.exports
local shapes = native.shapes
local raw_getmetatable, raw_setmetatable = native.originals.getmetatable, native.originals.setmetatable

local map_note, list_note = { shapes.map }, { shapes.list }
local notes_aside = raw_setmetatable({}, { __mode = "k" })

---@return table? note
local function note_of(value)
  local metatable = raw_getmetatable(value)
  if type(metatable) == "table" then
    local shape = rawget(metatable, 1)
    if rawequal(shape, shapes.map) or rawequal(shape, shapes.list) then
      return metatable
    end
  end
  return notes_aside[value]
end

---The entries of a map that read as absent, though they are part of its data: mostly nulls.
---@param map table
---@return table?
function runtime.hidden(map)
  local note = note_of(map)
  return note and note[2]
end

---What a value was marked as, if anything.
---@return "map"|"list"|nil
function runtime.shape(value)
  local note = note_of(value)
  return note and (note[1] == shapes.map and "map" or "list")
end

---Makes `object` or `array`.
local function marker(name, note)
  return function(subject)
    if subject == nil then
      return raw_setmetatable({}, note)
    elseif type(subject) ~= "table" then
      error("bad argument #1 to '" .. name .. "' (table expected, got " .. type(subject) .. ")", 2)
    end
    local old = note_of(subject)
    if old and old[1] == note[1] then
      return subject
    elseif getmetatable(subject) == nil then
      raw_setmetatable(subject, note)
    end
    notes_aside[subject] = note
    return subject
  end
end

null, object, array = native.null, marker("object", map_note), marker("array", list_note)

---Gives a table that has a note a metatable of the fence's own, or none.
function exports.fallbacks.setmetatable(subject, metatable)
  local note = note_of(subject)
  if note.__pairs then
    -- These are the fence's globals, which are about to lose their `__index`.
    note.__pairs(subject)
  end
  raw_setmetatable(subject, metatable or note)
  notes_aside[subject] = note
  return subject
end

local config_note = { shapes.map, __index = {} }

---Works as `config.get(key, default)` and as `config:get(key, default)`.
function config_note.__index.get(key, default, default_of_method)
  local config = native.config()
  if rawequal(key, config) then
    key, default = default, default_of_method
  end
  local value = rawget(config, key)
  if value ~= nil then
    return value
  end
  local hidden = runtime.hidden(config)
  value = hidden and hidden[key]
  if value == nil then
    return default
  elseif value ~= native.null then
    return value
  end
  runtime.expect_nil()
  return nil
end

---Keeps `config.get` the function, whatever is stored under that name.
function config_note.__newindex(config, key, value)
  if key ~= "get" then
    rawset(config, key, value)
  elseif runtime.hidden(config) then
    runtime.hidden(config).get = value
  else
    local own_note = native.copy(config_note)
    own_note[2] = { get = value }
    raw_setmetatable(config, own_note)
  end
end

local datetime_note = { shapes.datetime, __name = "datetime", __metatable = "datetime" }
for _, event in ipairs({ "__index", "__tostring", "__concat", "__eq", "__lt", "__le", "__add", "__sub" }) do
  datetime_note[event] = runtime.deferred("datetime", event)
end

local error_note = { shapes.error, __name = "error", __metatable = "error" }

function error_note.__tostring(caught)
  return caught.message
end

function error_note.__concat(left, right)
  return tostring(left) .. tostring(right)
end

---Lua's own errors are strings, so `caught:find("x")` is what people write.
function error_note.__index(_, name)
  local method = string[name]
  return method and function(caught, ...)
    return method(caught.message, ...)
  end
end

exports.map_note, exports.config_note = map_note, config_note
exports.datetime_note, exports.error_note = datetime_note, error_note
exports.notes_aside = notes_aside
