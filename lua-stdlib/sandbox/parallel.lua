-- `parallel`: each function runs in a coroutine, whose wait is set aside while the others go on.

local native, runtime = ...
local step = runtime.native.step

---Any more start as these end.
local MAX_CONCURRENT = 128

---@class parallel.Task
---@field key any
---@field thread thread
---@field wait_id? integer What it is waiting for.

---The tasks that have started and not ended. Closing it stops them.
local running_metatable = { __metatable = "tasks" }

---@param tasks parallel.Task[]
function running_metatable.__close(tasks)
  for _, task in ipairs(tasks) do
    if task.wait_id then
      native.forget(task.wait_id)
      tasks.has_forgotten = true
    end
    pcall(coroutine.close, task.thread)
  end
end

---Lets a task go on, if what it waits for has come.
---@param task parallel.Task
---@param results table
---@return boolean is_done
local function advance(task, results)
  local state, value = step(task.thread, task.wait_id)
  task.wait_id = state == "waiting" and value or nil
  if state == "failed" then
    error(value, 0)
  elseif state == "gave" then
    if coroutine.status(task.thread) ~= "dead" then error("a function of `parallel` can't yield", 0) end
    if value == nil then value = null end
    results[task.key] = value
  end
  return state == "gave"
end

---@param tasks parallel.Task[]
---@param functions table
---@param keys any[]
---@param results table
local function run_all(tasks, functions, keys, results)
  local _ <close> = tasks
  local started = 0
  repeat
    local at = 1
    while tasks[at] or (started < #keys and #tasks < MAX_CONCURRENT) do
      if not tasks[at] then
        started = started + 1
        tasks[at] = { key = keys[started], thread = coroutine.create(functions[keys[started]]) }
      end
      if advance(tasks[at], results) then table.remove(tasks, at) else at = at + 1 end
    end
    if tasks[1] then native.idle() end
  until not tasks[1]
end

local parallel = {}

---@generic K
---@param functions table<K, fun(): any> A list or a map.
---@return table<K, any> results A `nil` is `null` there.
function parallel.run(functions)
  if type(functions) ~= "table" then
    error("bad argument #1 to 'parallel' (table expected, got " .. type(functions) .. ")", 2)
  end
  local keys = {}
  for key, body in pairs(functions) do
    if type(body) ~= "function" then
      error(("bad argument #1 to 'parallel' (item %s is a %s, not a function)"):format(key, type(body)), 2)
    end
    keys[#keys + 1] = key
  end
  -- So that they start in the same order every time. Keys of mixed types have none.
  pcall(table.sort, keys)

  local tasks = runtime.native.originals.setmetatable({}, running_metatable)
  local results = runtime.shape(functions) == "map" and object() or {}
  local succeeded, raised = pcall(run_all, tasks, functions, keys, results)
  if succeeded then return results end
  if tasks.has_forgotten then native.idle() end
  error(raised, 0)
end

return parallel
