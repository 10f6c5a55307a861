//! The faults in which PostgreSQL's address moves or its disk fills, and what an operator does after them.

use std::time::Duration;

use tokio::time::sleep;

use super::{checker::Step, client::Client, load::Held, site::Site};
use crate::harness::eventually;

pub async fn to_current_standby(Site { postgres, .. }: &mut Site, length: Duration) {
    let standby = postgres.primary.standby().await;
    postgres.primary.wait_for_standby_at_commits().await;
    sleep(length).await;
    postgres.fail_over_to_current(standby).await;
}

/// The standby has a token as live, and a preview and two parked calls as open. All are ended in the time that is
/// lost, and tried again afterwards.
pub async fn to_lagging_standby(Site { postgres, client, .. }: &mut Site, length: Duration) {
    let _only_operator = client.operators_turn().await;
    let (revoked, token) = eventually("a token is made", async || client.with_new_token().await).await;
    let held = Held::make(client).await;
    let standby = postgres.primary.standby().await;
    standby.stop_following().await;
    held.end(client).await;
    assert!(client.revoke(&token).await);
    sleep(length).await;
    postgres.fail_over_to_lagging(standby).await;

    let try_again = async || {
        held.try_again(client).await;
        for gateway in 0..2 {
            revoked.call(gateway, Step::Forbidden, "write", &client.marker()).await;
        }
    };
    try_again().await;
    eventually("the token is revoked again", async || client.revoke(&token).await.then_some(())).await;
    assert!(resume_if_paused(client).await, "the loss of writes was not noticed");
    try_again().await;
}

/// Every connection breaks and finds the standby, which then stays up and falls behind.
pub async fn flip_address(Site { postgres, client, .. }: &mut Site, length: Duration) {
    let standby = postgres.primary.standby().await;
    postgres.address.point_to(&standby.url);
    postgres.address.close_connections();
    sleep(length).await;
    postgres.address.point_to(&postgres.primary.url);
    standby.stop_following().await;
    postgres.stale_standby = Some(standby);
    let _only_operator = client.operators_turn().await;
    resume_if_paused(client).await;
}

/// PostgreSQL stops when it cannot write its log, and is then started again.
pub async fn fill_disk(Site { postgres, client, .. }: &mut Site, length: Duration) {
    let primary = &mut postgres.primary;
    let before = primary.server.times_logged("No space left");
    let is_refused = async || {
        primary.disk.fill();
        (primary.server.times_logged("No space left") > before).then_some(())
    };
    eventually("PostgreSQL cannot write", is_refused).await;
    sleep(length).await;
    primary.disk.free();
    primary.until_running().await;
    let _only_operator = client.operators_turn().await;
    resume_if_paused(client).await;
}

/// A revocation that the database refused has paused the installation, as has a loss. Gives whether it was paused.
async fn resume_if_paused(client: &Client) -> bool {
    let resumed = eventually("`resume` is answered", async || {
        let output = client.operator(&["resume", "--keep-tokens"]).without_env("TOOLGATE_WORKSPACE").run().await;
        (output.code == 0 || output.stderr.contains("not paused")).then_some(output.code == 0)
    });
    let was_paused = resumed.await;
    for workspace in super::site::WORKSPACES {
        let lift = client.operator(&["read-only", "off"]).env("TOOLGATE_WORKSPACE", workspace);
        eventually("read-only mode is off", async || (lift.clone().run().await.code == 0).then_some(())).await;
    }
    was_paused
}
