//! Many tokens for the user `editor`.

use anyhow::ensure;
use futures::{StreamExt, TryStreamExt, stream};
use hyper::header::HeaderValue;
use toolgate_proto::{CreateTokenRequest, Scope, registry_service_client::RegistryServiceClient};
use toolgate_store::{Database, Location};

use crate::server::Server;

const IN_FLIGHT: usize = 32;

/// Gives each one's `Authorization` header.
pub async fn make(server: &Server, count: usize) -> anyhow::Result<Vec<HeaderValue>> {
    let (channel, operator) = server.as_the_operator().await?;
    let registry = RegistryServiceClient::new(channel);
    let token = CreateTokenRequest {
        workspace: "bench".into(),
        user: "editor".into(),
        scope: Scope::Content.into(),
        ..Default::default()
    };
    let made = (0..count).map(|_| {
        let (mut registry, request) = (registry.clone(), operator.request(token.clone()));
        async move { Ok(format!("Bearer {}", registry.create_token(request).await?.into_inner().secret).try_into()?) }
    });
    stream::iter(made).buffer_unordered(IN_FLIGHT).try_collect().await
}

/// Copies the stored tokens under random hashes until there are `count`. The registry commits each token that it makes
/// on its own, so making them all would take minutes.
pub async fn pad(server: &Server, count: usize) -> anyhow::Result<()> {
    let location = Location::Folder(server.folder().join(".toolgate"));
    let database = Database::open(&location, "registry", toolgate_registry::MIGRATIONS).await?;
    let stored = || sqlx::query_scalar::<_, i64>("SELECT COUNT(*) FROM tokens").fetch_one(database.reader());
    while let missing @ 1.. = i64::try_from(count)? - stored().await? {
        let copy = sqlx::query(
            "INSERT INTO tokens (sha256, id, workspace, user_name, kind, scope, surface, label, created_at, expires_at)
             SELECT randomblob(32), 'tok_' || lower(hex(randomblob(16))),
                    workspace, user_name, kind, scope, surface, label, created_at, expires_at
             FROM tokens LIMIT $1",
        );
        ensure!(copy.bind(missing).execute(database.writer()).await?.rows_affected() > 0, "there is no token to copy");
    }
    database.close().await;
    Ok(())
}
