//! Windows in Redis, shared by every replica: one atomic script, on Redis's clock.

use toolgate_rpc::Readiness;
use toolgate_store::{Redis, Script};

use crate::windows::{Event, StoreError, Verdict, Window, Windows};

/// With the format's version, so a value of another format is never read or overwritten.
const KEY_PREFIX: &str = "toolgate:window:v1:";
const ID_PREFIX: &str = "toolgate:event:v1:";
const MARK_PREFIX: &str = "toolgate:mark:v1:";

/// It always writes, so that a replica's old value is never given. A mark that nobody asks for goes after 90 days.
const RAISE_MARK: &str = "local stored = redis.call('GET', KEYS[1]) or '0'
    local highest = tonumber(stored) > tonumber(ARGV[1]) and stored or ARGV[1]
    redis.call('SET', KEYS[1], highest, 'EX', 7776000)
    return highest";

/// Takes the same keys as take.lua. An id's key holds the time of its slot.
const REFUND: &str = "for window = 1, #KEYS / 2 do
      local id_key = KEYS[#KEYS / 2 + window]
      local time = redis.call('GET', id_key)
      if time then
        redis.call('LREM', KEYS[window], -1, time)
        redis.call('DEL', id_key)
      end
    end";

pub(crate) struct RedisWindows {
    redis: Redis,
    take: Script,
    refund: Script,
    raise_mark: Script,
}

impl RedisWindows {
    pub(crate) fn new(redis: Redis) -> Self {
        Self {
            redis,
            take: Script::new(include_str!("take.lua")),
            refund: Script::new(REFUND),
            raise_mark: Script::new(RAISE_MARK),
        }
    }
}

/// Braces put all keys in the hash slot of the event's own window, so its key must not close one.
fn keys_of(event: &Event) -> Vec<String> {
    let own = format!("{KEY_PREFIX}{}", event.key.replace('}', "%7D"));
    let list = |Window { name, .. }: &Window| match name.as_str() {
        "" => own.clone(),
        name => format!("{KEY_PREFIX}{{{own}}}:{name}"),
    };
    let of_id = |Window { name, .. }: &Window| match (name.as_str(), event.id.as_ref()?) {
        ("", id) => Some(format!("{ID_PREFIX}{{{own}}}:{id}")),
        (name, id) => Some(format!("{ID_PREFIX}{{{own}}}/{name}:{id}")),
    };
    event.windows.iter().map(list).chain(event.windows.iter().filter_map(of_id)).collect()
}

#[async_trait::async_trait]
impl Windows for RedisWindows {
    /// At worst a repeat of the script counts one event twice, which never admits too many.
    async fn take(&self, event: &Event) -> Result<Verdict, StoreError> {
        let limits: Vec<_> = event.windows.iter().map(|window| (window.limit, window.period_us)).collect();
        Ok(match self.redis.evaluate(&self.take, &keys_of(event), limits).await? {
            (0, _) => Verdict::Admitted,
            (wait_us, window) => Verdict::Refused { wait_us, window },
        })
    }

    async fn refund(&self, event: &Event) -> Result<(), StoreError> {
        if event.id.is_some() {
            self.redis.evaluate::<()>(&self.refund, &keys_of(event), 0).await?;
        }
        Ok(())
    }

    async fn raise_mark(&self, key: &str, value: u64) -> Result<u64, StoreError> {
        Ok(self.redis.evaluate(&self.raise_mark, &[format!("{MARK_PREFIX}{key}")], value).await?)
    }

    async fn readiness(&self) -> Readiness {
        self.redis.check().await.map_err(|trouble| format!("the rate limiter's Redis {trouble}"))
    }
}
