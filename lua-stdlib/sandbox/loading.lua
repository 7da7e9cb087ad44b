-- `load` and `require`, which compile text only, and give it the call's own globals.

local _, runtime = ...
local native, nodes = runtime.native, runtime.library("nodes")

local loading = {}

local raw_setmetatable = native.originals.setmetatable

---Stands for a module that has begun to load and not finished.
local UNFINISHED = {}

---One run of a module's code. The code is kept for later calls, and nothing else is.
---@class Attempt
---@field modules table<string, any> What the call's modules gave.
---@field name string
local attempt = {}

---@param failed Attempt
function attempt.__close(failed)
  if rawequal(failed.modules[failed.name], UNFINISHED) then
    failed.modules[failed.name] = nil
  end
end

runtime.after_call(function(tables)
  if tables.chunks then
    for chunk in next, tables.chunks do
      native.release(chunk)
    end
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
  runtime.this_call("chunks")[chunk] = true
  return chunk(name, file)
end

---@param name string
---@return any
function loading.require(name)
  if type(name) ~= "string" then
    error("bad argument #1 to 'require' (string expected, got " .. type(name) .. ")", 2)
  end
  local modules = runtime.this_call("modules")
  if rawequal(modules[name], UNFINISHED) then
    runtime.fail("fence_error", "the module `" .. name .. "` requires itself, directly or through others")
  elseif modules[name] == nil then
    modules[name] = UNFINISHED
    local _ <close> = raw_setmetatable({ modules = modules, name = name }, attempt)
    local module = run_module(name)
    modules[name] = module == nil or module
  end
  return modules[name]
end

return loading
