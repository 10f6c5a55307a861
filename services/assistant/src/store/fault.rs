//! Why the store did not serve a request, and what its caller is told.

use tonic::Status;

#[derive(Debug)]
pub(crate) enum Fault {
    /// Unused, expired, or someone else's.
    NoSuchChat,
    /// Another run has the chat.
    Taken,
    /// The decoder's own words are dropped, because they can quote the entry.
    Unreadable,
    Database(sqlx::Error),
}

impl Fault {
    pub(crate) fn log(&self) {
        match self {
            Self::Database(error) => tracing::warn!(%error, "the store of chats failed"),
            Self::Unreadable => tracing::error!("a stored chat cannot be read"),
            Self::NoSuchChat | Self::Taken => {}
        }
    }
}

impl From<sqlx::Error> for Fault {
    fn from(error: sqlx::Error) -> Self {
        Self::Database(error)
    }
}

impl From<prost::DecodeError> for Fault {
    fn from(_: prost::DecodeError) -> Self {
        Self::Unreadable
    }
}

impl From<serde_json::Error> for Fault {
    fn from(_: serde_json::Error) -> Self {
        Self::Unreadable
    }
}

impl From<Fault> for Status {
    fn from(fault: Fault) -> Self {
        fault.log();
        match fault {
            Fault::NoSuchChat => Self::not_found("you have no chat with this id"),
            Fault::Taken => Self::aborted("this chat is answering another message; send yours when it has finished"),
            Fault::Unreadable => Self::failed_precondition("this chat cannot be read; begin a new one"),
            Fault::Database(_) => Self::unavailable("toolgate's store of chats cannot answer; try again shortly"),
        }
    }
}
