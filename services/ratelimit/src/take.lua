-- Takes a slot in one window: a list of the times at which events were admitted, oldest first, in microseconds.
-- Answers 0 if the event is admitted, and otherwise how long to wait.
-- An event with an id has a second key, which lasts as long as its slot.
local key, id_key, limit, period = KEYS[1], KEYS[2], tonumber(ARGV[1]), tonumber(ARGV[2])
if id_key and redis.call('EXISTS', id_key) == 1 then
  return 0
end
local clock = redis.call('TIME')
local now = clock[1] * 1000000 + clock[2]
local length = redis.call('LLEN', key)

local function time_at(index)
  return tonumber(redis.call('LINDEX', key, index))
end

local function has_expired(index)
  return index < length and time_at(index) + period <= now
end

-- Lua would write a number this large with an exponent.
local function digits(number)
  return string.format('%.0f', number)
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

local wait, newest = 0, time_at(-1) or now
if length >= limit then
  -- Under a lowered limit, more than the oldest event must leave.
  wait = time_at(length - limit) + period - now
else
  -- The times stay in order even if the clock is set back.
  newest = math.max(newest, now)
  redis.call('RPUSH', key, digits(newest))
  if id_key then
    redis.call('SET', id_key, '', 'PX', digits(period / 1000))
  end
end
redis.call('PEXPIREAT', key, digits(math.ceil((newest + period) / 1000)))
return wait
