-- The metatables that tell maps, lists, `config`, datetimes and errors apart: see `vm/stack/shape.rs`.

---@type Runtime
local runtime = ...
local native, exports = runtime.native, runtime.exports
local shapes = native.shapes
local raw_getmetatable, raw_setmetatable = native.originals.getmetatable, native.originals.setmetatable

local map_metatable, list_metatable = { shapes.map }, { shapes.list }

---By table, the hidden metatable that a fence's own has replaced.
local displaced_metatables = native.share(raw_setmetatable({}, { __mode = "k" }))

---The entry lasts only for the call, so a module that needs one can't be kept.
---@param subject table
---@param shape_metatable table
local function displace(subject, shape_metatable)
  native.mark_impure()
  displaced_metatables[subject] = shape_metatable
end

---The hidden metatable that holds a value's shape, even if the fence has set one of its own.
---@return table?
local function shape_metatable_of(value)
  local metatable = raw_getmetatable(value)
  if type(metatable) == "table" then
    local shape = rawget(metatable, 1)
    if rawequal(shape, shapes.map) or rawequal(shape, shapes.list) then
      return metatable
    end
  end
  return displaced_metatables[value]
end

---The entries of a map that read as absent, though they are part of its data: mostly nulls.
---@param map table
---@return table?
function runtime.hidden(map)
  local shape_metatable = shape_metatable_of(map)
  return shape_metatable and shape_metatable[2]
end

---What a value was marked as, if anything.
---@return "map"|"list"|nil
function runtime.shape(value)
  local shape_metatable = shape_metatable_of(value)
  return shape_metatable and (shape_metatable[1] == shapes.map and "map" or "list")
end

---Makes `object` or `array`.
local function marker(name, shape_metatable)
  return function(subject)
    if subject == nil then
      return raw_setmetatable({}, shape_metatable)
    elseif type(subject) ~= "table" then
      error("bad argument #1 to '" .. name .. "' (table expected, got " .. type(subject) .. ")", 2)
    end
    local old = shape_metatable_of(subject)
    if old and old[1] == shape_metatable[1] then
      return subject
    elseif getmetatable(subject) == nil then
      return raw_setmetatable(subject, shape_metatable)
    end
    displace(subject, shape_metatable)
    return subject
  end
end

null, object, array = native.null, marker("object", map_metatable), marker("array", list_metatable)

---`setmetatable` for a table that has a shape, which it keeps.
function exports.setmetatable(subject, metatable)
  local shape_metatable = shape_metatable_of(subject)
  if shape_metatable.__pairs then
    -- These are the fence's globals, which are about to lose their `__index`.
    shape_metatable.__pairs(subject)
  end
  raw_setmetatable(subject, metatable or shape_metatable)
  displace(subject, shape_metatable)
  return subject
end

local config_metatable = { shapes.map, __index = {} }

---Works as `config.get(key, default)` and as `config:get(key, default)`.
function config_metatable.__index.get(key, default, default_of_method)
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
  native.expect_nil()
  return nil
end

---Keeps `config.get` the function, whatever is stored under that name.
function config_metatable.__newindex(config, key, value)
  if key ~= "get" then
    rawset(config, key, value)
  elseif runtime.hidden(config) then
    runtime.hidden(config).get = value
  else
    local own_metatable = native.copy(config_metatable)
    own_metatable[2] = { get = value }
    raw_setmetatable(config, own_metatable)
  end
end

local datetime_metatable = { shapes.datetime, __name = "datetime", __metatable = "datetime" }
for _, event in ipairs({ "__index", "__tostring", "__concat", "__eq", "__lt", "__le", "__add", "__sub" }) do
  datetime_metatable[event] = runtime.deferred("datetime", event)
end

local error_metatable = { shapes.error, __name = "error", __metatable = "error" }

function error_metatable.__tostring(caught)
  return caught.message
end

function error_metatable.__concat(left, right)
  return tostring(left) .. tostring(right)
end

---Lua's own errors are strings, so `caught:find("x")` is what people write.
function error_metatable.__index(_, name)
  local method = string[name]
  return method and function(caught, ...)
    return method(caught.message, ...)
  end
end

-- No fence should reach these. If one does, by a fault in a library, its writes are still undone.
native.share(map_metatable, list_metatable, config_metatable, config_metatable.__index)
native.share(datetime_metatable, error_metatable)

exports.map_metatable, exports.config_metatable = map_metatable, config_metatable
exports.datetime_metatable, exports.error_metatable = datetime_metatable, error_metatable
exports.displaced_metatables, exports.expect_nil = displaced_metatables, native.expect_nil
