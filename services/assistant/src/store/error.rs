//! Why the store did not serve a request, and what its caller is told.

use tonic::Status;
use toolgate_keys::KeyError;
use toolgate_store::SqlError;

use crate::transcript::UnreadableEntry;

#[derive(Debug)]
pub(crate) enum StoreError {
    /// The name is unused, or the chat has expired or is someone else's.
    NoSuchChat,
    /// Another run has the chat.
    Taken,
    /// An entry cannot be decoded. The decoder's message is dropped, because it can quote the entry.
    Unreadable,
    /// Gating has not given the key of chats yet.
    NoKey,
    /// The owner's share of memory is used up.
    NoRoom,
    Database(SqlError),
}

impl StoreError {
    pub(crate) fn log(&self) {
        match self {
            Self::Database(error) => tracing::warn!(%error, "the store of chats failed"),
            Self::Unreadable => tracing::error!("a stored chat cannot be read"),
            Self::NoSuchChat | Self::Taken | Self::NoKey | Self::NoRoom => {}
        }
    }
}

impl From<SqlError> for StoreError {
    fn from(error: SqlError) -> Self {
        Self::Database(error)
    }
}

impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> Self {
        Self::Database(error.into())
    }
}

impl From<prost::DecodeError> for StoreError {
    fn from(_: prost::DecodeError) -> Self {
        Self::Unreadable
    }
}

impl From<KeyError> for StoreError {
    fn from(_: KeyError) -> Self {
        Self::Unreadable
    }
}

impl From<UnreadableEntry> for StoreError {
    fn from(_: UnreadableEntry) -> Self {
        Self::Unreadable
    }
}

impl From<serde_json::Error> for StoreError {
    fn from(_: serde_json::Error) -> Self {
        Self::Unreadable
    }
}

impl From<StoreError> for Status {
    fn from(error: StoreError) -> Self {
        error.log();
        match error {
            StoreError::NoSuchChat => Self::not_found("you have no chat with this id"),
            StoreError::Taken => {
                Self::aborted("this chat is answering another message; send yours when it has finished")
            }
            StoreError::Unreadable => Self::failed_precondition("this chat cannot be read; begin a new one"),
            StoreError::NoRoom => Self::unavailable("too many long chats are open; try again once some have ended"),
            StoreError::Database(_) | StoreError::NoKey => {
                Self::unavailable("toolgate's store of chats cannot answer; try again shortly")
            }
        }
    }
}
