//! Turns an OpenAPI document or an MCP server's tools into a manifest that passes `check`, adds them to another
//! manifest, and brings either up to date.
//!
//! Documents are read as plain JSON values, because real ones rarely fit the specification's types. Nothing is fetched.

mod access;
mod add;
mod apps;
mod digest;
mod document;
mod draft;
mod effect;
mod fixed_headers;
mod import;
mod judgement;
mod lenient_value;
mod listing;
mod lower;
mod marks;
mod mcp;
mod names;
mod operation;
mod parts;
mod prose;
mod references;
mod rewrite;
mod route;
mod schema;
mod secrets;
mod security;
mod selection;
mod sensitive;
mod split;
mod summary;
mod target;
mod tool;
mod unseen;
mod update;
mod who_am_i;
mod wildcard;
mod yaml;

pub use access::Access;
pub use fixed_headers::FixedHeaders;
pub use mcp::Server;
pub use selection::{Filter, Selection};
pub use sensitive::Sensitive;
pub use split::Folder;
pub use summary::Summary;
use url::Url;

use crate::document::Document;

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ImportError(String);

pub struct Imported {
    /// Block YAML.
    pub manifest: String,
    pub summary: Summary,
}

/// What the document cannot say. The names default to one made from its title.
pub struct Target {
    pub url: Url,
    pub workspace: Option<String>,
    pub upstream: Option<String>,
}

/// Which of a manifest's apps to update. With neither, it is the one that the document plainly describes.
#[derive(Default)]
pub struct Which {
    pub upstream: Option<String>,
    pub url: Option<Url>,
}

/// What an app says of itself.
#[derive(Clone, Copy)]
pub enum Source<'a> {
    /// Without a `folder`, no other file is read.
    OpenApi {
        text: &'a str,
        folder: Option<&'a Folder>,
    },
    Mcp(&'a Server),
}

impl<'a, T: AsRef<str> + ?Sized> From<&'a T> for Source<'a> {
    fn from(text: &'a T) -> Self {
        Self::OpenApi { text: text.as_ref(), folder: None }
    }
}

impl Source<'_> {
    fn read(self) -> Result<Document, ImportError> {
        match self {
            Self::OpenApi { text, folder } => {
                let mut document = Document::parse(text)?;
                folder.map_or(Ok(()), |folder| split::join(&mut document, folder)).map(|()| document)
            }
            Self::Mcp(server) => Ok(mcp::document(server)),
        }
    }
}

type Outcome = Result<Imported, ImportError>;

pub fn import<'a>(source: impl Into<Source<'a>>, target: &Target, selection: &Selection) -> Outcome {
    on_a_deep_stack(source.into(), |document| import::run(document, target, selection))
}

/// Gives `manifest` with this app added. The manifest's own workspace is kept.
pub fn add<'a>(source: impl Into<Source<'a>>, manifest: &str, target: &Target, selection: &Selection) -> Outcome {
    on_a_deep_stack(source.into(), |document| add::run(document, manifest, target, selection))
}

/// With an empty `selection`, that of the earlier import holds. The manifest's upstreams keep what they have.
pub fn update<'a>(source: impl Into<Source<'a>>, manifest: &str, which: &Which, selection: &Selection) -> Outcome {
    on_a_deep_stack(source.into(), |document| update::run(document, manifest, which, selection))
}

/// At the deepest nesting allowed, an unoptimised build of the YAML reader needs more than a thread's usual stack.
fn on_a_deep_stack(source: Source<'_>, work: impl FnOnce(&Document) -> Outcome + Send) -> Outcome {
    std::thread::scope(|scope| {
        let worker = std::thread::Builder::new().stack_size(64 << 20).spawn_scoped(scope, || work(&source.read()?));
        let worker = worker.map_err(|error| ImportError(format!("cannot start a thread for the import: {error}")))?;
        worker.join().map_err(|_| ImportError("the import failed through a fault in toolgate".to_owned()))?
    })
}
