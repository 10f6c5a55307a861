//! `import mcp`: asks a server for its tools. The credential for that reaches neither the manifest nor a message.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use clap::{ArgGroup, Args};
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use secrecy::{ExposeSecret, SecretString};
use toolgate_gating::list_mcp_tools;
use toolgate_import::{Access, Filter, Selection, Server, Source};
use toolgate_manifest::{Identity, Manifest, is_loopback, read_credential};
use url::Url;

use super::{Common, FILTERS};
use crate::{
    files::read_text,
    settings::{Settings, values},
};

const CREDENTIAL: &str = "If the server wants a credential for listing its tools";
/// A shorter one may be an ordinary word of a description.
const SHORTEST_TELLING_SECRET: usize = 8;

#[derive(Args)]
#[command(group = ArgGroup::new("credential"))]
pub struct Mcp {
    /// The server's endpoint, such as https://example.com/mcp
    // Parsed later, because clap's error would print it, and some servers' addresses hold a key.
    url: String,
    #[command(flatten)]
    common: Common,

    /// Take it from this environment variable
    #[arg(long, value_name = "NAME", group = "credential", help_heading = CREDENTIAL)]
    credential_env: Option<String>,
    /// Take it from this file
    #[arg(long, value_name = "FILE", group = "credential", help_heading = CREDENTIAL)]
    credential_file: Option<PathBuf>,
    /// Send it in this header [default: Authorization, or with --update the upstream's]
    #[arg(long, value_name = "NAME", requires = "credential", help_heading = CREDENTIAL)]
    credential_header: Option<String>,
    /// Send this word before it [default: Bearer in Authorization, and none in another header]
    #[arg(long, value_name = "WORD", requires = "credential", help_heading = CREDENTIAL)]
    credential_scheme: Option<String>,
    /// Send it over http:// off loopback, because a private network covers it
    #[arg(long, help_heading = CREDENTIAL)]
    allow_http: bool,

    /// Import this tool, by the server's name for it; * stands for any text
    #[arg(long, value_delimiter = ',', help_heading = FILTERS)]
    tool: Vec<String>,
    /// Leave out this tool
    #[arg(long, value_name = "TOOL", value_delimiter = ',', help_heading = FILTERS)]
    exclude_tool: Vec<String>,
}

impl Mcp {
    pub async fn run(self, settings: &Settings) -> Result<()> {
        let url = values::web_url(&self.url).map_err(|_| {
            anyhow!(
                "give the server's URL, such as https://example.com/mcp, with no user name, query or fragment; a key \
                 goes in --credential-env"
            )
        })?;
        let earlier = self.common.earlier()?;
        let server = self.list(&url, earlier.as_ref().map(|file| &file.manifest)).await;
        let server = server.with_context(|| format!("cannot list the tools of {url}"))?;
        ensure!(
            !server.tools.is_empty(),
            "{url} lists no tools; check the server's own log, and whether it wants --credential-env"
        );
        let [include, exclude] = [self.tool, self.exclude_tool].map(|all| all.into_iter().map(Filter::Tool).collect());
        let selection = Selection { include, exclude, ..Selection::default() };
        let imported =
            self.common.import(Source::Mcp(&server), Some(url.clone()), earlier.as_ref(), selection, settings);
        super::print(&imported.with_context(|| format!("cannot import {url}"))?)
    }

    async fn list(&self, url: &Url, manifest: Option<&Manifest>) -> Result<Server> {
        let Some(pasted) = self.secret()? else {
            let listing = list_mcp_tools(url, HeaderMap::new()).await.map_err(|error| match format!("{error:#}") {
                cause if cause.contains("credential") => anyhow!("{cause}; give --credential-env or --credential-file"),
                _ => error,
            })?;
            return Ok(Server { name: listing.server_name, tools: listing.tools, access: Access::Open });
        };
        ensure!(
            url.scheme() == "https" || is_loopback(url) || self.allow_http,
            "the credential would travel in plain text; use https://, or --allow-http on a private network"
        );
        let (header, scheme) = self.place(url, manifest)?;
        let secret = read_credential(pasted.expose_secret(), &header, scheme.as_deref())?;
        let is_basic = scheme.as_ref().is_some_and(|scheme| scheme.eq_ignore_ascii_case("basic"));
        let sent = if is_basic { BASE64_STANDARD.encode(secret) } else { secret.to_owned() };
        let text = scheme.as_ref().map_or_else(|| sent.clone(), |scheme| format!("{scheme} {sent}"));
        let mut value = HeaderValue::from_str(&text).context("a header cannot carry the credential")?;
        value.set_sensitive(true);
        let spellings = [&*sent, secret];
        let headers = HeaderMap::from_iter([(HeaderName::try_from(&header)?, value)]);
        // A server may quote the request in its error, or in what it lists.
        let listing = list_mcp_tools(url, headers).await.map_err(|error| {
            anyhow!(spellings.iter().fold(format!("{error:#}"), |cause, it| cause.replace(it, "[the credential]")))
        })?;
        let listed = serde_json::to_string(&(&listing.server_name, &listing.tools))?;
        let is_listed = |it: &&str| listed.contains(serde_json::Value::from(*it).to_string().trim_matches('"'));
        ensure!(
            !spellings.iter().filter(|it| it.len() >= SHORTEST_TELLING_SECRET).any(is_listed),
            "the server repeats the credential in its list, and a manifest holds no secrets; correct the server"
        );
        Ok(Server { name: listing.server_name, tools: listing.tools, access: Access::Credential { header, scheme } })
    }

    /// No error repeats the option's value, which by mistake may be the credential itself.
    fn secret(&self) -> Result<Option<SecretString>> {
        let text = match (&self.credential_env, &self.credential_file) {
            (Some(name), _) => std::env::var(name)
                .ok()
                .context("the variable that --credential-env names is not set; give its name, and not its value")?,
            (_, Some(file)) => read_text(file).ok().context("the file that --credential-file names cannot be read")?,
            (None, None) => return Ok(None),
        };
        Ok(Some(text.into()))
    }

    /// The header and the scheme.
    fn place(&self, url: &Url, manifest: Option<&Manifest>) -> Result<(String, Option<String>)> {
        let (header, scheme) = (self.credential_header.clone(), self.credential_scheme.clone());
        ensure!(
            header.iter().chain(&scheme).all(|word| HeaderName::try_from(word).is_ok()),
            "--credential-header and --credential-scheme each take one word, such as X-Api-Key or Bearer"
        );
        let known = manifest.into_iter().flat_map(|it| &it.upstreams).find(|(name, upstream)| {
            self.common.update.is_some() && self.common.upstream.as_ref().map_or(upstream.url == *url, |it| it == *name)
        });
        if let (None, None, Some(Identity::Credential { header, scheme })) =
            (&header, &scheme, known.map(|(_, upstream)| &upstream.identity))
        {
            return Ok((header.clone(), scheme.clone()));
        }
        let header = header.unwrap_or("Authorization".into());
        let usual = header.eq_ignore_ascii_case("authorization").then(|| "Bearer".to_owned());
        Ok((header, scheme.or(usual)))
    }
}
