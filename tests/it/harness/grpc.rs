//! Reaching a stack's services as an internal gRPC caller does.

use tonic::{Request, transport::Channel};
use toolgate_proto::{
    Bearer, DecideActionRequest, Decision, GetOwnActionRequest, Remote, gating_service_server::GatingService,
};
use toolgate_rpc::{Peer, Tls};

use super::{Answer, Service, Stack, TIMEOUT};

impl Stack {
    /// For a stack without TLS.
    pub async fn channel(&self, service: Service) -> Channel {
        Channel::from_shared(self.grpc_url(service)).unwrap().connect().await.unwrap()
    }

    /// Has the service's methods once its trait is in scope, such as `gating_service_server::GatingService`.
    pub async fn grpc(&self, service: Service) -> Remote {
        let Some(certificate) = self.certificate() else { return Remote::new(self.channel(service).await, TIMEOUT) };
        let [cert, key, ca] = certificate.files().map(Into::into);
        let tls = Tls::load(cert, key, ca, None).unwrap();
        Peer::new(&self.grpc_url(service), Some(&tls), false).unwrap().remote(TIMEOUT)
    }

    /// What `person`, an assistant token, would send to approve the call that was parked with this answer.
    pub async fn approval_of(&self, person: &str, parked: Answer) -> DecideActionRequest {
        let id = parked.value()["actionId"].as_str().unwrap().to_owned();
        let request = as_holder_of(person, GetOwnActionRequest { id: id.clone() });
        let card = self.grpc(Service::Gating).await.get_own_action(request).await.unwrap().into_inner().action.unwrap();
        DecideActionRequest {
            id,
            approval_token: card.approval_token,
            decision: Decision::Approve.into(),
            remember: false,
        }
    }
}

pub fn as_holder_of<T>(token: &str, message: T) -> Request<T> {
    Bearer::new(token).unwrap().request(message)
}
