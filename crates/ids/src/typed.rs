//! One type for each kind of id, so that one kind cannot be passed for another.

use std::{
    fmt,
    str::FromStr,
    time::{SystemTime, UNIX_EPOCH},
};

use toolgate_clock::{unix_ms, whole_ms};
use uuid::{Builder, Uuid};

use crate::sha256;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("must be `{prefix}_` and 32 lower-case hex digits")]
pub struct BadId {
    prefix: &'static str,
}

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident = $prefix:literal;)+) => {$(
        $(#[$doc])*
        #[doc = concat!("\n\nWritten as `", $prefix, "_` and a UUID of version 7.")]
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(u128);

        impl $name {
            /// Ids sort by `now`, to a quarter of a microsecond.
            pub fn new(now: SystemTime) -> Self {
                Self(sortable(now))
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, concat!($prefix, "_{}"), Uuid::from_u128(self.0).simple())
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }

        impl FromStr for $name {
            type Err = BadId;

            fn from_str(text: &str) -> Result<Self, BadId> {
                parse($prefix, text).map(Self)
            }
        }
    )+};
}

ids! {
    /// A call, or an administrator's change, in the audit log.
    ActionId = "act";
    /// A token of any kind.
    TokenId = "tok";
    /// An app key or a SCIM key.
    KeyId = "key";
    /// A user, as SCIM knows them.
    UserId = "usr";
    /// A group that SCIM has made.
    GroupId = "grp";
    /// An OAuth client that registered itself.
    ClientId = "cli";
    /// One sign-in to the console.
    SignInId = "sin";
    /// A destination that a person has had remembered.
    DestinationId = "dst";
    /// A message in the registry's outbox.
    OutboxId = "out";
    /// A chat that toolgate names itself.
    ChatId = "chat";
    /// A message in a chat.
    MessageId = "msg";
}

impl ActionId {
    /// The id that every replica derives from the same `time` and token.
    pub fn shared(time: SystemTime, token: TokenId) -> Self {
        let tail = sha256(token.to_string().as_bytes()).first_chunk().copied().unwrap_or_default();
        Self(Builder::from_unix_timestamp_millis(unix_ms(time).unsigned_abs(), &tail).into_uuid().as_u128())
    }

    /// The UUID, by which audit sorts and stores actions.
    pub fn as_u128(self) -> u128 {
        self.0
    }
}

fn sortable(now: SystemTime) -> u128 {
    let since = now.duration_since(UNIX_EPOCH).unwrap_or_default();
    // RFC 9562, method 3: the twelve bits after the version hold the fraction of the millisecond.
    let fraction = u64::from(since.subsec_nanos() % 1_000_000) * 4096 / 1_000_000;
    let high = whole_ms(since) << 16 | 0x7000 | fraction;
    let low = rand::random::<u64>() >> 2 | 1 << 63;
    Uuid::from_u64_pair(high, low).as_u128()
}

/// Accepts only the form that `Display` writes, so that an id has one spelling.
fn parse(prefix: &'static str, text: &str) -> Result<u128, BadId> {
    let digits = text.strip_prefix(prefix).and_then(|rest| rest.strip_prefix('_'));
    let is_digit = |byte: u8| matches!(byte, b'0'..=b'9' | b'a'..=b'f');
    let digits = digits.filter(|digits| digits.len() == 32 && digits.bytes().all(is_digit));
    digits.and_then(|digits| u128::from_str_radix(digits, 16).ok()).ok_or(BadId { prefix })
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn ids_are_version_7_and_sort_by_time_within_a_millisecond() {
        let start = SystemTime::now();
        let ids: Vec<_> = (0..3000).map(|step| ActionId::new(start + Duration::from_micros(step))).collect();
        assert!(ids.is_sorted() && ids.iter().map(ActionId::to_string).is_sorted());
        assert_eq!(Uuid::from_u128(ids[0].as_u128()).get_version_num(), 7);
    }

    #[test]
    fn an_id_has_one_spelling_and_one_kind() {
        let id = ActionId::new(SystemTime::now());
        let text = id.to_string();
        assert_eq!(text.parse(), Ok(id));
        assert!(text.parse::<TokenId>().is_err());
        let signed = format!("act_+{}", "a".repeat(31));
        for other in ["", "act_", "act_1", &format!("act_{}", "A".repeat(32)), &format!("{text}0"), &signed] {
            let error = other.parse::<ActionId>().unwrap_err();
            assert_eq!(error.to_string(), "must be `act_` and 32 lower-case hex digits", "{other}");
        }
    }

    #[test]
    fn a_shared_id_depends_on_its_time_and_token_alone() {
        let time = SystemTime::now();
        let [one, other] = [(); 2].map(|()| TokenId::new(time));
        assert_eq!(ActionId::shared(time, one), ActionId::shared(time, one));
        assert_ne!(ActionId::shared(time, one), ActionId::shared(time, other));
        assert_ne!(ActionId::shared(time, one), ActionId::shared(time + Duration::from_secs(1), one));
    }
}
