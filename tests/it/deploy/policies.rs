//! What each pod of the chart may reach and read, compared with what it calls and needs.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{
    chart::{EVERYTHING, Release, is_peer_url, variables},
    items, secrets_of, set, text,
};

/// Each rule as `PEER:PORT`. A peer is a component, a namespace's role, or `*` for whatever the values say.
fn allowed(release: &Release, name: &str, direction: &str, side: &str) -> BTreeSet<String> {
    let peer_name = |peer: &Value| match release
        .pods()
        .find(|(_, pod)| *peer == json!({ "podSelector": { "matchLabels": pod["metadata"]["labels"] } }))
    {
        Some((name, _)) => name.to_owned(),
        None => text(peer["namespaceSelector"]["matchLabels"].as_object().unwrap().values().next().unwrap()).into(),
    };
    let mut allowed = BTreeSet::new();
    for rule in items(&release.spec("NetworkPolicy", name)[direction]) {
        let mut peers: Vec<_> = items(&rule[side]).map(peer_name).collect();
        if peers.is_empty() {
            peers.push("*".into());
        }
        assert!(rule["ports"][0].is_object(), "{name} has a rule for every port: {rule}");
        for port in items(&rule["ports"]) {
            allowed.extend(peers.iter().map(|peer| format!("{peer}:{}", port["port"])));
        }
    }
    allowed
}

fn containers(pod: &Value) -> impl Iterator<Item = &Value> {
    items(&pod["spec"]["containers"])
}

fn peers<'a>(release: &'a Release, pod: &'a Value) -> impl Iterator<Item = &'a str> {
    containers(pod).flat_map(variables).filter(|(name, _)| is_peer_url(name)).map(|(_, url)| release.behind(url))
}

#[tokio::test]
#[ignore = "needs helm: run scripts/test"]
async fn network_policies_allow_the_calls_in_each_pods_environment_and_no_others() {
    for flags in [&[], EVERYTHING] {
        let release = Release::render(flags).await;
        for (name, pod) in release.pods() {
            let policy = release.spec("NetworkPolicy", name);
            assert_eq!(policy["podSelector"]["matchLabels"], pod["metadata"]["labels"]);
            assert_eq!(policy["policyTypes"], json!(["Ingress", "Egress"]));

            let mut egress: BTreeSet<_> = peers(&release, pod).map(|peer| format!("{peer}:7401")).collect();
            let callers = release.pods().filter(|(_, other)| peers(&release, other).any(|peer| peer == name));
            let mut ingress: BTreeSet<_> = callers.map(|(caller, _)| format!("{caller}:7401")).collect();
            egress.insert("kube-system:53".into());
            for (variable, value) in containers(pod).flat_map(variables) {
                match variable {
                    "TOOLGATE_DATABASE_URL_FILE" => egress.insert("*:5432".into()),
                    "TOOLGATE_REDIS_URL_FILE" => egress.insert("*:6379".into()),
                    "TOOLGATE_OIDC_ISSUER" => egress.insert("*:8003".into()),
                    "OTEL_EXPORTER_OTLP_ENDPOINT" => egress.insert("*:4317".into()),
                    "TOOLGATE_METRICS_LISTEN" if flags == EVERYTHING => {
                        ingress.insert(value.replace("0.0.0.0", "monitoring"))
                    }
                    _ => continue,
                };
            }
            if flags == EVERYTHING {
                let (from, to): (&[_], &[_]) = match name {
                    "gateway" => (&["edge:7400"], &[]),
                    "gating" => (&["callers:7401"], &["*:8001"]),
                    "assistant" => (&[], &["*:8002"]),
                    "registry" => (&[], &["*:8004"]),
                    _ => (&[], &[]),
                };
                ingress.extend(set(from.iter().copied()));
                egress.extend(set(to.iter().copied()));
            }
            assert_eq!(allowed(&release, name, "egress", "to"), egress, "from {name}");
            assert_eq!(allowed(&release, name, "ingress", "from"), ingress, "to {name}");
        }
    }
}

#[tokio::test]
#[ignore = "needs helm: run scripts/test"]
async fn no_secret_is_mounted_where_it_is_not_needed() {
    for flags in [&[], EVERYTHING] {
        let release = Release::render(flags).await;
        for (name, pod) in release.pods() {
            let variables = if name == "apply" { set(["TOOLGATE_OPERATOR_TOKEN"]) } else { secrets_of(name).await };
            let key = |variable: &String| variable.replace("TOOLGATE_", "toolgate/").to_lowercase().replace('_', "-");
            let mut needed: BTreeSet<_> = variables.iter().map(key).collect();
            needed.insert(format!("toolgate-{name}-tls"));
            if flags == EVERYTHING {
                needed.extend(set(match name {
                    "assistant" => vec!["model/model-key"],
                    "gating" => vec!["shop/shop-url", "toolgate/next-master-key"],
                    "registry" => vec!["toolgate/oidc-client-secret", "toolgate/next-master-key"],
                    "audit" => vec!["toolgate/audit-database-url"],
                    _ => vec![],
                }));
                if needed.contains("toolgate/service-token") {
                    needed.insert("toolgate/second-service-token".into());
                }
                needed.retain(|key| name != "audit" || key != "toolgate/database-url");
            }

            let mut given = BTreeSet::new();
            for secret in items(&pod["spec"]["volumes"]).filter_map(|volume| volume.get("secret")) {
                let whole = text(&secret["secretName"]);
                given.extend(items(&secret["items"]).map(|item| format!("{whole}/{}", text(&item["key"]))));
                given.extend(secret["items"].is_null().then(|| whole.to_owned()));
            }
            let sources = containers(pod).flat_map(|container| items(&container["env"]));
            for source in sources.filter_map(|variable| variable["valueFrom"].get("secretKeyRef")) {
                given.insert(format!("{}/{}", text(&source["name"]), text(&source["key"])));
            }
            assert_eq!(given, needed, "{name}");
            assert_eq!(pod["spec"]["automountServiceAccountToken"], false);
        }
    }
}
