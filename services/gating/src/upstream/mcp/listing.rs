//! Opens a session, in whichever protocol the server speaks, and lists its tools within limits. No message quotes the
//! server, since nobody has reviewed its words.

use std::collections::HashSet;

use http::{Method, StatusCode};
use serde_json::value::RawValue;
use toolgate_ids::sha256;
use toolgate_manifest::MAX_TOOLS;
use toolgate_policy::Refusal;

use super::{
    Link,
    protocol::{self, Dialect, NEWEST, WITH_SESSIONS},
    refuses_the_user,
};
use crate::{
    results::{
        json_items, json_members,
        mcp::{Reply, error_code},
    },
    upstream::http::NoReply,
};

const MOST_PAGES: usize = 1000;
const MOST_BYTES: usize = 32 << 20;
const INITIALIZED: &str = r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#;
const NOT_MCP: &str = "its answer is not MCP over Streamable HTTP; check the URL, which often ends in /mcp";

/// Why there is no listing.
pub(super) enum Unlisted {
    SessionEnded,
    Refusal(Refusal),
}

impl Unlisted {
    fn because(cause: impl ToString) -> Self {
        Self::Refusal(Refusal::ListingFailed(cause.to_string()))
    }
}

impl From<Unlisted> for Refusal {
    fn from(unlisted: Unlisted) -> Self {
        match unlisted {
            Unlisted::SessionEnded => Self::ListingFailed(
                "the server forgets each session at once; if it has several replicas, a session must stay with one"
                    .into(),
            ),
            Unlisted::Refusal(refusal) => refusal,
        }
    }
}

impl From<NoReply> for Unlisted {
    fn from(fault: NoReply) -> Self {
        match fault {
            NoReply::Stopped(refusal) | NoReply::Unauthorized(refusal) => Self::Refusal(refusal),
            other => Self::because(other),
        }
    }
}

/// Also returns the server's name for itself.
pub(super) async fn open(link: Link<'_>) -> Result<(Dialect, Option<String>), Unlisted> {
    match link
        .ask::<Box<RawValue>>(&Dialect::Newest, Dialect::Newest.request("server/discover", &[]), None)
        .await?
        .reply
    {
        Reply::Result { result, .. } if speaks_the_newest(result.get()) => {
            let server =
                member(result.get(), "_meta").and_then(|meta| member(meta, "io.modelcontextprotocol/serverInfo"));
            return Ok((Dialect::Newest, server.and_then(name_of)));
        }
        Reply::Http(reply) if refuses_the_user(reply.status) => return Err(of_status(reply.status)),
        _ => {}
    }
    let answer = link.ask(&Dialect::Opening, protocol::initialize(), None).await?;
    let json = result_of(answer.reply)?;
    let version = WITH_SESSIONS.into_iter().find(|version| text(&json, "protocolVersion").as_deref() == Some(version));
    let version = version.ok_or_else(|| Unlisted::because("the server speaks no version of MCP that toolgate does"))?;
    let dialect = Dialect::Session { version, id: answer.session_id };
    match link.tell(&dialect, Method::POST, INITIALIZED.into()).await? {
        status if status.is_success() => Ok((dialect, member(&json, "serverInfo").and_then(name_of))),
        StatusCode::BAD_REQUEST | StatusCode::NOT_FOUND if dialect.has_session() => Err(Unlisted::SessionEnded),
        status => Err(of_status(status)),
    }
}

fn speaks_the_newest(discovered: &str) -> bool {
    let mut versions = json_items(member(discovered, "supportedVersions").unwrap_or_default());
    versions.any(|version| version.trim_matches('"') == NEWEST)
}

#[derive(Default)]
pub(super) struct Pages {
    /// As JSON.
    cursor: Option<String>,
    seen_cursors: HashSet<[u8; 32]>,
    has_ended: bool,
    tools: usize,
    bytes: usize,
}

impl Pages {
    /// The next page's tools, as a JSON list.
    pub async fn next(&mut self, link: Link<'_>, dialect: &Dialect) -> Result<Option<String>, Unlisted> {
        if self.has_ended {
            return Ok(None);
        }
        let cursor = self.cursor.iter().flat_map(|cursor| [r#""cursor":"#, cursor]).collect::<Vec<_>>();
        let json = result_of(link.ask(dialect, dialect.request("tools/list", &cursor), None).await?.reply)?;
        let tools =
            member(&json, "tools").filter(|tools| tools.starts_with('[')).ok_or_else(|| Unlisted::because(NOT_MCP))?;
        (self.tools, self.bytes) =
            (self.tools + json_items(tools).take(MAX_TOOLS + 1).count(), self.bytes + json.len());
        self.cursor = member(&json, "nextCursor").filter(|it| !matches!(*it, "null" | "\"\"")).map(String::from);
        self.has_ended = self.cursor.is_none();
        if self.cursor.as_ref().is_some_and(|cursor| !self.seen_cursors.insert(sha256(cursor.as_bytes()))) {
            return Err(Unlisted::because("the server's pages of tools go in a loop"));
        }
        if self.tools > MAX_TOOLS || self.bytes > MOST_BYTES || self.seen_cursors.len() >= MOST_PAGES {
            return Err(Unlisted::because(
                "the server lists more than the limit of 10,000 tools, 1,000 pages or 32 MiB",
            ));
        }
        Ok(Some(tools.into()))
    }
}

fn result_of(reply: Reply<Box<RawValue>>) -> Result<String, Unlisted> {
    Err(match reply {
        Reply::Result { result, .. } => return Ok(Box::<str>::from(result).into()),
        Reply::SessionEnded => Unlisted::SessionEnded,
        Reply::Http(reply) => of_status(reply.status),
        Reply::Error(error) => {
            Unlisted::because(format!("the server answered with error {}", error_code(&error).unwrap_or_default()))
        }
        Reply::Unreadable(fault) => Unlisted::because(format!("the server's list of them {fault}")),
        Reply::NotMcp => Unlisted::because(NOT_MCP),
    })
}

fn of_status(status: StatusCode) -> Unlisted {
    let advice = match status.as_u16() {
        _ if refuses_the_user(status) => return Unlisted::Refusal(Refusal::ListingRefused(status)),
        300..400 => ", a redirect, which toolgate does not follow; check the URL, and whether it should end in a slash",
        404 | 405 => "; check that the URL is its Streamable HTTP endpoint, which often ends in /mcp",
        _ => "",
    };
    Unlisted::because(format!("the server answered HTTP {status}{advice}"))
}

pub(super) fn name_of(object: &str) -> Option<String> {
    text(object, "name")
}

fn text(object: &str, key: &str) -> Option<String> {
    serde_json::from_str(member(object, key)?).ok()
}

/// Of a key that is given twice the last counts, as when the whole is parsed.
fn member<'a>(object: &'a str, key: &str) -> Option<&'a str> {
    json_members(object).filter(|(name, _)| name == key).last().map(|(_, value)| value)
}
