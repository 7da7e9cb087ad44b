local _, runtime = ...

---Builds the result that `moonfence test` reads.
---@class suite
local suite = {}

---Only its methods change it, and they keep the summary up to date.
---@class suite.Suite
---@field tests {test: string, status: "PASS"|"FAIL", details: string}[]
---@field summary {total: integer, passed: integer, failed: integer, success_rate: string}
local methods = {}
local metatable = { __index = methods, __metatable = "suite" }

---@param left any
---@param right any
---@return boolean
local function is_same(left, right)
  if left == right then return true end
  if left == nil then return right == null end
  if right == nil then return left == null end
  if type(left) ~= "table" or type(right) ~= "table" then return false end
  for key, value in pairs(left) do
    if not is_same(value, right[key]) then return false end
  end
  for key, value in pairs(right) do
    if left[key] == nil and value ~= null then return false end
  end
  return next(left) ~= nil or next(right) ~= nil or json.encode(left) == json.encode(right)
end

---@param value any
---@return string
local function show(value)
  local is_data, text = pcall(json.encode, value)
  return is_data and text or tostring(value)
end

---Records a test that passed if the condition is true.
---@param name string
---@param condition any
---@param details? any
---@return boolean passed
function methods:check(name, condition, details)
  if type(name) ~= "string" then error("a test needs a name: write `s:check(name, …)`", 2) end
  local passed, summary = condition ~= null and not not condition, self.summary
  self.tests[#self.tests + 1] = {
    test = name,
    status = passed and "PASS" or "FAIL",
    details = type(details) == "table" and show(details) or tostring(details or ""),
  }
  summary.total = #self.tests
  summary.passed = summary.passed + (passed and 1 or 0)
  summary.failed = summary.total - summary.passed
  summary.success_rate = summary.passed * 100 // summary.total .. "%"
  return passed
end

---Records a test that passed if two values are equal, at any depth.
---@param name string
---@param actual any
---@param expected any
---@return boolean passed
function methods:equal(name, actual, expected)
  if is_same(actual, expected) then return self:check(name, true) end
  return self:check(name, false, ("expected %s, got %s"):format(show(expected), show(actual)))
end

---Runs a test, which fails if it raises an error or returns false.
---@param name string
---@param body fun(): boolean?, string?
---@return boolean passed
function methods:test(name, body)
  local finished, outcome, details = pcall(body)
  if not finished then return self:check(name, false, tostring(outcome)) end
  return self:check(name, outcome ~= false, details)
end

---Runs a test, which passes if it raises an error of this kind, or with this text in its message.
---@param name string
---@param body fun()
---@param expected? string
---@return boolean passed
function methods:raises(name, body, expected)
  if type(body) ~= "function" then error("`raises` needs a function to run", 2) end
  local finished, raised = pcall(body)
  if finished then return self:check(name, false, "no error was raised") end
  local is_of_kind = type(raised) == "table" and raised.kind == expected
  return self:check(name, is_of_kind or str.contains(tostring(raised), expected or ""), tostring(raised))
end

---An empty suite, which can be assigned to `result` as it is.
---@return suite.Suite
function suite.new()
  local made = { tests = {}, summary = { total = 0, passed = 0, failed = 0, success_rate = "0%" } }
  return setmetatable(made, metatable)
end

runtime.native.share(metatable, methods)

return suite
