//! A client's request for access: checking it, and answering it with a code once the person agrees.

use std::time::Duration;

use tonic::Status;
use toolgate_domain::Scope;
use url::Url;

use super::{
    AuthorizationServer,
    clients::Client,
    grants::lock_user,
    parameters::{Parameters, Refusal, refusal},
    redirects::matches,
};
use crate::{actor::Person, failure::Result, limits::Limit, secrets::digest};

const CODE_PREFIX: &str = "tgc_";
const CODE_LIFETIME_MS: i64 = 5 * 60 * 1000;
const CONSENTS: Limit = Limit { what: "consents", count: 30, per: Duration::from_secs(60) };
const UNSPENT_CODES_PER_USER: i64 = 20;

pub(crate) struct AuthorizationRequest {
    /// The query string that the client sent the browser with.
    pub query: String,
    pub issuer: String,
    /// The URL of the MCP endpoint.
    pub resource: String,
}

/// What to do with a request before the person has answered.
pub(crate) enum Review {
    /// Show the consent page, which may offer any scope up to the one that the client has named.
    Ask { client_name: String, publisher: Option<String>, redirect_uri: Url, asked: Option<Scope> },
    /// Send the browser back to the client with an error.
    Redirect(String),
}

/// A request whose client is known and whose redirect URI is that client's. Only such a one is ever redirected.
struct Verified {
    client: Client,
    redirect_uri: Url,
    issuer: String,
    resource: String,
    parameters: Parameters,
}

struct Terms<'a> {
    challenge: &'a str,
    /// A client that names no scope may be given any.
    asked: Option<Scope>,
}

impl Verified {
    fn terms(&self) -> Result<Terms<'_>, Refusal> {
        let parameters = &self.parameters;
        parameters.optional("state")?;
        if parameters.required("response_type")? != "code" {
            return Err(refusal("unsupported_response_type", "response_type must be code"));
        }
        let challenge = parameters.required("code_challenge")?;
        let is_digest = challenge.len() == 43
            && challenge.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
        if parameters.optional("code_challenge_method")? != Some("S256") || !is_digest {
            let rule = "code_challenge_method must be S256, and code_challenge a SHA-256 in unpadded base64url";
            return Err(refusal("invalid_request", rule));
        }
        parameters.check_resource(&self.resource)?;
        // Clients also ask for scopes of other servers, such as `openid`. RFC 6749, section 3.3, lets us ignore those.
        let asked = parameters.optional("scope")?.unwrap_or_default();
        let scopes = Scope::ALL.into_iter().filter(|scope| asked.split(' ').any(|name| name == scope.name()));
        Ok(Terms { challenge, asked: scopes.max() })
    }

    fn answer(&self, pairs: &[(&str, &str)]) -> String {
        let state = self.parameters.optional("state").ok().flatten().map(|state| ("state", state));
        let mut url = self.redirect_uri.clone();
        url.query_pairs_mut().extend_pairs(pairs).extend_pairs(state).append_pair("iss", &self.issuer);
        url.into()
    }

    fn refuse(&self, refusal: Refusal) -> String {
        self.answer(&[("error", refusal.code), ("error_description", &refusal.description)])
    }
}

impl AuthorizationServer {
    pub(crate) async fn review_authorization(&self, person: &Person, asked: AuthorizationRequest) -> Result<Review> {
        let request = self.verify(person, asked).await?;
        Ok(match request.terms() {
            Ok(terms) => Review::Ask {
                client_name: request.client.name.clone(),
                publisher: request.client.id.publisher().map(Into::into),
                redirect_uri: request.redirect_uri.clone(),
                asked: terms.asked,
            },
            Err(refusal) => Review::Redirect(request.refuse(refusal)),
        })
    }

    /// Returns the address to send the person to. `granted` is `None` if they denied the request.
    pub(crate) async fn decide_authorization(
        &self,
        person: &Person,
        asked: AuthorizationRequest,
        granted: Option<Scope>,
    ) -> Result<String> {
        let request = self.verify(person, asked).await?;
        match (request.terms(), granted) {
            (Err(refusal), _) => Ok(request.refuse(refusal)),
            (Ok(_), None) => Ok(request.refuse(refusal("access_denied", "the person said no"))),
            (Ok(Terms { asked: Some(asked), .. }), Some(scope)) if scope > asked => {
                let most = asked.name();
                Err(Status::invalid_argument(format!("the client asked for no more than the scope {most}")).into())
            }
            (Ok(terms), Some(scope)) => {
                Ok(request.answer(&[("code", &self.make_code(person, &request, terms.challenge, scope).await?)]))
            }
        }
    }

    async fn verify(
        &self,
        person: &Person,
        AuthorizationRequest { query, issuer, resource }: AuthorizationRequest,
    ) -> Result<Verified> {
        let parameters = Parameters::parse(&query)?;
        let client = self.find_client(parameters.required("client_id")?, person).await?;
        let asked = match (parameters.optional("redirect_uri")?, client.redirect_uris.as_slice()) {
            (None, [only]) => only,
            _ => parameters.required("redirect_uri")?,
        };
        if !client.redirect_uris.iter().any(|registered| matches(registered, asked)) {
            return Err(refusal("invalid_request", "redirect_uri is not one that this client registered").into());
        }
        let redirect_uri = self.settings.redirects.allow(asked).ok_or_else(|| {
            refusal(
                "invalid_request",
                "redirect_uri is not allowed; an operator can list an app's own with --allow-redirect",
            )
        })?;
        Ok(Verified { client, redirect_uri, issuer, resource, parameters })
    }

    async fn make_code(&self, person: &Person, request: &Verified, challenge: &str, scope: Scope) -> Result<String> {
        self.state.limits.take_for_person(&CONSENTS, person).await?;
        let (code, now) = (self.state.new_secret(CODE_PREFIX), self.state.clock.now_ms());
        let mut transaction = self.state.database.begin().await?;
        lock_user(&mut transaction, &person.workspace, &person.user).await?;
        self.check_room_for_grant(&mut transaction, &person.workspace, &person.user).await?;
        sqlx::query(
            "DELETE FROM oauth_codes WHERE token_id IS NULL AND workspace = $1 AND user_name = $2 AND sha256 NOT IN (
                 SELECT sha256 FROM oauth_codes
                 WHERE token_id IS NULL AND workspace = $1 AND user_name = $2
                 ORDER BY expires_at DESC LIMIT $3)",
        )
        .bind(&person.workspace)
        .bind(&person.user)
        .bind(UNSPENT_CODES_PER_USER - 1)
        .execute(&mut *transaction)
        .await?;
        sqlx::query(
            "INSERT INTO oauth_codes
             (sha256, workspace, user_name, client_id, client_name, redirect_uri, resource, challenge, scope, expires_at)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)",
        )
        .bind(digest(&code))
        .bind(&person.workspace)
        .bind(&person.user)
        .bind(request.client.id.to_string())
        .bind(&request.client.name)
        .bind(request.redirect_uri.as_str())
        .bind(&request.resource)
        .bind(challenge)
        .bind(scope.name())
        .bind(now + CODE_LIFETIME_MS)
        .execute(&mut *transaction)
        .await?;
        transaction.commit().await?;
        Ok(code)
    }
}
