//! The manifest: its model, its checks and its request templates.

mod approvals;
mod arguments;
mod assistant;
mod cases;
mod credential;
mod data;
mod described;
mod error;
mod file;
mod identity;
pub mod mcp;
mod model;
mod people;
mod problems;
mod read;
mod result;
mod rule;
mod schema;
mod stack;
mod style;
mod template;
mod trust;
mod view;

pub use approvals::*;
pub use arguments::{Arguments, MAX_ARGUMENT_BYTES, SKIP_ARGUMENT};
pub use assistant::*;
pub use cases::*;
pub use credential::{CredentialFault, bare_credential, read_credential};
pub use data::*;
pub use described::Described;
pub use error::{ArgumentError, CompileError, nearest};
pub use file::File;
pub use identity::*;
pub use model::*;
pub use people::*;
pub use problems::Problems;
pub use read::{BUILT_IN_TOOLS, MAX_MANIFEST_BYTES, MAX_TOOLS};
pub use result::{FieldFilter, ResultShape};
pub use rule::{Condition, Facts, Lookup, MAX_PARSED_ANSWER_BYTES, Rule, RuleUser, Undecided};
pub use schema::{
    InputSchema, ListedNames, Reserved, SAFE_KEYS, SAFE_KEYS_EXCEPT, SharedSchemas, plain_name, portable_name,
    property_names,
};
pub use style::{Style, Styles};
pub use template::{CredentialParameter, Payload, RequestTemplate, check_constant_header};
pub use toolgate_domain::{Effect, Risk, Scope, Surface};
pub use toolgate_secrets::Mask;
pub use trust::{SendsTo, Trust};
pub use view::{InView, View};
