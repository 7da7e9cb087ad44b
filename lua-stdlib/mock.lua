-- The functions are in `src/runtime/functions/mock.rs`. This file gives two of them the options and
-- the reply of `http`.
local mock, runtime = ...
local native_http, native_request = mock.http, mock.request

runtime.library("http")
local split_body, reply = runtime.http.split_body, runtime.http.reply

function mock.http(pattern, options)
  return native_http(pattern, split_body(options))
end

function mock.request(line, options)
  return reply(native_request(line, split_body(options)))
end

return mock
