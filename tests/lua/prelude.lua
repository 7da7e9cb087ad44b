-- Comes before each other script here. A script notes what it observes, one line at a time, and
-- `lua_reference.rs` compares the lines from the sandbox with those from the `lua5.4` program.

---@type string[]
local lines = {}

---Describes values in ASCII, without addresses. It uses nothing that a patch changes much.
---@return string
local function show(...)
  local parts = table.pack(...)
  for at = 1, parts.n do
    local value = parts[at]
    if type(value) == "string" then
      local bytes = {}
      for position = 1, #value do
        local byte = value:byte(position)
        bytes[position] = (byte < 32 or byte > 126) and "\\" .. byte or string.char(byte)
      end
      parts[at] = '"' .. table.concat(bytes) .. '"'
    elseif type(value) == "number" or type(value) == "boolean" then
      parts[at] = tostring(value)
    else
      parts[at] = type(value)
    end
  end
  return table.concat(parts, " ")
end

local function observe(...)
  lines[#lines + 1] = show(...)
end

---Observes what an expression gives or raises. Its `...` are the remaining arguments.
---@param expression string
local function evaluate(expression, ...)
  local text = "return (function(...) return ... end)(" .. expression .. ")"
  observe(expression, pcall(assert(load(text, "=expression")), ...))
end

local seed = 1

---A number from 1 to `most`, in a sequence that is the same in every Lua.
---@param most integer
---@return integer
local function random(most)
  seed = seed * 6364136223846793005 + 1442695040888963407
  return (seed >> 33) % most + 1
end

---Joins up to `most` random pieces.
---@param pieces string[]
---@param most integer
---@return string
local function random_text(pieces, most)
  local chosen = {}
  for at = 1, random(most + 1) - 1 do
    chosen[at] = pieces[random(#pieces)]
  end
  return table.concat(chosen)
end
