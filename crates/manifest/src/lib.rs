//! The manifest: its model, its checks and its request templates.

mod arguments;
mod assistant;
mod effect;
mod error;
mod model;
mod problems;
mod read;
mod schema;
mod template;
mod view;

pub use arguments::{Arguments, MAX_ARGUMENT_BYTES};
pub use assistant::*;
pub use effect::{Effect, Risk, Scope, Surface};
pub use error::{ArgumentError, CompileError, nearest};
pub use model::*;
pub use problems::Problems;
pub use read::{BUILT_IN_TOOLS, MAX_MANIFEST_BYTES};
pub use schema::InputSchema;
pub use template::RequestTemplate;
pub use view::{InView, View};
