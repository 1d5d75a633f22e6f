-- The directory, as Redis runs it: each call is atomic. docs/protocols/cluster.md lists the keys.
-- ARGV is the keys' prefix, the calling node's id, its life in ms, the request and its arguments.
-- Only Redis's clock is read, so the nodes' clocks need not agree.

local prefix, me, life, request = ARGV[1], ARGV[2], tonumber(ARGV[3]), ARGV[4]
local alive, cards, listings = prefix .. 'alive', prefix .. 'cards', prefix .. 'listings'
local owners, pulse, settling = prefix .. 'owners', prefix .. 'pulse', prefix .. 'settling'

local NOBODY, SETTLING, UNREGISTERED = 0, 1, 2
local REMOVED_AT_ONCE = 8
local table_life = math.floor(1.5 * life) -- So that the last node to die leaves nothing behind.
local held_life = 10 * life -- Long enough for another node to delete a dead one's keys.

local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

local function held_by(node)
  return prefix .. 'held:' .. node
end

local function age_of(node)
  local beat = node and redis.call('ZSCORE', alive, node)
  return beat and now - beat or math.huge
end

local function card_of(node)
  local age = age_of(node)
  local card = age < life and redis.call('HGET', cards, node)
  return card and { card, age }
end

local function take(key)
  redis.call('HSET', owners, key, me)
  redis.call('SADD', held_by(me), key)
end

local function give_up(node, key)
  if redis.call('HGET', owners, key) == node then
    redis.call('HDEL', owners, key)
  end
end

local function remove(node)
  for _, key in ipairs(redis.call('SMEMBERS', held_by(node))) do
    give_up(node, key)
  end
  redis.call('DEL', held_by(node))
  redis.call('ZREM', alive, node)
  redis.call('HDEL', cards, node)
  redis.call('HDEL', listings, node)
end

-- Every heartbeat renews the key `pulse`. If that is gone, Redis is new or was out of every node's
-- reach, so a key that looks free may belong to a node that has yet to register again.
local function is_settling()
  return redis.call('EXISTS', pulse) == 0 or redis.call('EXISTS', settling) == 1
end

local function beat(card, listing, settle, most, lost)
  if redis.call('EXISTS', pulse) == 0 then
    redis.call('SET', settling, 1, 'PX', settle)
  end
  redis.call('SET', pulse, 1, 'PX', math.floor(life / 2))
  redis.call('ZADD', alive, now, me)
  redis.call('HSET', cards, me, card)
  redis.call('HSET', listings, me, listing)
  if not is_settling() then
    local dead = redis.call('ZRANGEBYSCORE', alive, '-inf', now - life, 'LIMIT', 0, REMOVED_AT_ONCE)
    for _, node in ipairs(dead) do
      remove(node)
    end
  end
  for _, key in ipairs({ alive, cards, listings, owners }) do
    redis.call('PEXPIRE', key, table_life)
  end
  redis.call('PEXPIRE', held_by(me), held_life)

  local others, sample = {}, redis.call('ZRANDMEMBER', alive, most + 1, 'WITHSCORES')
  for index = 1, #sample, 2 do
    local node, age = sample[index], now - sample[index + 1]
    if node ~= me and age < life and #others < most then
      local rooms = redis.call('HGET', listings, node)
      others[#others + 1] = { redis.call('HGET', cards, node), age, rooms or '' }
    end
  end
  return { redis.call('ZCOUNT', alive, now - life + 1, '+inf'), others, lost }
end

if request == 'claim' or request == 'find' then
  local key, cautious = ARGV[5], ARGV[6] == '1'
  local owner = card_of(redis.call('HGET', owners, key))
  if owner then
    return owner
  elseif cautious and is_settling() then
    return SETTLING
  elseif request == 'find' then
    return NOBODY
  end
  local mine = card_of(me)
  if not mine then
    return SETTLING
  end
  take(key)
  redis.call('PEXPIRE', owners, table_life)
  redis.call('PEXPIRE', held_by(me), held_life)
  return mine
elseif request == 'node' then
  return card_of(ARGV[5]) or (is_settling() and SETTLING or NOBODY)
elseif request == 'release' then
  give_up(me, ARGV[5])
  return redis.call('SREM', held_by(me), ARGV[5])
elseif request == 'leave' then
  remove(me)
  return NOBODY
end

-- A heartbeat. To register is to beat with every key that the node has, replacing what is here.
local lost = {}
if request == 'register' then
  remove(me)
  for index = 9, #ARGV do
    if age_of(redis.call('HGET', owners, ARGV[index])) < life then
      lost[#lost + 1] = ARGV[index]
    else
      take(ARGV[index])
    end
  end
elseif age_of(me) >= life then
  return UNREGISTERED
end
return beat(ARGV[5], ARGV[6], ARGV[7], tonumber(ARGV[8]), lost)
