-- A table of 2,000 entries, which would take far longer to build than a small call takes.

---@type table<string, {zone: integer, is_remote: boolean}>
local districts = {}
for number = 1, 2000 do
  districts[string.format("D%04d", number)] = { zone = number % 9 + 1, is_remote = number % 50 == 0 }
end

return districts
