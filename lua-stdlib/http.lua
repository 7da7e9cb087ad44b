local native, runtime = ...
local raw_getmetatable, raw_setmetatable = runtime.native.originals.getmetatable, runtime.native.originals.setmetatable
local decode = json.decode

---@class http.Options
---@field query? table<string, any>|string Added to the URL. A list repeats its key.
---@field headers? table<string, string|number|string[]>
---@field json? any Sent as JSON.
---@field body? string|table A string is sent as it is, and a table as JSON.
---@field timeout? number Seconds for the whole request. Its error can be caught.
---@field redirects? boolean With `false`, a redirect is the reply.
---@field stream? boolean Returns once the head has come, and leaves the body to be read.
---@field ca? string The certificates to trust: PEM text, or a file's path.

---@class http.Reply
---@field status integer
---@field ok boolean Whether the status is below 400.
---@field headers table<string, string> Listed in lower case, and found in any.
---@field text string The body, turned into UTF-8 if it is in UTF-16 or Latin-1.
---@field body string The body's exact bytes.
---@field cookies table<string, string> The value of each cookie that the reply sets.
---@field json fun(options?: json.Options): any
---@field chunks fun(): fun(): string? With `stream`: the body's bytes as they arrive.
---@field lines fun(): fun(): string? With `stream`: its lines as they arrive, as text without their ends.
---@field close fun() With `stream`: leaves the rest unread.

---@alias http.Method fun(url: string, options?: http.Options): http.Reply

local any_case = { __metatable = "headers" }

function any_case.__index(headers, name)
  return type(name) == "string" and rawget(headers, name:lower()) or nil
end

runtime.native.share(any_case)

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
---What they need is kept in its metatable.
---@param data http.Reply
---@param key any
local function index_reply(data, key)
  local hidden = raw_getmetatable(data)
  if key == "json" then
    -- `reply:json()` passes the reply itself.
    return function(options, after_self)
      if options == data then options = after_self end
      return decode(hidden.text, options)
    end
  elseif key == "body" then
    return hidden.body
  elseif key == "cookies" then
    if type(hidden.cookies) == "string" then hidden.cookies = cookies_of(hidden.cookies) end
    return hidden.cookies
  end
end

---@param data http.Reply
---@param headers table<string, string>
---@param body string
---@param cookie_lines string
---@return http.Reply
local function reply(data, headers, body, cookie_lines)
  raw_setmetatable(headers, any_case)
  return raw_setmetatable(data, { __index = index_reply, text = data.text, body = body, cookies = cookie_lines })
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

---Gives a reply the means to read its body, which is still on its way.
---@param id integer
---@param data http.Reply
---@param headers table<string, string>
---@param cookie_lines string
---@return http.Reply
local function streamed_reply(id, data, headers, _, cookie_lines)
  -- The lines that have come are handed out from `block`, starting at `from`.
  -- Once a line has been read, all the rest comes in UTF-8.
  local block, from, is_open, is_decoded = "", 1, true, false
  local function read(by_lines)
    local bytes = is_open and native.read(id, by_lines) or nil
    is_open, is_decoded = bytes ~= nil, is_decoded or by_lines
    return bytes
  end
  local function next_chunk()
    local rest = block:sub(from)
    block, from = "", 1
    return rest ~= "" and rest or read(false)
  end
  local function next_line()
    if from > #block then block, from = read(true) or "", 1 end
    if block == "" then return nil end
    local start, stop = from, block:find("\n", from, true) or #block + 1
    from = stop + 1
    return block:sub(start, stop - (stop > start and block:byte(stop - 1) == 13 and 2 or 1))
  end
  local fields = { cookies = cookies_of(cookie_lines) }
  function fields.chunks() return next_chunk end
  function fields.lines() return next_line end
  function fields.close()
    is_open = false
    native.close(id)
  end
  function fields.json(options, after_self)
    if options == data then options = after_self end
    return decode(data.text, options)
  end
  local function index(_, key)
    if (key == "text" or key == "body") and not fields.body then
      local chunks = {}
      for chunk in next_chunk do chunks[#chunks + 1] = chunk end
      fields.body = table.concat(chunks)
    end
    if key == "text" and not fields.text then
      fields.text = not is_decoded and native.decode(fields.body, headers["content-type"]) or fields.body
    end
    return fields[key]
  end
  data.text = nil
  raw_setmetatable(headers, any_case)
  return raw_setmetatable(data, { __index = index })
end

local last_stream_id = 0

---@param name string
---@return http.Method
local function method(name)
  return function(url, options)
    local stream
    if type(options) == "table" and options.stream ~= nil then
      stream, options = options.stream, dict.omit(options, { "stream" })
      if type(stream) ~= "boolean" then error("`stream` must be true or false", 2) end
    end
    if not stream then return reply(native[name](url, nil, split_body(options))) end
    last_stream_id = last_stream_id + 1
    local id = last_stream_id
    return streamed_reply(id, native[name](url, id, split_body(options)))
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
