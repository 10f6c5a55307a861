//! The operator token and the service token: checking one on a request, and sending one.

use std::marker::PhantomData;

use aws_lc_rs::constant_time::verify_slices_are_equal;
use tonic::{Request, Status};
use toolgate_ids::sha256;
use toolgate_proto::{Bearer, bearer_token};

const MIN_CHARACTERS: usize = 32;

/// Whose token it is. The two are distinct types, so that one cannot be wired in for the other.
pub trait Holder {
    const NAME: &str;
    const VARIABLE: &str;
}

#[derive(Clone, Debug)]
pub enum Operator {}

impl Holder for Operator {
    const NAME: &str = "operator";
    const VARIABLE: &str = "TOOLGATE_OPERATOR_TOKEN";
}

#[derive(Clone, Debug)]
pub enum Service {}

impl Holder for Service {
    const NAME: &str = "service";
    const VARIABLE: &str = "TOOLGATE_SERVICE_TOKEN";
}

pub type OperatorToken = SharedToken<Operator>;
pub type ServiceToken = SharedToken<Service>;

#[derive(Debug, thiserror::Error)]
#[error("{0} must be {MIN_CHARACTERS} or more printable ASCII characters; `openssl rand -hex 32` makes such a value")]
pub struct WeakToken(&'static str);

#[derive(Clone)]
pub struct SharedToken<H> {
    bearer: Bearer,
    /// Of the tokens that are accepted.
    digests: Vec<[u8; 32]>,
    holder: PhantomData<H>,
}

impl<H: Holder> SharedToken<H> {
    pub fn new(token: &str) -> Result<Self, WeakToken> {
        let (bearer, digest) = checked(token, H::VARIABLE)?;
        Ok(Self { bearer, digests: vec![digest], holder: PhantomData })
    }

    /// Also accepts `token`, but never sends it. `variable` is where it came from.
    pub fn also_accepting(mut self, token: &str, variable: &'static str) -> Result<Self, WeakToken> {
        self.digests.push(checked(token, variable)?.1);
        Ok(self)
    }

    /// Whether `request` carries this token.
    pub fn is_on<T>(&self, request: &Request<T>) -> bool {
        let Some(sent) = bearer_token(request).map(|sent| sha256(sent.as_bytes())) else { return false };
        self.digests.iter().any(|digest| verify_slices_are_equal(&sent, digest).is_ok())
    }

    /// Returns the request's message, or UNAUTHENTICATED if the request does not carry this token.
    pub fn admit<T>(&self, request: Request<T>) -> Result<T, Status> {
        match self.is_on(&request) {
            true => Ok(request.into_inner()),
            false => Err(Status::unauthenticated(format!("this method takes the {} token ({})", H::NAME, H::VARIABLE))),
        }
    }

    pub fn request<T>(&self, message: T) -> Request<T> {
        self.bearer.request(message)
    }
}

fn checked(token: &str, variable: &'static str) -> Result<(Bearer, [u8; 32]), WeakToken> {
    let token = token.trim();
    let bearer = Bearer::new(token).ok().filter(|_| token.len() >= MIN_CHARACTERS).ok_or(WeakToken(variable))?;
    Ok((bearer, sha256(token.as_bytes())))
}
