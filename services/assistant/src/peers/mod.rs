//! The clients of gating and ratelimit. They take and give the assistant's own types.

mod gate;
mod limiter;
mod timeout;

pub(crate) use self::{
    gate::Gate,
    limiter::{MessageLimiter, RateLimited},
};
