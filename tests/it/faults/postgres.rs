//! The suite's PostgreSQL: a primary behind an address that can be moved to a standby.

use std::collections::BTreeMap;

use serde_json::Value;
use sqlx::{Connection, PgConnection};

use crate::harness::{PostgresServer, Relay};

/// How many events each stream has had, by its key.
type Lengths = BTreeMap<i64, i64>;

pub struct Postgres {
    pub primary: PostgresServer,
    pub address: Relay,
    /// A standby that connections may still lead to.
    pub stale_standby: Option<PostgresServer>,
    /// What former primaries had acknowledged, and their successors never received.
    pub lost_events: Vec<Value>,
}

impl Postgres {
    pub async fn start() -> Self {
        let primary = PostgresServer::start().await;
        Self { address: Relay::to(&primary.url).await, primary, stale_standby: None, lost_events: Vec::new() }
    }

    /// Kills the primary, and moves the address to `standby`. Gives the former primary, and what its successor has.
    async fn replace_primary(&mut self, standby: PostgresServer) -> (PostgresServer, Lengths) {
        self.primary.server.kill();
        standby.promote().await;
        let query = "SELECT stream_key, max(sequence) + 1 FROM toolgate_audit.events GROUP BY stream_key";
        let mut connection = PgConnection::connect(&standby.url).await.unwrap();
        let lengths = sqlx::query_as(query).fetch_all(&mut connection).await.unwrap().into_iter().collect();
        self.address.point_to(&standby.url);
        (std::mem::replace(&mut self.primary, standby), lengths)
    }

    pub async fn fail_over_to_current(&mut self, standby: PostgresServer) {
        self.replace_primary(standby).await;
    }

    pub async fn fail_over_to_lagging(&mut self, standby: PostgresServer) {
        let (mut former, lengths) = self.replace_primary(standby).await;
        former.until_running().await;
        self.lost_events.extend(events_after(&former, &lengths).await);
    }

    /// The audit log as it is stored, read past the service.
    pub async fn events(&self) -> Vec<Value> {
        events_after(&self.primary, &Lengths::new()).await
    }
}

async fn events_after(server: &PostgresServer, lengths: &Lengths) -> Vec<Value> {
    let select = sqlx::query_scalar(
        "SELECT body || coalesce(packed, '') FROM toolgate_audit.events \
         LEFT JOIN unnest($1, $2) AS known (stream_key, length) USING (stream_key) \
         WHERE sequence >= coalesce(length, 0) ORDER BY stream_key, sequence",
    );
    let (keys, lengths): (Vec<i64>, Vec<i64>) = lengths.iter().unzip();
    let mut connection = PgConnection::connect(&server.url).await.unwrap();
    let bodies: Vec<Vec<u8>> = select.bind(keys).bind(lengths).fetch_all(&mut connection).await.unwrap();
    bodies.into_iter().map(|body| serde_json::from_slice(&toolgate_audit::unpack_body(body)).unwrap()).collect()
}
