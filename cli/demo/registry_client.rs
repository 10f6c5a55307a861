//! The registry's clients through which the demo is set up.

use toolgate_proto::{Registry, SignIn};
use toolgate_rpc::credentials::OperatorToken;

use crate::runtime::installation::Installation;

/// Calls the registry as the operator, in this process or over gRPC.
pub struct RegistryClient {
    pub registry: Registry,
    pub sign_in: SignIn,
    pub operator: OperatorToken,
}

impl From<&Installation> for RegistryClient {
    fn from(Installation { registry, sign_in, operator, .. }: &Installation) -> Self {
        Self { registry: registry.clone(), sign_in: sign_in.clone(), operator: operator.clone() }
    }
}
