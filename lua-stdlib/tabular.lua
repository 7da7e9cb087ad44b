local _, runtime = ...

---Builds `{headers, rows}`, the result that is presented as a table with its columns in order.
---@class tabular
local tabular = {}

---@class tabular.Table
---@field headers string[]
---@field rows any[][]
local methods = {}
local metatable = { __index = methods, __metatable = "tabular" }

---Adds a row: a list of cells, or a map from header to cell.
---@param row table
---@return tabular.Table self
function methods:add(row)
  if type(row) ~= "table" then error("a table's row is a list or a map, not " .. type(row), 2) end
  local is_map, cells = type((next(row))) == "string", {}
  for position = 1, math.max(#self.headers, #row) do
    local cell = row[is_map and self.headers[position] or position]
    if cell == nil then cell = null end
    cells[position] = cell
  end
  self.rows[#self.rows + 1] = cells
  return self
end

---A table that can be assigned to `result` as it is.
---@param headers string[]
---@param rows? table[]
---@return tabular.Table
function tabular.new(headers, rows)
  if type(headers) ~= "table" then error("tabular.new needs a list of headers", 2) end
  local made = setmetatable({ headers = list.slice(headers), rows = {} }, metatable)
  for _, row in ipairs(rows or {}) do made:add(row) end
  return made
end

---A table of maps. Without `columns`, it has every key of every map, sorted.
---@param records table[]
---@param columns? string[]
---@return tabular.Table
function tabular.from(records, columns)
  columns = columns or list.sorted(list.unique(list.flatten(list.map(records, dict.keys))))
  return tabular.new(columns, records)
end

runtime.native.share(metatable, methods)

return tabular
