-- `string.find`, `match`, `gmatch` and `gsub`, on generated patterns, malformed ones included.

local function try(name, subject, pattern, ...)
  observe(name, subject, pattern, show(...), pcall(string[name], subject, pattern, ...))
end

local function try_each_function(subject, pattern, template, number)
  try("find", subject, pattern)
  try("find", subject, pattern, number)
  try("match", subject, pattern, number)
  try("gsub", subject, pattern, template)
  try("gsub", subject, pattern, 1.5, number)
  try("gsub", subject, pattern, { a = "A", b = false, 7, [""] = "_" })
  try("gsub", subject, pattern, function(first, ...) return first ~= "b" and show(first, ...) end)
  local following = string.gmatch(subject, pattern, number)
  repeat
    local step = table.pack(pcall(following))
    observe("gmatch", subject, pattern, number, table.unpack(step, 1, step.n))
  until not step[1] or step.n == 1
end

local subjects = { "a", "a", "a", "b", "b", "ab", "1", " ", "(", ")", "]", "-", "%", "^", "$", "\0", "\xe9", "Z" }
local items = {
  "a", "a", "b", ".", ".", "*", "+", "-", "?", "(", ")", "()", "(a*)", "a+", "[ab]+", "%d*", "(%a+)", "(.-)", ".-", ".*",
  "(.)", "^", "$", "%", "%a", "%W", "%d", "%s", "%1", "%2", "%0", "%b()", "%baa", "%b", "%f", "%f[%w]", "%f[^a]",
  "[", "]", "[ab]", "[^a]", "[a-b]-", "\0", "\xe9",
}
for _ = 1, 4000 do
  local template = random_text({ "x", "%0", "%1", "%2", "%%", "%" }, 3)
  try_each_function(random_text(subjects, 10), random_text(items, 6), template, random(26) - 13)
end

-- An item is read in one way when it stands alone, and in another when it is repeated.
local every_byte = ""
for byte = 0, 255 do every_byte = every_byte .. string.char(byte) end

local function try_item(item)
  for _, suffix in ipairs({ "", "+" }) do
    observe(item .. suffix, pcall(string.gsub, every_byte, item .. suffix, ""))
  end
end

for byte = 0, 255 do try_item("%" .. string.char(byte)) end
for _ = 1, 500 do
  try_item("[" .. random_text({ "a", "f", "?", "@", "-", "-", "%", "%", "]", "^", "d", "S", "\0", "\x80", "\xff" }, 6) .. "]")
end

-- The limits on depth and on captures.
for _, count in ipairs({ 32, 33, 199, 200 }) do
  for _, item in ipairs({ "a?", "(a)", "a-a" }) do
    try("find", ("a"):rep(250), item:rep(count))
  end
end

-- A plain search, which changes its method after some near misses.
for _ = 1, 2000 do
  try("find", random_text({ "a", "a", "b", "\0" }, 60), random_text({ "a", "a", "b", "\0" }, 6), random(5), true)
end
