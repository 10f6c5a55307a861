-- Takes a slot in each of some windows, or in none. A window is a list of the times at which events were admitted,
-- oldest first, in microseconds. Answers how long to wait, which is 0 if the event is admitted, and for which window.
-- ARGV has a limit and a period for each window. KEYS has their lists, and then, for an event with an id, a key for
-- each that lasts as long as its slot.
local count = #ARGV / 2
local clock = redis.call('TIME')
local now = clock[1] * 1000000 + clock[2]

-- Lua would write a number this large with an exponent.
local function digits(number)
  return string.format('%.0f', number)
end

local function expire_after(key, time, period)
  redis.call('PEXPIREAT', key, digits(math.ceil((time + period) / 1000)))
end

local function wait_for(key, limit, period)
  local length = redis.call('LLEN', key)

  local function time_at(index)
    return tonumber(redis.call('LINDEX', key, index))
  end

  local function has_expired(index)
    return index < length and time_at(index) + period <= now
  end

  -- Events that a fast clock has dated in the future count from now.
  local newest = length - 1
  while newest >= 0 and time_at(newest) > now do
    redis.call('LSET', key, newest, digits(now))
    newest = newest - 1
  end

  -- Doubling and then halving the step counts the expired events in a few probes, however many there are.
  local expired, step = 0, 1
  while has_expired(expired + step - 1) do
    expired, step = expired + step, step * 2
  end
  while step > 1 do
    step = step / 2
    if has_expired(expired + step - 1) then
      expired = expired + step
    end
  end
  if expired > 0 then
    redis.call('LTRIM', key, expired, -1)
    length = length - expired
  end

  if length < limit then
    return 0
  end
  expire_after(key, time_at(-1), period)
  -- Under a lowered limit, more than the oldest event must leave.
  return time_at(length - limit) + period - now
end

local wait, fullest, uncounted = 0, 0, {}
for window = 1, count do
  local id_key = KEYS[count + window]
  if not (id_key and redis.call('EXISTS', id_key) == 1) then
    local its_wait = wait_for(KEYS[window], tonumber(ARGV[2 * window - 1]), tonumber(ARGV[2 * window]))
    if its_wait > wait then
      wait, fullest = its_wait, window - 1
    end
    table.insert(uncounted, window)
  end
end

if wait == 0 then
  for _, window in ipairs(uncounted) do
    local id_key, period = KEYS[count + window], tonumber(ARGV[2 * window])
    redis.call('RPUSH', KEYS[window], digits(now))
    expire_after(KEYS[window], now, period)
    if id_key then
      redis.call('SET', id_key, digits(now), 'PX', digits(period / 1000))
    end
  end
end
return { wait, fullest }
