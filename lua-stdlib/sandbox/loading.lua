-- `load` and `require`, which compile text only, and give it the call's own globals.

local _, runtime = ...
local native, nodes = runtime.native, runtime.library("nodes")

local loading = {}

---Stands for a module that has begun to load and not finished.
local UNFINISHED = {}

---What the current call's modules gave, by name, and the set of their compiled texts.
---@type table<string, any>, table<function, true>
local modules, chunks = {}, {}

runtime.after_call(function()
  for name in next, modules do
    modules[name] = nil
  end
  for chunk in next, chunks do
    native.release(chunk)
    chunks[chunk] = nil
  end
end)

---@param reader fun(): string?
---@return string
local function read_all(reader)
  local pieces = {}
  for piece in reader do
    if piece == "" then
      break
    elseif type(piece) ~= "string" and type(piece) ~= "number" then
      error("reader function must return a string", 0)
    end
    pieces[#pieces + 1] = piece
  end
  return table.concat(pieces)
end

---@param chunk string|fun(): string?
---@param name? string
---@param mode? string
---@param ... table The environment, which may be given as nil.
---@return function?, string?
function loading.load(chunk, name, mode, ...)
  if type(chunk) == "function" then
    local read, text = pcall(read_all, chunk)
    if not read then
      return nil, text
    end
    chunk, name = text, name or "=(load)"
  elseif type(chunk) ~= "string" and type(chunk) ~= "number" then
    error("bad argument #1 to 'load' (function expected, got " .. type(chunk) .. ")", 2)
  end
  if mode ~= nil and not string.find(mode, "t", 1, true) then
    return nil, "only text chunks can be loaded"
  end
  if select("#", ...) == 0 then
    return native.compile(chunk, name, native.globals())
  end
  return native.compile(chunk, name, (...))
end

---@param name string
---@return any
local function run_module(name)
  local found, chunk, file = pcall(nodes.require, name)
  if not found then
    local failure = chunk
    if failure.kind == "not_found" and runtime.is_library(name) then
      return native.globals()[name]
    end
    error(failure)
  end
  chunks[chunk] = true
  return chunk(name, file)
end

---@param name string
---@return any
function loading.require(name)
  if type(name) ~= "string" then
    error("bad argument #1 to 'require' (string expected, got " .. type(name) .. ")", 2)
  end
  if rawequal(modules[name], UNFINISHED) then
    runtime.fail("fence_error", "the module `" .. name .. "` requires itself, directly or through others")
  elseif modules[name] == nil then
    native.needs_undo()
    modules[name] = UNFINISHED
    local loaded, module = pcall(run_module, name)
    if not loaded then
      modules[name] = nil
      error(module, 0)
    end
    modules[name] = module == nil or module
  end
  return modules[name]
end

return loading
