//! Tells a service's own UNAVAILABLE, which says that it did nothing, from that of a connection or a proxy, which may
//! follow a request that was carried out.

use std::error::Error;

use tonic::{Code, Status, metadata::MetadataValue};

const OWN: &str = "toolgate-answered";

/// Marks a status that a service's method returned, unless it has a source: then a failed connection caused it.
pub(crate) fn mark_own(mut status: Status) -> Status {
    if status.code() == Code::Unavailable && status.source().is_none() {
        status.metadata_mut().insert(OWN, MetadataValue::from_static("true"));
    }
    status
}

/// Whether the service itself said UNAVAILABLE, in words meant for the caller.
pub fn is_own_unavailable(status: &Status) -> bool {
    status.code() == Code::Unavailable && status.metadata().contains_key(OWN)
}

/// Whether the installation is paused. The status's message is meant for the caller.
pub fn is_paused(status: &Status) -> bool {
    status.code() == Code::Unavailable && status.message() == toolgate_domain::PAUSED
}

#[cfg(test)]
mod tests {
    use super::*;

    fn over_the_wire(status: Status) -> Status {
        Status::from_header_map(status.into_http::<()>().headers()).unwrap()
    }

    #[test]
    fn a_proxys_unavailable_does_not_pass_for_the_services() {
        assert!(is_own_unavailable(&over_the_wire(mark_own(Status::unavailable("the log is away")))));
        assert!(!is_own_unavailable(&over_the_wire(Status::unavailable("upstream connect error or disconnect"))));
    }
}
