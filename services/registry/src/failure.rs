//! Why a method failed, and how much of that its caller is told.

use std::io;

use tonic::Status;

pub(crate) type Result<T, E = Failure> = std::result::Result<T, E>;

pub(crate) enum Failure {
    /// The caller can put it right, and is told how.
    Refused(Status),
    /// The same, in SCIM's own terms.
    Scim(toolgate_scim::Error),
    Store(sqlx::Error),
    Internal(anyhow::Error),
}

impl Failure {
    pub(crate) fn internal(cause: impl Into<anyhow::Error>) -> Self {
        Self::Internal(cause.into())
    }
}

impl From<Status> for Failure {
    fn from(status: Status) -> Self {
        Self::Refused(status)
    }
}

impl From<toolgate_scim::Error> for Failure {
    fn from(error: toolgate_scim::Error) -> Self {
        Self::Scim(error)
    }
}

impl From<sqlx::Error> for Failure {
    fn from(error: sqlx::Error) -> Self {
        Self::Store(error)
    }
}

impl From<rusqlite::Error> for Failure {
    fn from(error: rusqlite::Error) -> Self {
        io::Error::other(error).into()
    }
}

/// An I/O error comes from the store, as the registry does no other I/O of its own.
impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Store(error.into())
    }
}

impl From<tokio::task::JoinError> for Failure {
    fn from(error: tokio::task::JoinError) -> Self {
        Self::internal(error)
    }
}

impl From<Failure> for Status {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Refused(status) => status,
            Failure::Scim(error) => Self::invalid_argument(error.detail),
            Failure::Store(error) => {
                tracing::error!(%error, "the registry's database failed");
                Self::unavailable("the registry's database cannot answer; the registry's log has the cause")
            }
            Failure::Internal(error) => {
                tracing::error!(%error, "the registry failed");
                Self::internal("the registry failed; its log has the cause")
            }
        }
    }
}
