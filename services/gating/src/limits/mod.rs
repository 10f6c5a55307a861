//! Rate limits on calls, and on a token's other requests.

mod calls;
mod other_requests;

pub(crate) use calls::{CallLimiter, Spending};
pub(crate) use other_requests::RequestLimiter;
