-- Making, joining, formatting and interning strings.

local values = table.pack(
  "", "a\0b", "12", ("x"):rep(39), ("x"):rep(300), 0, 9, 10, -1, -10, math.maxinteger, math.mininteger, 3.0, 2.5, true, nil
)
for at = 1, values.n do
  for _, template in ipairs({ "%s", "%d", "<%s|%d>", "%5s", "%3d", "%%%s", "%s%s%s" }) do
    observe(template, pcall(string.format, template, values[at], 1))
  end
  for other = 1, values.n do
    observe(pcall(function() return values[at] .. values[other], values[at] .. "-" .. values[other] .. 7 end))
  end
end
observe(("%s"):format(setmetatable({}, { __tostring = function() return "own" end })))

-- Texts of each length that differ in one byte are different keys, and equal texts are the same key.
for length = 0, 45 do
  local plain, seen, count = ("a"):rep(length), {}, 0
  for _ = 1, 2 do
    for at = 1, length do
      local text = plain:sub(1, at - 1) .. "b" .. plain:sub(at + 1)
      count, seen[text] = count + (seen[text] and 0 or 1), true
    end
  end
  observe(length, count, seen[plain])
end

evaluate([[("ab"):rep(3, ","), (""):rep(9), (""):rep(3, "-"), ("x"):rep(-1)]])
evaluate([[("x"):rep(2, {})]])
evaluate([[string.char(104, "105"), utf8.char(233, 8364), string.pack("<i2z", 7, "a")]])
evaluate([[math.max(1, 2.5), math.min(3, 2, 4), math.max(7, 7.0)]])

evaluate([[os.date("!%Y-%m-%d %H", 86400), os.date("!*t", 0).year, #os.date(("%Y"):rep(40000))]])
evaluate([[os.date("%Q")]])
evaluate([[os.date("%Y", 1.5)]])
evaluate([[os.time(...), (...).month, (...).yday]], { year = 2020, month = 1, day = 40 })
evaluate([[os.time({ year = 2020 })]])

-- Decimals, both ways: eighths give exact halves to round, and cents give near ones.
local function random_number()
  local whole = random(10 ^ random(16) // 1 | 0) - 1
  local numbers = { whole, whole + 0.0, whole / 8, whole / 100, whole / 10 ^ random(20), 1 / (whole + 1), 10 ^ (random(24) - 8) }
  return numbers[random(#numbers)] * (random(4) == 1 and -1 or 1)
end
local FORMAT_PIECES = { "-", "0", "1", "8", "12", ".", ".2", ".0", ".17", ".20", "+" }
for _ = 1, 3000 do
  local number = random_number()
  observe(number, number * (1 - 2 ^ -50), ("%.2f %.0f %f %08.3f %-9.1f|"):format(number, number, number, number, number))
  local template = "%" .. random_text(FORMAT_PIECES, 3) .. ({ "f", "d", "x", "s" })[random(4)]
  observe(template, pcall(string.format, template, number))
  observe(template, pcall(string.format, template, values[random(values.n)]))
  local numeral = random_text({ "-", ".", "0", "5", "25", "7391", "99999999", " ", "e" }, 5)
  observe(numeral, ("%a"):format(tonumber(numeral) or 1), math.type(tonumber(numeral)), ("%a"):format(tonumber(tostring(number))))
end
evaluate([[("%.1f %5.0f %f %s"):format(-0.01, 1 / 0, 2 ^ 70, -0.0), 0.0001, 0.00009999999999999999, 9999999999999.99]])

for _ = 1, 500 do
  local pieces = { "a", "B", "\0", "\xFF", ("a"):rep(20) }
  local left, right = random_text(pieces, 4), random_text(pieces, 4)
  observe(left, right, left < right, left <= right)
end

-- Equal short strings stay one object while their table grows, is swept and shrinks.
local kept = {}
for _, count in ipairs({ 30000, 10, 3000, 0, 0, 12000, 50 }) do
  local found = 0
  for _ = 1, count do
    local number = random(50000)
    if kept["key " .. number] == number then found = found + 1 end
    if number % 7 == 0 then kept[("key %d"):format(number)] = number end
  end
  collectgarbage()
  observe(found)
end
