-- One host's turn at one pool: it reports what it wants and holds, and is granted a share.
-- docs/fleet.md describes the keys, the arguments and the reply. Redis runs a script atomically.
--
-- A host's *target* is its max-min fair share. Its *booking* is the most that its kernel may be
-- enforcing. A share falls to its target at once, but rises only into what nobody has booked.
-- Both are whole parts of the pool, so that the running sums are exact.

local STATE, HOSTS, WANTS, DUE, RATES, OTHER_UNIT = unpack(KEYS)
local OWN_KEYS = {STATE, HOSTS, WANTS, DUE, RATES}

local WHOLE = 2 ^ 30
local LATE_MS, LEASE_MS, FORGET_MS, KEEP_KEYS_MS = 2000, 3000, 60000, 10000
local IDLE_SHARE = 1 / 32 -- of an equal share
local SLACK = 1 / 32      -- a smaller difference can wait for the next regular renewal
local MOST_STEPS = 32     -- in one call, of any loop; later calls do the rest
local RATE_DIGITS = 20

-- `met` hosts, those that want least, get all that they want, which is `met_sum` together.
local FIELDS = {'clock', 'wall', 'hosts', 'live', 'expected', 'booked', 'met', 'met_sum'}
local pool = {}
local unfinished = false

local function load_pool()
  local values = redis.call('HMGET', STATE, unpack(FIELDS))
  for i, field in ipairs(FIELDS) do
    pool[field] = tonumber(values[i]) or 0
  end
end

local function save_pool()
  local pairs_to_set = {}
  for i, field in ipairs(FIELDS) do
    pairs_to_set[2 * i - 1], pairs_to_set[2 * i] = field, pool[field]
  end
  redis.call('HSET', STATE, unpack(pairs_to_set))
  for _, key in ipairs(OWN_KEYS) do
    redis.call('PEXPIRE', key, KEEP_KEYS_MS)
  end
end

-- Redis may evict one key and keep the others.
local function is_whole()
  return redis.call('HLEN', HOSTS) == pool.hosts and redis.call('ZCARD', WANTS) == pool.live
    and redis.call('ZCARD', DUE) == pool.hosts and redis.call('ZCARD', RATES) == pool.hosts
end

-- The pool's clock is its age: Redis's time, without its backward steps.
local function advance_clock()
  local time = redis.call('TIME')
  local wall = time[1] * 1000 + math.floor(time[2] / 1000)
  if pool.wall > 0 then
    pool.clock = pool.clock + math.max(0, wall - pool.wall)
  end
  pool.wall = wall
end

-- Hosts that the fleet had before Redis lost this pool, and that have not come back.
local function count_missing()
  return pool.clock < FORGET_MS and math.max(0, pool.expected - pool.hosts) or 0
end

local function read_host(name)
  local record = redis.call('HGET', HOSTS, name)
  if not record then
    return nil
  end
  local rate, seen, booked = string.match(record, '^(%d+) (%d+) (%d+)$')
  return {name = name, rate = rate, seen = tonumber(seen), booked = tonumber(booked)}
end

local function write_host(host, booked)
  pool.booked = pool.booked - host.booked + booked
  redis.call('HSET', HOSTS, host.name, string.format('%s %d %d', host.rate, host.seen, booked))
end

local function add_want(name, want)
  redis.call('ZADD', WANTS, want, name)
  pool.live = pool.live + 1
  if redis.call('ZRANK', WANTS, name) < pool.met then
    pool.met, pool.met_sum = pool.met + 1, pool.met_sum + want
  end
end

local function remove_want(name)
  local rank = redis.call('ZRANK', WANTS, name)
  if not rank then
    return
  end
  if rank < pool.met then
    pool.met, pool.met_sum = pool.met - 1, pool.met_sum - redis.call('ZSCORE', WANTS, name)
  end
  redis.call('ZREM', WANTS, name)
  pool.live = pool.live - 1
end

local function forget(host)
  remove_want(host.name)
  redis.call('HDEL', HOSTS, host.name)
  redis.call('ZREM', DUE, host.name)
  redis.call('ZREM', RATES, host.rate .. host.name)
  pool.hosts, pool.booked = pool.hosts - 1, pool.booked - host.booked
end

-- A silent host may be cut off and still passing traffic, so an equal share is set aside for it,
-- and that before its lease ends. Until then, it also keeps what it had booked beyond that.
local function age_silent_hosts()
  local names = redis.call('ZRANGEBYSCORE', DUE, '-inf', pool.clock, 'LIMIT', 0, MOST_STEPS)
  for _, name in ipairs(names) do
    local host = read_host(name)
    local silence = pool.clock - host.seen
    remove_want(name)
    if silence >= FORGET_MS then
      forget(host)
    elseif silence >= LEASE_MS then
      write_host(host, 0)
      redis.call('ZADD', DUE, host.seen + FORGET_MS, name)
    else
      local equal_share = math.floor(WHOLE / (pool.hosts + count_missing()))
      write_host(host, math.max(0, host.booked - equal_share))
      redis.call('ZADD', DUE, host.seen + LEASE_MS, name)
    end
  end
  unfinished = #names == MOST_STEPS
end

local function want_at(rank)
  return tonumber(redis.call('ZRANGE', WANTS, rank, rank, 'WITHSCORES')[2])
end

-- Moves the boundary between the hosts whose wants are met and those that split the rest.
local function settle(capacity)
  for _ = 1, MOST_STEPS do
    local left, unmet = capacity - pool.met_sum, pool.live - pool.met
    local last = pool.met > 0 and want_at(pool.met - 1)
    if last and last * unmet > left then
      pool.met, pool.met_sum = pool.met - 1, pool.met_sum - last
    else
      local following = unmet > 0 and want_at(pool.met)
      if not following or following * unmet > left then
        return
      end
      pool.met, pool.met_sum = pool.met + 1, pool.met_sum + following
    end
  end
  unfinished = true
end

local function find_target(want, capacity)
  settle(capacity)
  local left, unmet = capacity - pool.met_sum, pool.live - pool.met
  if unmet > 0 or left < 0 then
    -- The level is never below an equal split, even while the boundary is still on its way.
    return math.min(want, math.max(left / math.max(unmet, 1), capacity / pool.live))
  end
  -- What nobody wants goes half by head, for hosts that wake, and half by size, for those that grow.
  return want + left * (1 / pool.live + want / pool.met_sum) / 2
end

-- Members of RATES are a zero-padded rate and then a name, as a score would round the rate.
local function rate_at(rank)
  local entry = redis.call('ZRANGE', RATES, rank, rank)[1]
  return string.sub(entry, 1, RATE_DIGITS), string.sub(entry, RATE_DIGITS + 1)
end

local function check_in(name, rate, known_hosts)
  local host = read_host(name)
  if not host then
    host = {name = name, booked = 0}
    pool.hosts = pool.hosts + 1
    pool.expected = math.max(pool.expected, known_hosts)
  elseif host.rate ~= rate then
    redis.call('ZREM', RATES, host.rate .. name)
  end
  if host.rate ~= rate then
    redis.call('ZADD', RATES, 0, rate .. name)
  end
  host.rate, host.seen = rate, pool.clock
  redis.call('ZADD', DUE, host.seen + LATE_MS, name)
  remove_want(name)
  return host
end

local function renew(name, rate, wanted_rate, held_rate, known_hosts)
  local host = check_in(name, rate, tonumber(known_hosts))
  age_silent_hosts()

  local lowest, lowest_name = rate_at(0)
  local highest, highest_name = rate_at(-1)
  local missing = count_missing()
  local hosts = pool.hosts + missing
  local held = math.min(WHOLE, math.ceil(WHOLE * (held_rate / lowest)))
  local want = math.min(WHOLE, math.ceil(WHOLE * (wanted_rate / lowest + IDLE_SHARE / hosts)))
  add_want(name, want)

  local capacity = math.floor(WHOLE * pool.live / hosts)
  local target = math.max(1, math.floor(find_target(want, capacity)))
  local free = capacity - (pool.booked - host.booked)
  if missing > 0 and pool.clock < LEASE_MS then
    free = 0 -- the missing may still hold leases of any size
  end
  local share = math.min(target, math.max(held, free, 1))
  write_host(host, math.max(share, held))

  local moving = math.abs(share - held) > held * SLACK
  local hurry = unfinished or moving or share < target * (1 - SLACK)
  return string.format('%d %d %s %s %d %d %s', share, hosts, lowest, highest, hurry and 1 or 0,
    redis.call('ZCARD', OTHER_UNIT), rate == lowest and highest_name or lowest_name)
end

local function leave(name)
  local host = read_host(name)
  if host then
    forget(host)
    pool.expected = math.max(0, pool.expected - 1)
  end
  return 'left'
end

load_pool()
if not is_whole() then
  redis.call('UNLINK', unpack(OWN_KEYS))
  load_pool()
end
advance_clock()
local reply = ARGV[1] == 'leave' and leave(ARGV[2]) or renew(unpack(ARGV, 2))
save_pool()
return reply
