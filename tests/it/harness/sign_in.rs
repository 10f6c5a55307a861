//! Signing in to the console by a link, with no browser.

use super::{Stack, http};

impl Stack {
    /// `flags` are those of `sign-in-link`, such as `editor`.
    pub async fn sign_in_link(&self, flags: &str) -> String {
        self.operate(&format!("sign-in-link {flags}")).await.stdout.trim().into()
    }

    /// Gives the value of a `Cookie` header.
    pub async fn sign_in(&self, flags: &str) -> String {
        follow_sign_in_link(&self.url(), &self.sign_in_link(flags).await).await
    }

    /// Gives the session's bearer token, for gRPC.
    pub async fn session(&self, flags: &str) -> String {
        self.sign_in(flags).await.split_once('=').unwrap().1.into()
    }
}

/// Gives the value of a `Cookie` header.
pub async fn follow_sign_in_link(gateway: &str, link: &str) -> String {
    let (origin, _) = link.split_once("/console").unwrap();
    let request = http().post(format!("{gateway}/console/sign-in/link")).header("origin", origin);
    let answer = request.form(&[("code", link)]).send().await.unwrap();
    assert_eq!(answer.status(), 303, "{}", answer.text().await.unwrap());
    answer.headers()["set-cookie"].to_str().unwrap().split(';').next().unwrap().into()
}
