//! What the log needs after it is put back from a backup.

use toolgate_store::Location;

use super::Store;

/// Brings every hold to its deadline: the log no longer knows which of them have been claimed since. Nothing may be
/// serving from `location`.
pub async fn expire_holds(location: &Location) -> anyhow::Result<()> {
    let store = Store::open(location).await?;
    let expiring = store.write(async |mut session| {
        session.statement("UPDATE holds SET deadline_ms = 0").execute(&mut session).await?;
        session.commit().await
    });
    expiring.await?;
    store.close().await;
    Ok(())
}
