//! A follower's position in both of a workspace's streams. It is the only state, so any replica can resume it.

use std::{fmt, str::FromStr};

use toolgate_ids::sha256;
use toolgate_proto::Stream;

const FORMAT: &str = "1";
pub const STREAMS: [Stream; 2] = [Stream::Changes, Stream::Others];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Position {
    pub next: i64,
    /// The [`fingerprint`] of the previous event, or 0 if that was not seen. It detects a log that was restored from a
    /// backup, which reuses sequence numbers for other events.
    pub after: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cursor {
    /// The [`fingerprint`] of the workspace's name.
    pub workspace: u64,
    /// In the order of [`STREAMS`].
    pub positions: [Position; 2],
}

pub fn fingerprint(bytes: &[u8]) -> u64 {
    u64::from_be_bytes(sha256(bytes).first_chunk().copied().unwrap_or_default()) | 1
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{FORMAT}.{:016x}", self.workspace)?;
        self.positions.iter().try_for_each(|position| write!(f, ".{}.{:016x}", position.next, position.after))
    }
}

impl FromStr for Cursor {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let hex = |digits: &str| u64::from_str_radix(digits, 16).ok().filter(|_| digits.len() == 16);
        let position =
            |next: &str, after| Some(Position { next: next.parse().ok().filter(|&n| n >= 0)?, after: hex(after)? });
        let read = || match *text.splitn(7, '.').collect::<Vec<_>>() {
            [FORMAT, workspace, a, b, c, d] => {
                Some(Self { workspace: hex(workspace)?, positions: [position(a, b)?, position(c, d)?] })
            }
            _ => None,
        };
        read().ok_or("must be one that this version of toolgate gave, whole")
    }
}
