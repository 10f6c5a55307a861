//! The manifest: its model, its checks and its request templates.

mod effect;
mod model;

pub use effect::{Effect, Risk, Scope, Surface};
pub use model::*;
