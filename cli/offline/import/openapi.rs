//! `import openapi`: reads a document, and the local files that it refers to.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;
use toolgate_import::{Filter, FixedHeaders, Folder, Selection, Source};
use url::Url;

use super::{Common, FILTERS};
use crate::{
    files::read_text,
    settings::{Settings, values},
};

#[derive(Args)]
pub struct Openapi {
    file: PathBuf,
    /// The app's address. With no path, the document's base path is added
    #[arg(long, required_unless_present = "update", value_parser = values::web_url)]
    url: Option<Url>,
    #[command(flatten)]
    common: Common,
    /// Let the document refer to files anywhere under this folder [default: the document's own]
    #[arg(long, value_name = "FOLDER")]
    root: Option<PathBuf>,
    /// Send this header with every tool, such as X-Tenant-ID=acme; repeatable. It is written into the manifest, so it
    /// cannot be a secret
    // Parsed later, because clap's error would print a wrong value, which may be a secret.
    #[arg(long, value_name = "NAME=VALUE")]
    header: Vec<String>,

    /// Import the operations with this tag
    #[arg(long, help_heading = FILTERS)]
    tag: Vec<String>,
    /// Import the operations at or under this path; * stands for one segment
    #[arg(long, help_heading = FILTERS)]
    path: Vec<String>,
    /// Import this operation: its operationId, or "METHOD /path"
    #[arg(long, help_heading = FILTERS)]
    operation: Vec<String>,
    /// Leave out the operations with this tag
    #[arg(long, value_name = "TAG", help_heading = FILTERS)]
    exclude_tag: Vec<String>,
    /// Leave out the operations at or under this path
    #[arg(long, value_name = "PATH", help_heading = FILTERS)]
    exclude_path: Vec<String>,
    /// Leave out this operation
    #[arg(long, value_name = "OPERATION", help_heading = FILTERS)]
    exclude_operation: Vec<String>,
}

fn filters(tags: Vec<String>, paths: Vec<String>, operations: Vec<String>) -> Vec<Filter> {
    let tags_and_paths = tags.into_iter().map(Filter::Tag).chain(paths.into_iter().map(Filter::Path));
    tags_and_paths.chain(operations.into_iter().map(Filter::Operation)).collect()
}

impl Openapi {
    pub fn run(self, settings: &Settings) -> Result<()> {
        ensure!(
            !["http://", "https://"].iter().any(|scheme| self.file.to_string_lossy().starts_with(scheme)),
            "import reads a file and fetches nothing; download the document first, as with `curl -o api.json URL`"
        );
        let (text, folder) = (read_text(&self.file)?, Folder::of(&self.file, self.root.as_deref())?);
        let selection = Selection {
            include: filters(self.tag, self.path, self.operation),
            exclude: filters(self.exclude_tag, self.exclude_path, self.exclude_operation),
            headers: FixedHeaders::parse(&self.header)?,
            ..Selection::default()
        };
        let (source, earlier) = (Source::OpenApi { text: &text, folder: folder.as_ref() }, self.common.earlier()?);
        let imported = self.common.import(source, self.url, earlier.as_ref(), selection, settings);
        super::print(&imported.with_context(|| format!("cannot import {}", self.file.display()))?)
    }
}
