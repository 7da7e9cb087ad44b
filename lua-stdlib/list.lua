local _, runtime = ...

---Functions on lists. Each takes the list first, and none changes it.
---@class list
local list = {}

---A function of an item, or the name of one of its keys.
---@alias list.Key string|integer|fun(item: any): any

---@param item any
---@return any
local function itself(item)
  return item
end

---Checks the list, blaming the caller of the library, and gives the key as a function.
---@param name string
---@param items any
---@param key? list.Key
---@return fun(item: any): any
local function prepare(name, items, key)
  if type(items) ~= "table" then
    error(("bad argument #1 to 'list.%s' (list expected, got %s)"):format(name, type(items)), 3)
  elseif items[1] == nil and type((next(items))) == "string" then
    error(("bad argument #1 to 'list.%s' (list expected, got a map: see dict.values)"):format(name), 3)
  end
  if key == nil or type(key) == "function" then return key or itself end
  return function(item) return item[key] end
end

---@param value any
---@return boolean
local function is_true(value)
  return value ~= nil and value ~= false and value ~= null
end

---Lua's `<`, extended to lists of keys, item by item.
---@param left any
---@param right any
---@return boolean
local function is_less(left, right)
  if type(left) ~= "table" or type(right) ~= "table" or left[1] == nil or right[1] == nil then
    return left < right
  end
  for position = 1, math.min(#left, #right) do
    if left[position] ~= right[position] then return left[position] < right[position] end
  end
  return #left < #right
end

---Whether it is text such as `9.50`, which a table's cell keeps as text because of its last zero.
---@param value any
---@return boolean
local function is_decimal_text(value)
  return type(value) == "string" and value:find("^[-+]?%d*%.%d+$") ~= nil
end

---Turns a column of numbers, some of them written as text or left blank, into numbers, in place.
---Whole numbers in text, which may be codes, count as numbers only beside other numbers.
---@param values any[]
---@param count integer
---@param blank number What an empty text becomes.
---@return boolean changed
local function read_decimals(values, count, blank)
  local has_decimal, has_number, has_blank = false, false, false
  for position = 1, count do
    local value = values[position]
    if type(value) == "number" then
      has_number = true
    elseif value == "" then
      has_blank = true
    elseif is_decimal_text(value) then
      has_decimal = true
    elseif type(value) ~= "string" or not value:find("^[-+]?%d+$") then
      return false
    end
  end
  if not (has_decimal or has_number and has_blank) then return false end
  for position = 1, count do values[position] = tonumber(values[position]) or blank end
  return true
end

---The keys by which items are ordered. In keys that are lists, each place is read by itself.
---@param items any[]
---@param key_of fun(item: any): any
---@param is_descending? boolean Either way, blanks among numbers come last.
---@return any[] keys
---@return integer count
local function sort_keys(items, key_of, is_descending)
  local blank = is_descending and -math.huge or math.huge
  local keys, count = {}, 0
  for position, item in ipairs(items) do keys[position], count = key_of(item), position end
  read_decimals(keys, count, blank)
  if type(keys[1]) ~= "table" then return keys, count end
  for place = 1, #keys[1] do
    local column = {}
    for position = 1, count do
      column[position] = type(keys[position]) == "table" and keys[position][place]
    end
    if read_decimals(column, count, blank) then
      for position = 1, count do
        -- A copy, since the key may be the caller's own item.
        keys[position] = list.slice(keys[position])
        keys[position][place] = column[position]
      end
    end
  end
  return keys, count
end

---What the key gives for each item. A `nil` becomes `null`, so that positions are kept.
---@param items any[]
---@param key list.Key
---@return any[]
function list.map(items, key)
  local key_of, mapped = prepare("map", items, key), {}
  for position, item in ipairs(items) do
    local value = key_of(item)
    if value == nil then value = null end
    mapped[position] = value
  end
  return mapped
end

---The items that pass the test.
---@generic T
---@param items T[]
---@param test? list.Key
---@return T[]
function list.filter(items, test)
  local passes, kept = prepare("filter", items, test), {}
  for _, item in ipairs(items) do
    if is_true(passes(item)) then kept[#kept + 1] = item end
  end
  return kept
end

---Folds the items from the left. Without an initial value, the first item is that.
---@param items any[]
---@param combine fun(so_far: any, item: any): any
---@param initial? any
---@return any
function list.reduce(items, combine, initial)
  prepare("reduce", items)
  local so_far, first = initial, 1
  if initial == nil then so_far, first = items[1], 2 end
  for position = first, #items do so_far = combine(so_far, items[position]) end
  return so_far
end

---A sorted copy, in which equal items keep their order. A key may give a list, to break ties.
---@generic T
---@param items T[]
---@param key? list.Key|{key?: list.Key, reverse?: boolean}
---@param reverse? boolean
---@return T[]
function list.sorted(items, key, reverse)
  if type(key) == "table" then
    for name in pairs(key) do
      if name ~= "key" and name ~= "reverse" then
        error(("bad argument #2 to 'list.sorted' (no option `%s`: the options are key and reverse)"):format(name), 2)
      end
    end
    key, reverse = key.key, key.reverse or reverse
  end
  local keys, count = sort_keys(items, prepare("sorted", items, key), reverse)
  local order = {}
  for position = 1, count do order[position] = position end
  table.sort(order, function(a, b)
    local left, right = keys[a], keys[b]
    if reverse then left, right = right, left end
    return is_less(left, right) or a < b and not is_less(right, left)
  end)
  for place, position in ipairs(order) do order[place] = items[position] end
  return order
end

---@generic T
---@param items T[]
---@return T[]
function list.reversed(items)
  prepare("reversed", items)
  local reversed = {}
  for position = #items, 1, -1 do reversed[#reversed + 1] = items[position] end
  return reversed
end

---@param items any[]
---@param key? list.Key
---@return number
function list.sum(items, key)
  local key_of, total = prepare("sum", items, key), 0
  for _, item in ipairs(items) do total = total + key_of(item) end
  return total
end

---The keys as floats, blaming the caller of the library for one that is no number.
---@param items any[]
---@param key_of fun(item: any): any
---@return number[]
local function numbers_of(items, key_of)
  local numbers = {}
  for position, item in ipairs(items) do
    local number = key_of(item)
    if type(number) ~= "number" then
      if not is_decimal_text(number) then
        error(("item %d gives %s, not a number"):format(position, number == null and "null" or type(number)), 3)
      end
      number = tonumber(number)
    end
    numbers[position] = number + 0.0
  end
  return numbers
end

---Carries along what each addition rounds off, so that the mean of ten times 0.1 is 0.1.
---@param numbers number[]
---@return number
local function exact_sum(numbers)
  local total, lost = 0.0, 0.0
  for _, number in ipairs(numbers) do
    local sum = total + number
    local part = sum - total
    total, lost = sum, lost + ((total - (sum - part)) + (number - part))
  end
  return lost == lost and total + lost or total
end

---@param items any[]
---@param key? list.Key
---@return number? mean `nil` for no items.
function list.mean(items, key)
  local numbers = numbers_of(items, prepare("mean", items, key))
  return numbers[1] and exact_sum(numbers) / #numbers
end

---The standard deviation of a sample.
---@param items any[]
---@param key? list.Key
---@return number? deviation `nil` for fewer than two items.
function list.stdev(items, key)
  local numbers = numbers_of(items, prepare("stdev", items, key))
  if #numbers < 2 then return nil end
  local mean = exact_sum(numbers) / #numbers
  for position, number in ipairs(numbers) do numbers[position] = (number - mean) ^ 2 end
  return math.sqrt(exact_sum(numbers) / (#numbers - 1))
end

---@param items any[]
---@param key? list.Key
---@return number? median `nil` for no items.
function list.median(items, key)
  local numbers = numbers_of(items, prepare("median", items, key))
  table.sort(numbers)
  return numbers[1] and (numbers[(#numbers + 1) // 2] + numbers[#numbers // 2 + 1]) / 2
end

---On a straight line between the two nearest items.
---@param items any[]
---@param p number From 0 to 100.
---@param key? list.Key
---@return number? percentile `nil` for no items.
function list.percentile(items, p, key)
  local numbers = numbers_of(items, prepare("percentile", items, key))
  if type(p) ~= "number" or not (p >= 0 and p <= 100) then
    error("bad argument #2 to 'list.percentile' (a number from 0 to 100 expected)", 2)
  end
  if #numbers == 0 then return nil end
  table.sort(numbers)
  local rank, share = math.modf((#numbers - 1) * (p / 100))
  local below, above = numbers[rank + 1], numbers[rank + 2]
  if share == 0 then return below end
  return share < 0.5 and below + (above - below) * share or above - (above - below) * (1 - share)
end

---@generic T
---@param items T[]
---@param key_of fun(item: T): any
---@param is_greatest boolean
---@return T?
local function best_of(items, key_of, is_greatest)
  local keys, count = sort_keys(items, key_of, is_greatest)
  local best = 1
  for position = 2, count do
    local left, right = keys[position], keys[best]
    if is_greatest then left, right = right, left end
    if is_less(left, right) then best = position end
  end
  return items[best]
end

---The first item with the least key, or `nil` for an empty list.
---@generic T
---@param items T[]
---@param key? list.Key
---@return T?
function list.min(items, key)
  return best_of(items, prepare("min", items, key), false)
end

---The first item with the greatest key, or `nil` for an empty list.
---@generic T
---@param items T[]
---@param key? list.Key
---@return T?
function list.max(items, key)
  return best_of(items, prepare("max", items, key), true)
end

---The first item that passes the test, or `nil`.
---@generic T
---@param items T[]
---@param test list.Key
---@return T?
function list.find(items, test)
  local passes = prepare("find", items, test)
  for _, item in ipairs(items) do
    if is_true(passes(item)) then return item end
  end
  return nil
end

---@param items any[]
---@param test? list.Key
---@return boolean
function list.any(items, test)
  return list.find(items, prepare("any", items, test)) ~= nil
end

---@param items any[]
---@param test? list.Key
---@return boolean
function list.all(items, test)
  local passes = prepare("all", items, test)
  return not list.any(items, function(item) return not is_true(passes(item)) end)
end

---The position of the first equal item, from 1, or `nil`.
---@param items any[]
---@param value any
---@return integer?
function list.index(items, value)
  prepare("index", items)
  for position, item in ipairs(items) do
    if item == value then return position end
  end
  return nil
end

---@param items any[]
---@param value any
---@return boolean
function list.contains(items, value)
  prepare("contains", items)
  return list.index(items, value) ~= nil
end

---How many items equal the value, or pass it if it is a function.
---@param items any[]
---@param value any
---@return integer
function list.count(items, value)
  prepare("count", items)
  local test = type(value) == "function" and value or function(item) return item == value end
  return #list.filter(items, test)
end

---A map from each key to the items that have it. A key that is no integer becomes a string: a table, its JSON.
---@generic T
---@param items T[]
---@param key list.Key
---@return table<string|integer, T[]>
function list.group_by(items, key)
  local key_of, groups = prepare("group_by", items, key), object()
  for _, item in ipairs(items) do
    local name = key_of(item)
    if name == nil or name == null then name = "null" end
    if math.type(name) ~= "integer" then
      local text = tostring(name)
      -- A table prints as its address, unless it has a text of its own as a datetime does.
      name = type(name) == "table" and text:find("^table: ") and json.encode(name) or text
    end
    local group = groups[name] or {}
    group[#group + 1] = item
    groups[name] = group
  end
  return groups
end

---The first item for each key.
---@generic T
---@param items T[]
---@param key? list.Key
---@return T[]
function list.unique(items, key)
  local key_of, seen, kept = prepare("unique", items, key), {}, {}
  for _, item in ipairs(items) do
    local name = key_of(item)
    if name == nil then name = null end
    if not seen[name] then seen[name], kept[#kept + 1] = true, item end
  end
  return kept
end

---The items from `first` to `last`, which count as in `string.sub`.
---@generic T
---@param items T[]
---@param first? integer
---@param last? integer
---@return T[]
function list.slice(items, first, last)
  prepare("slice", items)
  first, last = first or 1, last or -1
  if first < 0 then first = #items + first + 1 end
  if last < 0 then last = #items + last + 1 end
  return table.move(items, math.max(first, 1), math.min(last, #items), 1, {})
end

---The items of a list's lists, one after another. Other items stay.
---@param items any[]
---@return any[]
function list.flatten(items)
  prepare("flatten", items)
  local flat = {}
  for _, item in ipairs(items) do
    if type(item) == "table" and runtime.shape(item) ~= "map" and (item[1] ~= nil or next(item) == nil) then
      table.move(item, 1, #item, #flat + 1, flat)
    else
      flat[#flat + 1] = item
    end
  end
  return flat
end

---The items of all the lists, as Python's `+` gives them.
---@generic T
---@param ... T[]
---@return T[]
function list.concat(...)
  local all = {}
  for position = 1, select("#", ...) do
    local items = select(position, ...)
    prepare("concat", items)
    table.move(items, 1, #items, #all + 1, all)
  end
  return all
end

---Lists of the first items, the second items and so on, until the shortest list ends.
---@param ... any[]
---@return any[][]
function list.zip(...)
  local lists, rows = { ... }, {}
  prepare("zip", lists[1])
  for position = 1, #list.min(lists, function(items) return #items end) do
    rows[position] = list.map(lists, position)
  end
  return rows
end

---Python's `range`: from `start` (0) up to `stop`, which is left out.
---@param start integer
---@param stop integer
---@param step? integer
---@return integer[]
---@overload fun(stop: integer): integer[]
function list.range(start, stop, step)
  if stop == nil then start, stop = 0, start end
  step = step or 1
  local numbers = {}
  for number = start, stop, step do
    if number ~= stop then numbers[#numbers + 1] = number end
  end
  return numbers
end

return list
