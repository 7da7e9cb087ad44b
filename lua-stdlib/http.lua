local native, runtime = ...
local raw_setmetatable = runtime.native.originals.setmetatable
local decode = json.decode

---@class http.Options
---@field query? table<string, any>|string Added to the URL. A list repeats its key.
---@field headers? table<string, string|number|string[]>
---@field json? any Sent as JSON.
---@field body? string|table A string is sent as it is, and a table as JSON.
---@field timeout? number Seconds for the whole request. Its error can be caught.
---@field redirects? boolean With `false`, a redirect is the reply.
---@field ca? string The certificates to trust: PEM text, or a file's path.

---@class http.Reply
---@field status integer
---@field ok boolean Whether the status is below 400.
---@field headers table<string, string> Listed in lower case, and found in any.
---@field text string The body, turned into UTF-8 if it is in UTF-16 or Latin-1.
---@field body string The body's exact bytes.
---@field cookies table<string, string> The value of each cookie that the reply sets.
---@field json fun(options?: json.Options): any

---@alias http.Method fun(url: string, options?: http.Options): http.Reply

local any_case = { __metatable = "headers" }

function any_case.__index(headers, name)
  return type(name) == "string" and rawget(headers, name:lower()) or nil
end

---@param lines string `Set-Cookie` headers
---@return table<string, string>
local function cookies_of(lines)
  local cookies = object()
  for _, line in ipairs(str.split(lines, "\n")) do
    local name, value = line:match("^([^=;]+)=([^;]*)")
    if name then cookies[str.strip(name)] = str.strip(value) end
  end
  return cookies
end

---`body`, `json` and `cookies` stand outside the table, so that a reply can be part of a result.
---@param data http.Reply
---@param headers table<string, string>
---@param body string
---@param cookie_lines string
---@return http.Reply
local function reply(data, headers, body, cookie_lines)
  local text, cookies = data.text, nil
  local function index(_, key)
    if key == "json" then
      -- `reply:json()` passes the reply itself.
      return function(options, after_self)
        if options == data then options = after_self end
        return decode(text, options)
      end
    elseif key == "body" then
      return body
    elseif key == "cookies" then
      cookies = cookies or cookies_of(cookie_lines)
      return cookies
    end
  end
  raw_setmetatable(headers, any_case)
  return raw_setmetatable(data, { __index = index })
end

---Takes a string `body` out of the options, because that needn't be UTF-8.
---@param options? http.Options
---@return table? options
---@return string? body
local function split_body(options)
  local body = type(options) == "table" and options.json == nil and options.body
  if type(body) == "string" then return dict.omit(options, { "body" }), body end
  return options
end

runtime.http = { split_body = split_body, reply = reply }

---@param name string
---@return http.Method
local function method(name)
  return function(url, options)
    return reply(native[name](url, split_body(options)))
  end
end

---Requests that follow redirects. Only a failure to get a reply is an error: look at `ok`.
---@class http
local http = {
  get = method("get"),
  head = method("head"),
  post = method("post"),
  put = method("put"),
  patch = method("patch"),
  delete = method("delete"),
}

return http
