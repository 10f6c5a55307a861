//! OAuth clients: those that register themselves, and those whose id is the URL of a metadata document.

use std::time::Duration;

use serde::Deserialize;
use sqlx::Row;
use toolgate_ids::ClientId;
use toolgate_proto::{Caller, RegisterClientRequest, RegisterClientResponse};
use url::Url;

use super::{
    parameters::{Refusal, refusal},
    redirects::well_formed,
};
use crate::{Records, failure::Result, limits::Limit, names::check_text};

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

pub(super) struct Client {
    pub id: String,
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

    /// The client that the document at `id` describes.
    fn published_at(mut self, id: &str) -> Result<Client, String> {
        if self.client_id.as_deref() != Some(id) {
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
        Ok(Client { id: id.into(), name, redirect_uris: self.redirect_uris })
    }
}

impl Records {
    pub(super) async fn register_client(&self, request: RegisterClientRequest) -> Result<RegisterClientResponse> {
        let metadata = Metadata::read(request.metadata_json.as_bytes());
        let metadata = metadata.map_err(|cause| refusal("invalid_client_metadata", cause))?;
        if let Some(place) = metadata.redirect_uris.iter().position(|uri| self.oauth.redirects.allow(uri).is_none()) {
            let rule = "must be https, or http on a loopback address, with no fragment and at most 512 bytes; \
                        an operator can allow an app's own address with --allow-redirect";
            return Err(refusal("invalid_redirect_uri", format!("redirect_uris[{place}] {rule}")).into());
        }
        self.limits.take_for_address(&REGISTRATIONS, &request.client_address).await?;
        let name = metadata.name().unwrap_or(NAMELESS).into();
        let client =
            Client { id: ClientId::new(self.clock.now()).to_string(), name, redirect_uris: metadata.redirect_uris };
        self.store_client(&client, None).await?;
        Ok(RegisterClientResponse {
            client_id: client.id,
            client_name: client.name,
            redirect_uris: client.redirect_uris,
        })
    }

    /// `person` is signed in, and answers for any fetch that this causes.
    pub(super) async fn find_client(&self, id: &str, person: &Caller) -> Result<Client> {
        let url = document_url(id);
        if url.is_none() && !id.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
            return Err(unknown_client().into());
        }
        let select = sqlx::query("SELECT * FROM oauth_clients WHERE id = $1 AND (stale_at IS NULL OR stale_at > $2)");
        if let Some(row) = select.bind(id).bind(self.clock.now_ms()).fetch_optional(self.database.reader()).await? {
            let redirect_uris = row.try_get::<String, _>("redirect_uris")?.lines().map(Into::into).collect();
            return Ok(Client { id: id.into(), name: row.try_get("name")?, redirect_uris });
        }

        let url = url.ok_or_else(unknown_client)?;
        self.limits.take_for_person(&FETCHES, person).await?;
        let unusable =
            |cause| refusal("invalid_client", format!("the client's document at {url} is unusable: {cause}"));
        let document = self.oauth.documents.fetch(&url).await.map_err(unusable)?;
        let client = Metadata::read(&document.body).and_then(|metadata| metadata.published_at(id)).map_err(unusable)?;
        let stale_at = self.clock.now_ms() + fresh_seconds(&document.cache_control) * 1000;
        self.store_client(&client, Some(stale_at)).await?;
        Ok(client)
    }

    async fn store_client(&self, client: &Client, stale_at: Option<i64>) -> Result<()> {
        let mut transaction = self.database.begin().await?;
        let room = i64::from(self.oauth.unused_clients.saturating_sub(1));
        sqlx::query(MAKE_ROOM).bind(room).execute(&mut *transaction).await?;
        sqlx::query(
            "INSERT INTO oauth_clients (id, name, redirect_uris, stored_at, stale_at) VALUES ($1, $2, $3, $4, $5)
             ON CONFLICT (id) DO UPDATE SET name = $2, redirect_uris = $3, stored_at = $4, stale_at = $5",
        )
        .bind(&client.id)
        .bind(&client.name)
        .bind(client.redirect_uris.join("\n"))
        .bind(self.clock.now_ms())
        .bind(stale_at)
        .execute(&mut *transaction)
        .await?;
        Ok(transaction.commit().await?)
    }
}

fn unknown_client() -> Refusal {
    refusal("invalid_client", "this client is not registered here; remove this server from the client and add it again")
}

/// An https URL with a path, written just as it is fetched.
pub(super) fn document_url(client_id: &str) -> Option<Url> {
    well_formed(client_id).filter(|url| url.scheme() == "https" && url.path() != "/" && url.as_str() == client_id)
}

/// At least a minute, so that looking over the consent page fetches once, and at most a day.
fn fresh_seconds(cache_control: &str) -> i64 {
    let directives = cache_control.to_ascii_lowercase();
    let lifetimes = directives.split(',').filter_map(|directive| match directive.trim() {
        "no-store" | "no-cache" => Some(0),
        directive => directive.strip_prefix("max-age=")?.parse().ok(),
    });
    lifetimes.min().unwrap_or(60 * 60).clamp(60, 24 * 60 * 60)
}
