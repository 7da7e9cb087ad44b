-- Filling, walking and collecting tables, and the `table` library.

local places = { "-1", "0", "1", "'2'", "4.0", "5", "1.5", "nil", "math.mininteger" }

---Evaluates a call on a list that is reached only through metamethods.
local function on_proxy(call)
  local items = { "d", "b", "c", "a" }
  evaluate(call, setmetatable({}, { __index = items, __newindex = items, __len = function() return #items end }))
  observe(table.unpack(items, -1, 8))
end

on_proxy("table.sort(...)")
for _, first in ipairs(places) do
  on_proxy("table.insert(..., " .. first .. ", 'x')")
  on_proxy("select(1, pcall(table.remove, ..., " .. first .. ")) == true")
  for _, second in ipairs(places) do
    on_proxy("table.concat(..., ',', " .. first .. ", " .. second .. ")")
    on_proxy("table.unpack(..., " .. first .. ", " .. second .. ")")
    on_proxy("table.move(..., " .. first .. ", 3, " .. second .. ")")
  end
end

-- Long enough for ticks to arrive meanwhile.
local numbers = {}
for at = 1, 200000 do numbers[at] = random(1000000) end
table.sort(numbers)
observe(numbers[1], numbers[100000], table.remove(numbers, 1), #table.concat(numbers, ","))

---@return string
local function sorted_entries(subject)
  local entries = {}
  for key, value in pairs(subject) do entries[#entries + 1] = show(key, type(value) == "table" and value[1] or value) end
  table.sort(entries)
  return table.concat(entries, ", ")
end

-- Random assignments, while the collector is at every stage of its cycle.
local keys = { "a", "b", "c", "d", "name", "other", ("long"):rep(20), 1, 2, 3, 9, 2.5, true }
local records = {}
for at = 1, 50 do records[at] = { a = 1, b = 2, c = 3 } end
for step = 1, 30000 do
  local record, key = records[random(#records)], keys[random(#keys)]
  record[key] = random(3) > 1 and { step } or nil
  record.named = random(2) > 1 and { step } or nil
  if step % 100 == 0 then observe(sorted_entries(record)) end
end

-- A metatable remembers which metamethods it lacks, until it is given one.
local metatable = { a = 1, b = 2, c = 3 }
local heir = setmetatable({}, metatable)
observe(heir.missing)
metatable.__index = { missing = "found" }
observe(heir.missing)

-- Tables that are sized from the assignments that follow them.
for count = 0, 40 do
  local text = "local module = {} "
  for at = 1, count do text = text .. "module.f" .. random(30) .. " = " .. at .. " " end
  observe(sorted_entries(load(text .. "return module")()))
end

-- `ipairs` over gaps, the hash part, metamethods and a list that changes.
local function walk(list, change)
  local seen = {}
  for position, item in ipairs(list) do
    seen[#seen + 1] = show(position, item)
    if change then change(list, position) end
  end
  observe(table.concat(seen, ", "))
end
walk({ 1, false, nil, 4 })
walk({ 1, [2] = 2, [3] = 3 })
walk(setmetatable({ 1, nil, 3 }, { __index = { [2] = "inherited", [4] = "also" } }))
walk({ 1, 2, 3 }, function(list) list[3] = nil end)
walk({ 1 }, function(list, position) list[position + 1] = position < 9 and position or nil end)

-- A chain of weak keys lives exactly as long as its first key.
local chain, first = setmetatable({}, { __mode = "k" }), {}
local function extend(key)
  for _ = 1, 500 do
    chain[key] = {}
    key = chain[key]
  end
end
local function count_links()
  collectgarbage()
  local count = 0
  for _ in pairs(chain) do count = count + 1 end
  return count
end
extend(first)
observe(count_links())
first = nil
observe(count_links())

-- Moving and joining the items of plain lists, while the collector is at every stage of its cycle.
local lists = { {}, {}, {} }
for step = 1, 4000 do
  local list, other = lists[random(#lists)], lists[random(#lists)]
  local first, last = random(#list + 1), random(#list + 1) - 1
  local choice = random(8)
  if choice <= 4 then
    table.insert(list, first, ("item "):rep(random(12)) .. step)
  elseif choice == 5 then
    observe(table.remove(list, first))
  elseif choice == 6 and #other < 60 then
    table.move(list, first, last, random(#other + 1), other)
  elseif choice == 7 then
    lists[random(#lists)] = table.move(list, first, #list, 1, {})
  end
  if step % 20 == 0 then observe(table.concat(list, ", ", first), table.concat(other)) end
end

-- Sorting numbers of both kinds, and strings that share long beginnings.
for _ = 1, 200 do
  local mixed, texts = {}, {}
  for at = 1, random(40) do
    local whole = ({ 0, 1 << 53, math.maxinteger - 99, math.mininteger })[random(4)] + random(99)
    mixed[at] = random(2) == 1 and whole or (random(99) - 50) + 0.5
    texts[at] = random_text({ "a", "b", "\0", "\xFF", "abcdefg" }, 5)
  end
  for _, kind in ipairs({ "integer", "float" }) do
    local alike = {}
    for _, number in ipairs(mixed) do
      if math.type(number) == kind then alike[#alike + 1] = number end
    end
    table.sort(alike)
    observe(table.unpack(alike))
  end
  table.sort(mixed)
  table.sort(texts)
  observe(table.unpack(mixed))
  observe(table.unpack(texts))
end
evaluate([[table.sort({ 1, "2" })]])
evaluate([[table.sort({ 1, nil, 3 })]])
evaluate([[table.sort({ {}, {} })]])
evaluate([[table.sort({ 2, 1 }, 3)]])

-- A sort by a function makes the same comparisons, even if that function changes the list.
for round = 1, 100 do
  local items, comparisons = {}, {}
  for at = 1, random(30) do items[at] = random(9) .. at end
  observe(pcall(table.sort, items, function(left, right)
    comparisons[#comparisons + 1] = show(left, right)
    if round % 5 == 0 then items[#items + 1] = "9" end
    if round % 7 == 0 then items[random(#items + 1)] = nil end
    return left:sub(1, 1) < right:sub(1, 1) or nil
  end))
  observe(table.concat(comparisons), table.unpack(items, 1, 30))
end
