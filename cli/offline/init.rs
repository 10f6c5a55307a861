//! `toolgate init`: prints the ready manifest of a known app, pointed at one site. It makes no request.

use anyhow::{Context, Result, anyhow, ensure};
use clap::Subcommand;
use serde_json::json;
use toolgate_manifest::Manifest;
use url::{Host, Position, Url};

use crate::{
    output,
    settings::{Settings, values},
};

const WORDPRESS: &str = include_str!("../../examples/wordpress.yaml");
const WORDPRESS_CASES: &str = include_str!("../../examples/wordpress.test.yaml");

#[derive(Subcommand)]
pub enum App {
    /// Posts and pages, with each user's own application password; the workspace is `wordpress` unless named
    Wordpress {
        /// The site's address, such as https://example.com/blog
        #[arg(long, required_unless_present = "tests", value_parser = Site::parse)]
        url: Option<Site>,
        /// Allow http:// off loopback, because a private network covers it
        #[arg(long)]
        allow_http: bool,
        /// Print the manifest's cases for `toolgate test` instead
        #[arg(long)]
        tests: bool,
    },
}

impl App {
    pub fn run(self, settings: &Settings) -> Result<()> {
        let Self::Wordpress { url, allow_http, tests } = self;
        if tests {
            return output::raw(WORDPRESS_CASES.trim_end());
        }
        let site = url.context("give --url")?;
        ensure!(
            site.keeps_passwords_private || allow_http,
            "{} would carry each user's password in plain text; use https://, or --allow-http on a private network",
            site.api
        );
        let mut manifest = WORDPRESS
            .replacen("url: https://example.com/wp-json", &format!("url: {}", json!(site.api)), 1)
            .replace("url: \"/wp-admin/", &format!("url: \"{}/wp-admin/", site.folder));
        let workspace = settings.workspace();
        if !workspace.is_empty() {
            manifest = manifest.replacen("workspace: wordpress", &format!("workspace: {}", json!(workspace)), 1);
        }
        Manifest::parse(&manifest)
            .map_err(|problems| anyhow!("--url or --workspace cannot be used\n{}", problems.render("manifest")))?;
        output::raw(manifest.trim_end())
    }
}

#[derive(Clone)]
pub struct Site {
    /// The root of its REST API.
    api: String,
    /// The site's path: empty, or such as `/blog`.
    folder: String,
    keeps_passwords_private: bool,
}

impl Site {
    /// Takes the address of the home page, the API or wp-admin. With no scheme, it is https.
    fn parse(text: &str) -> Result<Self, &'static str> {
        const EXPECTED: &str = "expected the site's address, such as https://example.com/blog, with no user name";
        let text = text.trim();
        let mistyped_scheme = text.starts_with('/') || (text.contains(":/") && !text.contains("://"));
        let full = if text.contains("://") { text.to_owned() } else { format!("https://{text}") };
        let mut url = Url::parse(&full).ok().filter(|_| !mistyped_scheme).ok_or(EXPECTED)?;
        if url.query_pairs().any(|(name, _)| name == "rest_route") {
            return Err("toolgate needs /wp-json. In Settings, Permalinks, choose any structure but Plain, and give \
                        the site's address");
        }
        url.set_query(None);
        url.set_fragment(None);
        let url = values::web_url(url.as_str()).or(Err(EXPECTED))?;

        let segments = url.path().split('/').filter(|segment| !segment.is_empty());
        let root: String = segments
            .take_while(|segment| !matches!(*segment, "wp-json" | "wp-admin" | "wp-login.php"))
            .flat_map(|segment| ["/", segment])
            .collect();
        let is_loopback = match url.host() {
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            host => host == Some(Host::Domain("localhost")),
        };
        Ok(Self {
            api: format!("{}{root}/wp-json", &url[..Position::BeforePath]),
            // A server with no rewrite rules has its API under index.php, but not wp-admin.
            folder: root.trim_end_matches("/index.php").to_owned(),
            keeps_passwords_private: url.scheme() == "https" || is_loopback,
        })
    }
}
