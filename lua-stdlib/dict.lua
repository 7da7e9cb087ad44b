-- The loops that call a fence's function are here, where that function may wait. The rest is Rust.

local native = ...

---Functions on maps. Each takes the map first, none changes it, and keys come sorted.
---A key that arrived as null counts as present, though it reads as `nil`.
---@class dict
local dict = {}

---Numbers come first, then strings, then the rest.
---@type fun(map: table): any[]
dict.keys = native.keys

---The values, in the order of their keys.
---@type fun(map: table): any[]
dict.values = native.values

---A list of `{key, value}`, which also works as `for key, value in dict.items(map) do`.
---@type fun(map: table): [any, any][]|fun(): any, any
dict.items = native.items

---The inverse of `items`.
---@type fun(items: [any, any][]): table
dict.from_items = native.from_items

---Whether the key is there, even as null.
---@type fun(map: table, key: any): boolean
dict.has = native.has

---The key's value, or the default if the key is absent.
---@type fun(map: table, key: any, default?: any): any
dict.get = native.get

---The number of keys.
---@type fun(map: table): integer
dict.len = native.len

---A new map of all the maps' entries, in which later ones win. A `nil` among them is skipped.
---@type fun(...: table?): table
dict.merge = native.merge

---A shallow copy.
---@type fun(map: table): table
dict.copy = native.copy

---A copy with only these keys.
---@type fun(map: table, keys: any[]): table
dict.pick = native.pick

---A copy without these keys.
---@type fun(map: table, keys: any[]): table
dict.omit = native.omit

---A map of the same keys, with what the function gives for each value.
---@param map table
---@param change fun(value: any, key: any): any
---@return table
function dict.map(map, change)
  local entries = native.entries(map, "map")
  for key, value in native.items(entries) do entries[key] = change(value, key) end
  return native.as_map(entries)
end

---The entries that pass the test.
---@param map table
---@param test fun(value: any, key: any): any
---@return table
function dict.filter(map, test)
  local entries = native.entries(map, "filter")
  for key, value in native.items(entries) do
    if not test(value, key) then entries[key] = nil end
  end
  return native.as_map(entries)
end

return dict
