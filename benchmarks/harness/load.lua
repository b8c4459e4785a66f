-- Sends the raw requests in a file in turn, and prints one line of JSON. For one wrk thread.
-- Arguments: the file, then the seconds and the answers that must both be reached before it stops.
local ffi = require("ffi")
ffi.cdef([[
  typedef struct { long seconds, nanoseconds; } moment;
  int clock_gettime(int clock, moment *now);
  int getpid(void);
  int kill(int process, int signal);
]])
local MONOTONIC, SIGINT = 1, 2
local moment = ffi.new("moment")

local function now()
  ffi.C.clock_gettime(MONOTONIC, moment)
  return tonumber(moment.seconds) + tonumber(moment.nanoseconds) / 1e9
end

local requests, at, least_seconds, left, started, only_thread = {}, 0
statuses, elapsed = {}, 0

function setup(thread)
  only_thread = thread
end

function init(arguments)
  local file = assert(io.open(arguments[1], "rb"))
  for size in file:lines() do
    requests[#requests + 1] = file:read(tonumber(size))
  end
  least_seconds, left, started = tonumber(arguments[2]), tonumber(arguments[3]), now()
end

function request()
  at = at % #requests + 1
  return requests[at]
end

function response(status)
  local key = tostring(status)
  statuses[key], elapsed, left = (statuses[key] or 0) + 1, now() - started, left - 1
  if left <= 0 and elapsed >= least_seconds then
    left = math.huge
    ffi.C.kill(ffi.C.getpid(), SIGINT) -- wrk's own way to finish early
  end
end

function done(summary, latency)
  local counts, errors = {}, summary.errors
  for status, count in pairs(only_thread:get("statuses")) do
    counts[#counts + 1] = string.format('"%s":%d', status, count)
  end
  print(string.format(
    '{"statuses":{%s},"seconds":%f,"p50_ms":%f,"p99_ms":%f,"dropped":%d}',
    table.concat(counts, ","), only_thread:get("elapsed"),
    latency:percentile(50) / 1000, latency:percentile(99) / 1000,
    errors.connect + errors.read + errors.write + errors.timeout
  ))
end
