//! The promises in production: stores that move or fill up, time that goes back, greedy users and rolling changes.

mod damage;
mod history;
mod memory;
mod postgres;
mod redis;
mod restore;
mod rolling;
mod shares;
mod stops;

use secrecy::ExposeSecret;
use toolgate_store::testing::{new_postgres_database, redis_url};

use crate::harness::{Answer, Fixture, Stack, eventually, http};

/// The tools of [`Fixture::PAGES`], one that needs a confirmation and one that needs a person.
fn tools() -> String {
    let risky = "  pay: { description: Pay., effect: publish, confirm: local, request: { method: POST, path: /pay } }
  ask:
    description: Ask.
    effect: publish
    confirm: human
    input: { properties: { note: { type: string } } }
    request: { method: POST, path: /ask, body: { note: $note } }
";
    format!("{}{risky}", Fixture::PAGES)
}

async fn on_postgres(url: &str) -> Fixture {
    Fixture::on(Stack::on_stores(url.into(), redis_url().expose_secret().into(), |_, it| it).await, &tools()).await
}

async fn on_redis(url: &str) -> Fixture {
    Fixture::on(Stack::on_stores(new_postgres_database().await, url.into(), |_, it| it).await, &tools()).await
}

/// Two replicas of each service, of which each knows both of its peers'.
async fn replicated(database: String) -> Fixture {
    let mut stack = Stack::launch_replicated(2, None, database, redis_url().expose_secret().into());
    stack.until_ready().await;
    Fixture::on(stack, &format!("limits: {{ calls_per_minute: 100000 }}{}", tools())).await
}

impl Fixture {
    /// How many requests for `path` the app has seen.
    fn sent(&self, path: &str) -> usize {
        self.app.requests().iter().filter(|seen| seen.target == path).count()
    }

    async fn until_writes_work(&self) {
        eventually("a write works", async || (self.write().await.outcome() == "ok").then_some(())).await;
    }

    /// Waits until `/readyz` has `status`, and says all of `words`.
    async fn until_readyz(&self, status: u16, words: &[&str]) {
        eventually(&format!("/readyz is {status} with {words:?}"), async || {
            let answer = Answer::to(http().get(self.stack.url() + "/readyz")).await;
            (answer.status == status && words.iter().all(|word| answer.body.contains(word))).then_some(())
        })
        .await;
    }
}
