-- The metamethods of datetime values. One is a table whose `iso` is its ISO 8601 text.

local native, runtime = ...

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

---Formats it by a pattern such as `%Y-%m-%d %H:%M`.
---@type fun(self: Datetime, pattern: string): string
methods.strftime = native.strftime

---The same moment on the clocks of a zone, such as `Europe/Oslo`.
---@type fun(self: Datetime, zone: string): Datetime
methods.in_zone = native.in_zone

---A copy with other fields, from `year` to `microsecond`, on the same clocks.
---@type fun(self: Datetime, fields: table<string, integer>): Datetime
methods.replace = native.replace

---@type fun(self: Datetime): string
methods.isoformat = native.isoformat

---Seconds since 1970.
---@type fun(self: Datetime): number
methods.timestamp = native.timestamp

local datetime = {
  __index = native.index,
  __tostring = native.isoformat,
  __eq = native.equals,
  __lt = native.is_before,
  __le = native.is_not_after,
  __add = native.add,
  __sub = native.subtract,
}

---@return string
function datetime.__concat(left, right)
  return tostring(left) .. tostring(right)
end

-- These replace the stand-ins that loaded this file, which would cost a call on every use.
-- They go into a new metatable, since a write to the shared one would be rolled back.
local metatable = runtime.native.copy(runtime.exports.datetime_metatable)
for event, metamethod in pairs(datetime) do
  metatable[event] = metamethod
end
for name, method in pairs(methods) do
  metatable[name] = method
end
runtime.native.set_datetime_metatable(runtime.native.share(metatable))

return datetime
