//! What a decision needs from outside this crate.

use std::time::SystemTime;

use http::{HeaderMap, StatusCode, Uri};
use toolgate_ids::ActionId;
use toolgate_manifest::Arguments;
use toolgate_sql_guard::Dialect;

use crate::{
    catalog::{Database, Route, Tool, Upstream},
    permit::Lookup,
    pins::Pins,
    refusal::Refusal,
};

/// Answers the questions that `decide` asks about one call. A real call answers from the app and the stores, and
/// `explain` and `toolgate test` answer from what they are given. An `Err` refuses the call.
pub trait Facts: Send {
    /// The user's identity at an app. The permit carries it to the code that sends.
    type Credential: Send;
    /// A parked call that this one repeats.
    type Parked: Send;

    fn now(&self) -> SystemTime;

    /// Receives the arguments, without `confirm`, even if the call is then refused.
    fn note_arguments(&mut self, _arguments: &Arguments) {}

    /// Receives a change's method and path, for the log.
    fn note_target(&mut self, _target: String) {}

    /// Waits for other releases on the object that `lookup` reads, and keeps them waiting until this call has ended.
    /// `query` is whatever names the object besides its path.
    fn lock_target(&mut self, _lookup: &Lookup, _query: &str) -> impl Future<Output = Result<(), Refusal>> + Send {
        async { Ok(()) }
    }

    /// The app's reply to the read of a rule or a target. `None` leaves that unchecked, so a real call never gives it.
    fn read(&mut self, lookup: Lookup) -> impl Future<Output = Result<Option<Reply>, Refusal>> + Send;

    /// `None` if the database's address is not known here, so a real call never gives it.
    fn sql_dialect(&self, database: &Database) -> Result<Option<Dialect>, Refusal>;

    fn credential(&mut self, upstream: &Upstream) -> impl Future<Output = Result<Self::Credential, Refusal>> + Send;

    /// For a route on an MCP upstream: refuses unless the server's tool, as it lists it for this user, fits its pin.
    fn check_pin(&mut self, _route: &Route) -> impl Future<Output = Result<(), Refusal>> + Send {
        async { Ok(()) }
    }

    /// Whether untrusted text has reached the caller's model.
    fn is_exposed(&self) -> bool;

    /// Whether this same call by this same token has lately parked because of that.
    fn was_parked(&self, _tool: &Tool) -> bool {
        false
    }

    /// For such a call that `parked` does not find: whether it has expired or been lost, and not been reported.
    fn has_lapsed(&mut self, _tool: &Tool) -> impl Future<Output = Result<bool, Refusal>> + Send {
        async { Ok(false) }
    }

    /// The person's own messages, if the call is made in a chat.
    fn typed(&self) -> &[String];

    /// Those of these destinations' keys that an answer to this user has vouched for, or that they have remembered.
    fn known(&mut self, keys: Vec<String>) -> impl Future<Output = Result<Vec<String>, Refusal>> + Send;

    /// The stored preview of this same call by this same token.
    fn preview(&mut self, tool: &Tool) -> impl Future<Output = Result<Option<Previewed>, Refusal>> + Send;

    /// This same call by this same token, if it was parked and has something to report. The verdict is then `Repeat`.
    ///
    /// `object` is the address of the object that the call changes, if its path names one.
    fn parked(
        &mut self,
        tool: &Tool,
        object: Option<Uri>,
    ) -> impl Future<Output = Result<Option<Self::Parked>, Refusal>> + Send;

    /// Runs work that can take long on large values. A server moves it to another thread. `worker` names it in errors,
    /// and `bytes` is the length of the text that it works on.
    fn compute<T: Send + 'static>(
        &mut self,
        _worker: &'static str,
        _bytes: usize,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> impl Future<Output = Result<T, Refusal>> + Send {
        async { Ok(work()) }
    }
}

pub struct Previewed {
    pub action: ActionId,
    /// `None` leaves the target unchecked, so a real call never gives it.
    pub pins: Option<Pins>,
}

/// An app's HTTP response.
pub struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Result<Vec<u8>, BodyFault>,
}

/// Each message completes "the app's answer …".
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum BodyFault {
    #[error("is over the limit of 8 MiB")]
    TooLarge,
    #[error("was cut off")]
    CutOff,
    #[error("is damaged, or compressed in another way than gzip, deflate, br or zstd")]
    Undecodable,
    /// An MCP server has no status to say so with.
    #[error("reports an error")]
    ToolError { says_absent: bool },
}
