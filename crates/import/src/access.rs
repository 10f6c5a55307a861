//! The identity of a new MCP upstream, which follows from how its tools were listed.

use serde_json::{Value, json};

#[derive(Clone)]
pub enum Access {
    /// The server asked for no credential.
    Open,
    /// The list was fetched with a credential in this header, after this word.
    Credential { header: String, scheme: Option<String> },
}

impl Access {
    /// The identity, and what a person should know of it. `has_chosen_names` if people may pick their own user name.
    pub(crate) fn identity(&self, upstream: &str, url: &str, has_chosen_names: bool) -> (Value, String) {
        let store = format!("Store it with `toolgate user credential USER --upstream {upstream}`.");
        match self {
            Self::Credential { header, scheme } => {
                let header = (!header.eq_ignore_ascii_case("authorization")).then_some(("header", &**header));
                let keys = [("type", "credential")].into_iter().chain(header);
                let identity = keys.chain(scheme.as_deref().map(|it| ("scheme", it))).collect();
                let why = "The credential that listed the tools is not saved, and each user calls with their own.";
                (identity, format!("{why} {store}"))
            }
            Self::Open if has_chosen_names => {
                let why = "The server asked for no credential, but `sign_up` rules out `assertion`. So each user needs \
                           a credential, which may be any word if the server checks none.";
                (json!({ "type": "credential", "scheme": "Bearer" }), format!("{why} {store}"))
            }
            // The URL, since a name that the server chose could be the audience of another app.
            Self::Open => (
                json!({ "type": "assertion", "audience": url }),
                "The server asked for no credential, so the `identity` is `assertion`, which needs no set-up: each \
                 call carries a signed token with the user's name. Unless the server checks it, all users have the \
                 same rights there. If calls need a credential, set `identity: { type: credential }`."
                    .to_owned(),
            ),
        }
    }
}
