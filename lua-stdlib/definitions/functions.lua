---@meta
-- Generated from `src/runtime/functions/` by `cargo test definitions`.

---Calls `slug` or `slug:section`, and gives its data.
---@param target string
---@param params table<string, any>?
---@return any
function call(target, params) end

---Calls `slug` or `slug:section`, and gives its data.
---@param target string
---@param params table<string, any>?
---@return any
function execute(target, params) end

---Reads `slug:path`, `:path` in this node, or a slug and a path given apart.
---@param address string
---@param path string?
---@return any
function peek(address, path) end

---Writes `slug:path`, or `:path` in this node. An increment gives its sum.
---@param address string
---@param value any
---@param options { op?: "set"|"replace"|"append"|"prepend"|"delete"|"increment", create?: boolean, if_value?: any }?
---@return number?
---@overload fun(slug: string, path: string, value: any, options: { op?: "set"|"replace"|"append"|"prepend"|"delete"|"increment", create?: boolean, if_value?: any }?): number?
function poke(address, value, options) end

context.registry = {}

---The slugs of all nodes, sorted.
---@return string[]
function context.registry.list() end

---Whether there is such a node.
---@param slug string
---@return boolean
function context.registry.exists(slug) end

---The nodes that have all these words, and fit the options.
---@param words (string|string[])?
---@param options table<string, any>?
---@return table[]
function context.registry.find(words, options) end

state = {}

---The key's value, if it has one.
---@param key string
---@return any
function state.get(key) end

---Keeps a value for every call in this process, for some seconds or for good.
---@param key string
---@param value any
---@param seconds number?
function state.set(key, value, seconds) end

---Adds `by`, or 1, atomically. A key that has an expiry keeps it.
---@param key string
---@param by number?
---@param seconds number?
---@return number
function state.incr(key, by, seconds) end

db = {}

---The key's value, if it has one.
---@param key string
---@return any
function db.get(key) end

---Keeps a value on disk, for some seconds or for good. A null removes the key.
---@param key string
---@param value any
---@param seconds number?
function db.set(key, value, seconds) end

---Adds `by`, or 1, atomically. A key that has an expiry keeps it.
---@param key string
---@param by number?
---@param seconds number?
---@return number
function db.incr(key, by, seconds) end

---The keys that start so, sorted.
---@param prefix string?
---@return string[]
function db.keys(prefix) end

---Adds a point to a series.
---@param name string
---@param number number
---@param options { time?: Time, keep?: string, zone?: string }?
function db.record(name, number, options) end

---Points of `time` and `value`, oldest first. Several names give a key for each.
---@param name string|string[]
---@param options SeriesOptions?
---@return table[]
function db.series(name, options) end

---Runs statements as one transaction, and gives the last one's rows, or `changed`.
---@param text string
---@param params table?
---@return table
function db.sql(text, params) end

---Applies the steps that it hasn't yet applied under this name.
---@param name string
---@param steps string[]
function db.migrate(name, steps) end

runs = {}

---Queues a call of a node, and gives the run's id once that is on disk.
---@param target string
---@param params table<string, any>?
---@param options { delay?: number|string }?
---@return string
function runs.start(target, params, options) end

---A run, or nil if none has this id any more.
---@param id string
---@return table?
function runs.get(id) end

---Counts a failure of the key, or without a problem a success.
---@param key string
---@param problem string?
---@param options { silent?: number|string }?
function runs.alert(key, problem, options) end

mqtt = {}

---Sends a string as it is and anything else as JSON, and waits for the broker.
---@param topic string
---@param payload any
---@param options { qos?: 0|1, retain?: boolean }?
function mqtt.publish(topic, payload, options) end

mail = {}

---Sends a mail, and returns once the server has taken it.
---@param options Mail
function mail.send(options) end

jwt = {}

---The claims of a token that is signed with the key and in date. Any other raises.
---@param token string?
---@param key string|table
---@param options { algorithm: JwtAlgorithm, audience?: string, issuer?: string }
---@return table<string, any>
function jwt.verify(token, key, options) end

---A token with these claims, signed with a secret or a private key.
---@param claims table<string, any>?
---@param key string
---@param options { algorithm: JwtAlgorithm }
---@return string
function jwt.sign(claims, key, options) end

reply = {}

---Sends the status and the headers of a route's or a webhook's reply.
---@param options { status?: integer, headers?: table<string, any> }?
function reply.start(options) end

---Sends a part of that reply at once: a string as it is, anything else as JSON.
---@param text any
function reply.write(text) end

env = {}

---A variable named by `--allow-env`, or the default if it isn't set.
---@param name string
---@param default any
---@return string?
function env.get(name, default) end

fs = {}

---The bytes of a file under a path named by `--allow-read`.
---@param path string
---@return string
function fs.read(path) end

---The sorted names in a folder under a path named by `--allow-read`.
---@param path string
---@return string[]
function fs.list(path) end

time = {}

---Waits, while other calls run.
---@param seconds number
function time.sleep(seconds) end

mock = {}

---Answers the requests that match `[METHOD] URL`, in which `*` is any text.
---@param pattern string
---@param options { status?: integer, headers?: table, body?: string, json?: any, error?: string }?
---@param body string?
function mock.http(pattern, options, body) end

---Makes `slug` or `slug:section` give this data without running.
---@param target string
---@param data any
function mock.call(target, data) end

---Stops the clock of `time`, `os` and `db` here. Only `time.sleep` moves it on.
---@param time Time
function mock.time(time) end

---The requests, messages, mails and calls of mocked nodes so far, oldest first.
---@return table[]
function mock.sent() end

---Sends `METHOD /path` to a route or a webhook, with no server.
---@param line string
---@param options http.Options?
---@param body string?
---@return http.Reply
function mock.request(line, options, body) end

---Runs the topic's subscribers, and gives their results by slug.
---@param topic string
---@param payload any
---@return table<string, any>
function mock.message(topic, payload) end
