//! OAuth clients: those that register themselves, and those whose id is the URL of a metadata document.

use std::{fmt, time::Duration};

use serde::Deserialize;
use sqlx::Row;
use toolgate_ids::ClientId;
use url::Url;

use super::{
    AuthorizationServer,
    parameters::{Refusal, refusal},
    redirects::well_formed,
};
use crate::{actor::Person, failure::Result, limits::Limit, names::check_text};

pub(super) const MAX_METADATA_BYTES: usize = 16 << 10;
const MAX_REDIRECT_URIS: usize = 10;
const REGISTRATIONS: Limit = Limit { what: "registrations", count: 20, per: Duration::from_secs(60) };
const FETCHES: Limit = Limit { what: "look-ups of clients", count: 10, per: Duration::from_secs(60) };
const NAMELESS: &str = "Unnamed client";

/// Keeps the newest `$1` of the clients that nobody has consented to.
const MAKE_ROOM: &str = "
    DELETE FROM oauth_clients WHERE id IN (
        SELECT id FROM oauth_clients c
        WHERE NOT EXISTS (SELECT 1 FROM oauth_codes WHERE client_id = c.id)
          AND NOT EXISTS (SELECT 1 FROM oauth_grants WHERE client_id = c.id)
        ORDER BY stored_at DESC, id DESC LIMIT 1000 OFFSET $1)";

/// A request's `client_id`.
pub(crate) enum ClientIdentifier {
    Registered(ClientId),
    /// An https URL with a path, written exactly as it is fetched.
    Document(Url),
}

impl ClientIdentifier {
    fn parse(text: &str) -> Option<Self> {
        let url = well_formed(text).filter(|url| url.scheme() == "https" && url.path() != "/" && url.as_str() == text);
        url.map(Self::Document).or_else(|| text.parse().ok().map(Self::Registered))
    }

    /// The host that serves the client's document, if it has one.
    pub(super) fn publisher(&self) -> Option<&str> {
        match self {
            Self::Registered(_) => None,
            Self::Document(url) => url.host_str(),
        }
    }
}

impl fmt::Display for ClientIdentifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Registered(id) => id.fmt(f),
            Self::Document(url) => url.fmt(f),
        }
    }
}

pub(crate) struct Client {
    pub id: ClientIdentifier,
    pub name: String,
    pub redirect_uris: Vec<String>,
}

#[derive(Deserialize)]
struct Metadata {
    client_id: Option<String>,
    client_name: Option<String>,
    redirect_uris: Vec<String>,
    token_endpoint_auth_method: Option<String>,
    token_endpoint_auth_methods_supported: Option<Vec<String>>,
}

impl Metadata {
    fn read(json: &[u8]) -> Result<Self, String> {
        if json.len() > MAX_METADATA_BYTES {
            return Err("a client's metadata is at most 16 KiB".into());
        }
        let metadata: Self = serde_json::from_slice(json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json))
            .map_err(|_| "a client's metadata is a JSON object with a list of redirect_uris and a client_name")?;
        check_text("client_name", metadata.name().unwrap_or_default()).map_err(|status| status.message().to_owned())?;
        match metadata.redirect_uris.len() {
            1..=MAX_REDIRECT_URIS => Ok(metadata),
            _ => Err(format!("a client has from 1 to {MAX_REDIRECT_URIS} redirect_uris")),
        }
    }

    fn name(&self) -> Option<&str> {
        self.client_name.as_deref().map(str::trim).filter(|name| !name.is_empty())
    }

    /// The client that the document at `url` describes.
    fn published_at(mut self, url: &Url) -> Result<Client, String> {
        if self.client_id.as_deref() != Some(url.as_str()) {
            return Err("its client_id is not its own URL".into());
        }
        let mut others = self.token_endpoint_auth_methods_supported.iter().flatten();
        if self.token_endpoint_auth_method.as_ref().is_some_and(|method| method != "none")
            && !others.any(|other| other == "none")
        {
            return Err("toolgate takes public clients alone, whose token_endpoint_auth_method is none".into());
        }
        // A document serves every server, so an address that is no use here does not spoil the others.
        self.redirect_uris.retain(|uri| well_formed(uri).is_some());
        let name = self.name().ok_or("it has no client_name")?.into();
        Ok(Client { id: ClientIdentifier::Document(url.clone()), name, redirect_uris: self.redirect_uris })
    }
}

impl AuthorizationServer {
    pub(crate) async fn register_client(&self, client_address: &str, metadata_json: &str) -> Result<Client> {
        let metadata = Metadata::read(metadata_json.as_bytes());
        let mut metadata = metadata.map_err(|cause| refusal("invalid_client_metadata", cause))?;
        // RFC 7591 lets a server register less than was asked for. The answer lists what it kept.
        metadata.redirect_uris.retain(|uri| self.settings.redirects.allow(uri).is_some());
        if metadata.redirect_uris.is_empty() {
            let rule = "one of redirect_uris must be https, or http on a loopback address, with no fragment and at \
                        most 512 bytes; an operator can allow an app's own address with --allow-redirect";
            return Err(refusal("invalid_redirect_uri", rule).into());
        }
        self.state.limits.take_for_address(&REGISTRATIONS, client_address).await?;
        let name = metadata.name().unwrap_or(NAMELESS).into();
        let id = ClientIdentifier::Registered(ClientId::new(self.state.clock.now()));
        let client = Client { id, name, redirect_uris: metadata.redirect_uris };
        self.store_client(&client, None).await?;
        Ok(client)
    }

    /// Fetching a client's document counts against the rate limit of `person`, who is signed in.
    pub(super) async fn find_client(&self, id: &str, person: &Person) -> Result<Client> {
        let client_id = ClientIdentifier::parse(id).ok_or_else(unknown_client)?;
        let select = sqlx::query("SELECT * FROM oauth_clients WHERE id = $1 AND (stale_at IS NULL OR stale_at > $2)");
        if let Some(row) =
            select.bind(id).bind(self.state.clock.now_ms()).fetch_optional(self.state.database.reader()).await?
        {
            let redirect_uris = row.try_get::<String, _>("redirect_uris")?.lines().map(Into::into).collect();
            return Ok(Client { id: client_id, name: row.try_get("name")?, redirect_uris });
        }

        let ClientIdentifier::Document(url) = client_id else { return Err(unknown_client().into()) };
        self.state.limits.take_for_person(&FETCHES, person).await?;
        let unusable =
            |cause| refusal("invalid_client", format!("the client's document at {url} is unusable: {cause}"));
        let document = self.settings.documents.fetch(&url).await.map_err(unusable)?;
        let client =
            Metadata::read(&document.body).and_then(|metadata| metadata.published_at(&url)).map_err(unusable)?;
        let stale_at = self.state.clock.now_ms() + fresh_seconds(&document.cache_control) * 1000;
        self.store_client(&client, Some(stale_at)).await?;
        Ok(client)
    }

    async fn store_client(&self, client: &Client, stale_at: Option<i64>) -> Result<()> {
        let mut transaction = self.state.database.begin().await?;
        let room = i64::from(self.settings.unused_clients.saturating_sub(1));
        sqlx::query(MAKE_ROOM).bind(room).execute(&mut *transaction).await?;
        sqlx::query(
            "INSERT INTO oauth_clients (id, name, redirect_uris, stored_at, stale_at) VALUES ($1, $2, $3, $4, $5)
             ON CONFLICT (id) DO UPDATE SET name = $2, redirect_uris = $3, stored_at = $4, stale_at = $5",
        )
        .bind(client.id.to_string())
        .bind(&client.name)
        .bind(client.redirect_uris.join("\n"))
        .bind(self.state.clock.now_ms())
        .bind(stale_at)
        .execute(&mut *transaction)
        .await?;
        Ok(transaction.commit().await?)
    }
}

fn unknown_client() -> Refusal {
    refusal("invalid_client", "this client is not registered here; remove this server from the client and add it again")
}

/// How long a document is cached: at least a minute, so that one consent needs one fetch, and at most a day.
fn fresh_seconds(cache_control: &str) -> i64 {
    let directives = cache_control.to_ascii_lowercase();
    let lifetimes = directives.split(',').filter_map(|directive| match directive.trim() {
        "no-store" | "no-cache" => Some(0),
        directive => directive.strip_prefix("max-age=")?.parse().ok(),
    });
    lifetimes.min().unwrap_or(60 * 60).clamp(60, 24 * 60 * 60)
}
