-- The loops that call a fence's function are here, where that function may wait. The rest is Rust.

local native = ...
local check, blank, ipairs, type, null = native.check, native.blank, ipairs, type, null

---Functions on lists. Each takes the list first, and none changes it.
---@class list
local list = {}

---A function of an item, or the name of one of its keys.
---@alias list.Key string|integer|fun(item: any): any

---@param name string The function to blame for a wrong argument.
---@param items any[]
---@param change fun(item: any): any
---@return any[]
local function apply(name, items, change)
  local values = blank(items, name)
  for position, item in ipairs(items) do
    local value = change(item)
    if value == nil then value = null end
    values[position] = value
  end
  return values
end

---A key as the Rust functions take it: a field's name, or else what the function gives for each item.
---@param name string
---@param items any[]
---@param key? list.Key
---@return string|integer|nil field
---@return any[]? keys
local function resolve(name, items, key)
  if key and type(key) == "function" then return nil, apply(name, items, key) end
  return key --[[@as string|integer|nil]]
end

---Makes the library's function from the Rust function of that name.
---@param name string
---@return function
local function keyed(name)
  local work = native[name]
  return function(items, key)
    return work(items, resolve(name, items, key))
  end
end

---What the key gives for each item. A `nil` becomes `null`, so that positions are kept.
---@param items any[]
---@param key list.Key
---@return any[]
function list.map(items, key)
  if type(key) == "function" then return apply("map", items, key) end
  return native.map(items, key)
end

---The items that pass the test.
---@type fun(items: any[], test?: list.Key): any[]
list.filter = keyed("filter")

---Folds the items from the left. Without an initial value, the first item is that.
---@param items any[]
---@param combine fun(so_far: any, item: any): any
---@param initial? any
---@return any
function list.reduce(items, combine, initial)
  check(items, "reduce")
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
  if key and type(key) == "table" then
    for name in pairs(key) do
      if name ~= "key" and name ~= "reverse" then
        error(("bad argument #2 to 'list.sorted' (no option `%s`: the options are key and reverse)"):format(name), 2)
      end
    end
    key, reverse = key.key, key.reverse or reverse
  end
  return native.sorted(items, reverse, resolve("sorted", items, key))
end

---@type fun(items: any[], key?: list.Key): number
list.sum = keyed("sum")

---It is `nil` for no items.
---@type fun(items: any[], key?: list.Key): number?
list.mean = keyed("mean")

---The standard deviation of a sample, or `nil` for fewer than two items.
---@type fun(items: any[], key?: list.Key): number?
list.stdev = keyed("stdev")

---It is `nil` for no items.
---@type fun(items: any[], key?: list.Key): number?
list.median = keyed("median")

---On a straight line between the two nearest items.
---@param items any[]
---@param p number From 0 to 100.
---@param key? list.Key
---@return number? percentile `nil` for no items.
function list.percentile(items, p, key)
  return native.percentile(items, p, resolve("percentile", items, key))
end

---The first item with the least key, or `nil` for an empty list.
---@type fun(items: any[], key?: list.Key): any
list.min = keyed("min")

---The first item with the greatest key, or `nil` for an empty list.
---@type fun(items: any[], key?: list.Key): any
list.max = keyed("max")

---The first item that passes the test, or that fails it.
---@generic T
---@param name string
---@param items T[]
---@param test? list.Key
---@param must_pass boolean
---@return T?
local function find(name, items, test, must_pass)
  check(items, name)
  local is_function = type(test) == "function"
  for _, item in ipairs(items) do
    local outcome = item
    if is_function then
      outcome = test(item)
    elseif test ~= nil then
      outcome = item[test]
    end
    if outcome and outcome ~= null then
      if must_pass then return item end
    elseif not must_pass then
      return item
    end
  end
  return nil
end

---The first item that passes the test, or `nil`.
---@generic T
---@param items T[]
---@param test list.Key
---@return T?
function list.find(items, test)
  return find("find", items, test, true)
end

---@param items any[]
---@param test? list.Key
---@return boolean
function list.any(items, test)
  return find("any", items, test, true) ~= nil
end

---@param items any[]
---@param test? list.Key
---@return boolean
function list.all(items, test)
  return find("all", items, test, false) == nil
end

---The position of the first equal item, from 1, or `nil`.
---@type fun(items: any[], value: any): integer?
list.index = native.index

---@type fun(items: any[], value: any): boolean
list.contains = native.contains

---How many items equal the value, or pass it if it is a function.
---@param items any[]
---@param value any
---@return integer
function list.count(items, value)
  if type(value) ~= "function" then return native.count(items, value) end
  check(items, "count")
  local count = 0
  for _, item in ipairs(items) do
    local outcome = value(item)
    if outcome and outcome ~= null then count = count + 1 end
  end
  return count
end

---A map from each key to the items that have it. A key that is no whole number becomes a string: a table, its JSON.
---@type fun(items: any[], key: list.Key): table<string|integer, any[]>
list.group_by = keyed("group_by")

---The first item for each key. Tables with equal contents are one key, and so are equal datetimes.
---@type fun(items: any[], key?: list.Key): any[]
list.unique = keyed("unique")

---The items from `first` to `last`, which count as in `string.sub`.
---@type fun(items: any[], first?: integer, last?: integer): any[]
list.slice = native.slice

---@type fun(items: any[]): any[]
list.reversed = native.reversed

---The items of a list's lists, one after another. Other items stay.
---@type fun(items: any[]): any[]
list.flatten = native.flatten

---The items of all the lists, as Python's `+` gives them.
---@type fun(...: any[]): any[]
list.concat = native.concat

---Lists of the first items, the second items and so on, until the shortest list ends.
---@type fun(...: any[]): any[][]
list.zip = native.zip

---Python's `range`: from `start` (0) up to `stop`, which is left out. One argument is `stop`.
---@type fun(start: integer, stop?: integer, step?: integer): integer[]
list.range = native.range

return list
