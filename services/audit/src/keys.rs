//! The short, fixed-width keys by which the store finds streams and actions.

use toolgate_domain::ActionStatus;
use toolgate_ids::{ActionId, sha256};
use toolgate_proto::{self as pb, Named, Stream};

/// Stands for a name in an index, whatever its length or characters. The name itself is in the event's body.
pub fn name_key(name: &str) -> i64 {
    i64::from_be_bytes(sha256(name.as_bytes()).first_chunk().copied().unwrap_or_default())
}

pub fn stream_key(workspace: &str, stream: Stream) -> i64 {
    name_key(&[workspace, stream.name()].join("/"))
}

pub fn hold_group(workspace: &str, hold_key: &str) -> i64 {
    name_key(&[workspace, hold_key].join("\n"))
}

/// The store holds a status as its wire number.
pub fn status_number(status: ActionStatus) -> i64 {
    pb::ActionStatus::encode(status).into()
}

/// The values under which searches find an action, one for each index.
#[derive(Clone, Copy)]
pub struct FilterKeys {
    pub by_user: i64,
    pub by_tool: i64,
    pub by_both: i64,
    pub by_session: Option<i64>,
}

impl FilterKeys {
    pub fn new(user: &str, tool: &str, session: &str, status: i64) -> Self {
        let (user, tool) = (name_key(user), name_key(tool));
        let by_session = (!session.is_empty()).then(|| name_key(session) ^ status);
        Self {
            by_session,
            by_user: user ^ status,
            by_tool: tool ^ status,
            by_both: user.rotate_left(17) ^ tool ^ status,
        }
    }
}

/// A workspace and a UUID. As bytes, a workspace's actions lie together, oldest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ActionKey {
    workspace: i64,
    uuid: u128,
}

impl ActionKey {
    pub fn new(workspace: &str, id: ActionId) -> Self {
        Self { workspace: name_key(workspace), uuid: id.as_u128() }
    }

    /// A key greater than that of every action in the workspace.
    pub fn end_of(workspace: &str) -> Self {
        Self { workspace: name_key(workspace), uuid: u128::MAX }
    }

    /// The least key of an action that began in or after this millisecond.
    pub fn first_at(workspace: &str, unix_ms: u64) -> Self {
        Self { workspace: name_key(workspace), uuid: u128::from(unix_ms.min((1 << 48) - 1)) << 80 }
    }

    /// When the action began.
    pub fn unix_ms(self) -> i64 {
        (self.uuid >> 80) as i64
    }

    /// The action's id.
    pub fn id(self) -> String {
        format!("act_{:032x}", self.uuid)
    }

    pub fn to_bytes(self) -> Vec<u8> {
        [&self.workspace.to_be_bytes()[..], &self.uuid.to_be_bytes()].concat()
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let (workspace, uuid) = bytes.split_first_chunk()?;
        Some(Self { workspace: i64::from_be_bytes(*workspace), uuid: u128::from_be_bytes(uuid.try_into().ok()?) })
    }
}
