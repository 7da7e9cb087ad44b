-- The metamethods of datetime values. One is a table whose `iso` is its ISO 8601 text.

local native = ...

---A moment, with or without an offset. One without counts as UTC when it is compared.
---@class Datetime
---@field iso string
---@field zone? string The IANA name, if it was given one.
---@field year integer
---@field month integer
---@field day integer
---@field hour integer
---@field minute integer
---@field second integer
---@field microsecond integer
---@field weekday integer Monday is 0.
---@field unix number Seconds since 1970.
---@operator add(number): Datetime
---@operator sub(number): Datetime
---@operator sub(Datetime): number
---@operator concat(string): string
local methods = {}

---@param value any
---@return boolean
local function is_datetime(value)
  return getmetatable(value) == "datetime"
end

---@param value any
---@return string
local function iso(value)
  if not is_datetime(value) then error("a datetime was expected, not a " .. type(value), 3) end
  return value.iso
end

---@param value any
---@return number
local function seconds(value)
  if type(value) ~= "number" then error("a datetime moves by a number of seconds, not a " .. type(value), 3) end
  return value
end

---@param pattern string As for `strftime`: `%Y-%m-%d %H:%M`.
---@return string
function methods:strftime(pattern)
  return native.format(iso(self), pattern, rawget(self, "zone"))
end

---The same moment on the clocks of a zone.
---@param zone string An IANA name, such as `Europe/Oslo`.
---@return Datetime
function methods:in_zone(zone)
  if type(zone) ~= "string" then error("in_zone needs a zone's name, not a " .. type(zone), 2) end
  return native.shift(iso(self), 0, zone)
end

---@return string
function methods:isoformat()
  return iso(self)
end

---@return number seconds Since 1970.
function methods:timestamp()
  return native.field(iso(self), "unix")
end

local datetime = {}

---@param moment Datetime
---@return string
function datetime.__tostring(moment)
  return moment.iso
end

---@return string
function datetime.__concat(left, right)
  return tostring(left) .. tostring(right)
end

---@return boolean
function datetime.__eq(left, right)
  return is_datetime(left) and is_datetime(right) and native.difference(left.iso, right.iso) == 0
end

---@return boolean
function datetime.__lt(left, right)
  return native.difference(iso(left), iso(right)) < 0
end

---@return boolean
function datetime.__le(left, right)
  return native.difference(iso(left), iso(right)) <= 0
end

---@return Datetime
function datetime.__add(left, right)
  if is_datetime(right) then left, right = right, left end
  return native.shift(iso(left), seconds(right), rawget(left, "zone"))
end

---@return Datetime|number
function datetime.__sub(left, right)
  if is_datetime(right) then return native.difference(iso(left), right.iso) end
  return native.shift(iso(left), -seconds(right), rawget(left, "zone"))
end

---@param moment Datetime
---@param name any
---@return any
function datetime.__index(moment, name)
  if type(name) ~= "string" then return nil end
  return methods[name] or native.field(rawget(moment, "iso"), name)
end

return datetime
