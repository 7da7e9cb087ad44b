-- What the libraries in Rust leave to Lua, because a metamethod may have a say in it.

local operators = {}

---@param item any
---@param key any
---@return any
function operators.index(item, key)
  return item[key]
end

---@param left any
---@param right any
---@return boolean
function operators.equal(left, right)
  return left == right
end

---@param left any
---@param right any
---@return any
function operators.add(left, right)
  return left + right
end

---A plain copy of a list that has `__len`.
---@param proxy table
---@return any[]
function operators.items_by_length(proxy)
  return table.move(proxy, 1, #proxy, 1, {})
end

---A plain copy of a list that has only `__index`.
---@param proxy table
---@return any[]
function operators.items_by_index(proxy)
  local items = {}
  for position, item in ipairs(proxy) do items[position] = item end
  return items
end

---A plain copy of a map that has `__pairs`.
---@param proxy table
---@return table
function operators.entries(proxy)
  local entries = {}
  for key, value in pairs(proxy) do entries[key] = value end
  return entries
end

---A table's JSON, or the table itself if it has none.
---@param value table
---@return string|table
function operators.contents(value)
  local has_json, text = pcall(json.encode, value)
  return has_json and text or value
end

---The name that `list.group_by` gives to a key that is neither a string nor an integer.
---@param key any
---@return string|integer
function operators.group_name(key)
  -- As in any Lua table, the key 2.0 is the key 2.
  local whole = math.type(key) and math.tointeger(key)
  if whole then return whole end
  local text = tostring(key)
  -- A table prints as its address, unless it has a text of its own as a datetime does.
  return type(key) == "table" and text:find("^table: ") and json.encode(key) or text
end

---Makes a function that gives each of a list's values its rank, from 1. Equal values share one.
---@param is_less fun(left: any, right: any): boolean
---@return fun(values: any[]): integer[]
local function ranking(is_less)
  return function(values)
    local order, ranks = {}, {}
    for position = 1, #values do order[position] = position end
    table.sort(order, function(a, b) return is_less(values[a], values[b]) end)
    for place, position in ipairs(order) do
      local before = order[place - 1]
      ranks[position] = before and not is_less(values[before], values[position]) and ranks[before] or place
    end
    return ranks
  end
end

---Lua's `<`, whose error would call `null` a userdata. As in Python, false comes before true.
---@param left any
---@param right any
---@return boolean
local function is_less(left, right)
  if type(left) == "boolean" and type(right) == "boolean" then return right and not left end
  if left == null then left = nil end
  if right == null then right = nil end
  return left < right
end

operators.rank_keys = ranking(is_less)

---For one place in keys that are lists, where equal values need no order.
operators.rank_parts = ranking(function(left, right) return left ~= right and is_less(left, right) end)

local ORDER_OF_TYPES = { number = 1, string = 2 }

---For the keys of a map: numbers, then strings, then the rest by their text.
operators.rank_names = ranking(function(left, right)
  local of_left, of_right = ORDER_OF_TYPES[type(left)] or 3, ORDER_OF_TYPES[type(right)] or 3
  if of_left ~= of_right then return of_left < of_right end
  if of_left == 3 then return tostring(left) < tostring(right) end
  return left < right
end)

return operators
