//! Reads `notify`.

use super::field::Field;
use super::model::key_variable;
use crate::{Channel, ChannelKind, Occasion};

const MOST_CHANNELS: usize = 8;

pub(super) fn read(field: Field<'_>) -> Option<Vec<Channel>> {
    if field.items().nth(MOST_CHANNELS).is_some() {
        return field.must_be(&format!("a list of at most {MOST_CHANNELS} webhooks and Slack channels"));
    }
    let mut seen = Vec::new();
    field.filled_list(|item| {
        let channel = channel(item)?;
        if seen.contains(&channel.url_variable) {
            item.problem("an earlier entry has the same variable; list all its occasions under one `on`");
        }
        seen.push(channel.url_variable.clone());
        Some(channel)
    })
}

fn channel(field: Field<'_>) -> Option<Channel> {
    field.mapping(|keys| {
        let [webhook, secret, slack] = ["webhook", "secret", "slack"].map(|key| keys.optional(key));
        let occasion = |item: Field<'_>| item.one_of(&Occasion::ALL.map(|it| (it.name(), it)));
        let on = keys.optional("on").map_or_else(|| Some(Occasion::ALL.into()), |on| on.filled_list(occasion));
        let (url, kind) = match (webhook, secret, slack) {
            (Some(url), Some(secret), None) => (
                url,
                key_variable(secret, "key", "gating").map(|secret_variable| ChannelKind::Webhook { secret_variable }),
            ),
            (Some(url), None, None) => {
                url.key_problem("a webhook is signed; add `secret: { env: NAME }` beside it");
                return None;
            }
            (None, None, Some(url)) => (url, Some(ChannelKind::Slack)),
            _ => {
                return field.must_be(
                    "a list of `{ webhook: { env: NAME }, secret: { env: NAME } }` and `{ slack: { env: NAME } }`",
                );
            }
        };
        Some(Channel { url_variable: key_variable(url, "URL", "gating")?, kind: kind?, on: on? })
    })
}
