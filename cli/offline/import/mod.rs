//! `import`: prints a manifest, and on standard error what was left out of it and what to review.

mod mcp;
mod openapi;

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Subcommand};
use toolgate_import::{Imported, Selection, Sensitive, Source, Target, Which};
use url::Url;

use crate::{files::manifest::ManifestFile, output, settings::Settings};

#[derive(Subcommand)]
pub enum Command {
    /// Print a manifest made from a Swagger 2.0 or OpenAPI 3 document, in JSON or YAML
    Openapi(openapi::Openapi),
    /// Print a manifest made from the tools that an MCP server lists, over Streamable HTTP
    Mcp(mcp::Mcp),
}

impl Command {
    pub async fn run(self, settings: &Settings) -> Result<()> {
        match self {
            Self::Openapi(args) => args.run(settings),
            Self::Mcp(args) => args.run(settings).await,
        }
    }
}

const FILTERS: &str = "Filters, each repeatable";

#[derive(Args)]
struct Common {
    /// The upstream's name [default: from the app's title, as is the workspace's]. With --update, the app to update
    #[arg(long, value_name = "NAME")]
    upstream: Option<String>,
    /// Print this manifest with the app brought up to date, and your edits kept. The file is not changed
    #[arg(long, value_name = "MANIFEST")]
    update: Option<PathBuf>,
    /// Print this manifest with the app added. The file is not changed
    #[arg(long, value_name = "MANIFEST", conflicts_with = "update")]
    add_to: Option<PathBuf>,
    /// Start the name of each tool with this and `_`. An update remembers it
    #[arg(long)]
    prefix: Option<String>,
    /// Also import tools of these kinds, for administrators only
    #[arg(long, value_name = "KIND", value_delimiter = ',', value_parser = sensitive())]
    include_sensitive: Vec<Sensitive>,
    /// Make reads of these tools, which then run at once. The summary offers likely ones
    #[arg(long, value_name = "TOOL", value_delimiter = ',')]
    as_read: Vec<String>,
}

fn sensitive() -> impl TypedValueParser<Value = Sensitive> {
    PossibleValuesParser::new(Sensitive::ALL.map(Sensitive::name))
        .try_map(|name| Sensitive::ALL.into_iter().find(|kind| kind.name() == name).ok_or("unknown kind"))
}

impl Common {
    /// The manifest to update or add to.
    fn earlier(&self) -> Result<Option<ManifestFile>> {
        let verb = if self.update.is_some() { "update" } else { "add to" };
        let cause = |path: &PathBuf| {
            let is_empty = path.metadata().is_ok_and(|file| file.is_file() && file.len() == 0);
            let hint = if is_empty { " (a `>` onto the same file empties it first, so print to another)" } else { "" };
            format!("cannot {verb} it{hint}")
        };
        let path = self.update.as_ref().or(self.add_to.as_ref());
        path.map(|path| ManifestFile::read(path).with_context(|| cause(path))).transpose()
    }

    fn import(
        self,
        source: Source<'_>,
        url: Option<Url>,
        earlier: Option<&ManifestFile>,
        filters: Selection,
        settings: &Settings,
    ) -> Result<Imported> {
        let Self { upstream, update, prefix, include_sensitive, as_read, .. } = self;
        let selection = Selection { sensitive: include_sensitive, prefix, reads: as_read, ..filters };
        if let (Some(_), Some(file)) = (update, earlier) {
            return Ok(toolgate_import::update(source, &file.source, &Which { upstream, url }, &selection)?);
        }
        let workspace = Some(settings.workspace()).filter(|name| !name.is_empty());
        let target = Target { url: url.context("give --url")?, workspace, upstream };
        Ok(match earlier {
            Some(file) => toolgate_import::add(source, &file.source, &target, &selection)?,
            None => toolgate_import::import(source, &target, &selection)?,
        })
    }
}

fn print(imported: &Imported) -> Result<()> {
    output::note(&imported.summary.to_string());
    output::raw(imported.manifest.trim_end_matches('\n'))
}
