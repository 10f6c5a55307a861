//! `import openapi`: prints a manifest, and on standard error what was left out of it and what to review.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Subcommand};
use toolgate_openapi::{Filter, FixedHeaders, Folder, Selection, Sensitive, Source, Target, Which};
use url::Url;

use crate::{
    files::{manifest::ManifestFile, read_text},
    output,
    settings::{Settings, values},
};

#[derive(Subcommand)]
pub enum Command {
    /// Print a manifest made from a Swagger 2.0 or OpenAPI 3 document, in JSON or YAML
    Openapi(Openapi),
}

const FILTERS: &str = "Filters, each repeatable";

#[derive(Args)]
pub struct Openapi {
    file: PathBuf,
    /// The app's address. With no path, the document's base path is added
    #[arg(long, required_unless_present = "update", value_parser = values::web_url)]
    url: Option<Url>,
    /// The upstream's name [default: from the document's title, as is the workspace's]. With --update, the app
    /// to update
    #[arg(long, value_name = "NAME")]
    upstream: Option<String>,
    /// Print this manifest brought up to date, with your edits kept. The file is not changed
    #[arg(long, value_name = "MANIFEST")]
    update: Option<PathBuf>,
    /// Print this manifest with the app added. The file is not changed
    #[arg(long, value_name = "MANIFEST", conflicts_with = "update")]
    add_to: Option<PathBuf>,
    /// Start the name of each tool with this, and `_`
    #[arg(long)]
    prefix: Option<String>,
    /// Let the document refer to files anywhere under this folder [default: the document's own]
    #[arg(long, value_name = "FOLDER")]
    root: Option<PathBuf>,
    /// Also import operations of these kinds, for administrators only
    #[arg(long, value_name = "KIND", value_delimiter = ',', value_parser = sensitive())]
    include_sensitive: Vec<Sensitive>,
    /// Make reads of these tools, which then run at once. The summary offers likely ones
    #[arg(long, value_name = "TOOL", value_delimiter = ',')]
    as_read: Vec<String>,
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

fn sensitive() -> impl TypedValueParser<Value = Sensitive> {
    PossibleValuesParser::new(Sensitive::ALL.map(Sensitive::name))
        .try_map(|name| Sensitive::ALL.into_iter().find(|kind| kind.name() == name).ok_or("unknown kind"))
}

fn filters(tags: Vec<String>, paths: Vec<String>, operations: Vec<String>) -> Vec<Filter> {
    let tags_and_paths = tags.into_iter().map(Filter::Tag).chain(paths.into_iter().map(Filter::Path));
    tags_and_paths.chain(operations.into_iter().map(Filter::Operation)).collect()
}

impl Command {
    pub fn run(self, settings: &Settings) -> Result<()> {
        let Self::Openapi(args) = self;
        ensure!(
            !["http://", "https://"].iter().any(|scheme| args.file.to_string_lossy().starts_with(scheme)),
            "import reads a file and fetches nothing; download the document first, as with `curl -o api.json URL`"
        );
        let (text, folder) = (read_text(&args.file)?, Folder::of(&args.file, args.root.as_deref())?);
        let document = Source::OpenApi { text: &text, folder: folder.as_ref() };
        let selection = Selection {
            include: filters(args.tag, args.path, args.operation),
            exclude: filters(args.exclude_tag, args.exclude_path, args.exclude_operation),
            sensitive: args.include_sensitive,
            headers: FixedHeaders::parse(&args.header)?,
            prefix: args.prefix,
            reads: args.as_read,
        };
        let imported = if let Some(path) = &args.update {
            let emptied = "cannot update it (a `>` onto the same file empties it first, so print to another)";
            let manifest = ManifestFile::read(path).context(emptied)?;
            toolgate_openapi::update(
                document,
                &manifest.source,
                &Which { upstream: args.upstream, url: args.url },
                &selection,
            )
        } else {
            let workspace = Some(settings.workspace()).filter(|name| !name.is_empty());
            let target = Target { url: args.url.context("give --url")?, workspace, upstream: args.upstream };
            match &args.add_to {
                Some(path) => toolgate_openapi::add(document, &ManifestFile::read(path)?.source, &target, &selection),
                None => toolgate_openapi::import(document, &target, &selection),
            }
        };
        let imported = imported.with_context(|| format!("cannot import {}", args.file.display()))?;
        output::note(&imported.summary.to_string());
        output::raw(imported.manifest.trim_end_matches('\n'))
    }
}
