//! The endpoints at which a provider learns what is served: RFC 7644, section 4.

use scim_v2::schema_urns::{ENTERPRISE_USER, RESOURCE_TYPE, SERVICE_PROVIDER_CONFIG};
use serde_json::{Value, json};

use crate::{Kind, list, query::MAX_COUNT, schema::SCHEMAS};

/// What a GET of `base/endpoint`, or of `base/endpoint/id`, gives.
pub fn document(base: &str, endpoint: &str, id: Option<&str>) -> Option<Value> {
    let (resource_type, mut all) = match (endpoint, id) {
        ("ServiceProviderConfig", None) => return Some(configuration(base)),
        ("ResourceTypes", _) => ("ResourceType", Kind::ALL.map(resource_type).into()),
        ("Schemas", _) => ("Schema", SCHEMAS.clone()),
        _ => return None,
    };
    for members in all.iter_mut().filter_map(Value::as_object_mut) {
        let location = format!("{base}/{endpoint}/{}", members.get("id")?.as_str()?);
        members.insert("meta".into(), json!({ "resourceType": resource_type, "location": location }));
    }
    match id {
        Some(id) => all.into_iter().find(|one| one.get("id").is_some_and(|own| own == id)),
        None => Some(list(all.len(), 1, all)),
    }
}

fn resource_type(kind: Kind) -> Value {
    let extensions = (kind == Kind::User).then(|| json!({ "schema": ENTERPRISE_USER, "required": false }));
    json!({
        "schemas": [RESOURCE_TYPE], "id": kind.name(), "name": kind.name(), "endpoint": format!("/{}", kind.endpoint()),
        "schema": kind.root().name, "schemaExtensions": Vec::from_iter(extensions),
    })
}

fn configuration(base: &str) -> Value {
    let unserved = json!({ "supported": false });
    json!({
        "schemas": [SERVICE_PROVIDER_CONFIG],
        "patch": { "supported": true },
        "filter": { "supported": true, "maxResults": MAX_COUNT },
        "bulk": { "supported": false, "maxOperations": 0, "maxPayloadSize": 0 },
        "changePassword": unserved, "sort": unserved, "etag": unserved,
        "authenticationSchemes": [{
            "type": "oauthbearertoken", "name": "SCIM key", "description": "A key from `toolgate scim-key create`",
        }],
        "meta": { "resourceType": "ServiceProviderConfig", "location": format!("{base}/ServiceProviderConfig") },
    })
}
