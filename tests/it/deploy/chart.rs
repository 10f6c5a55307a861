//! Rendering the chart, and the values that it refuses.

use serde_json::{Value, json};

use super::{items, repository, text, tool};
use crate::harness::Command;

pub const EVERYTHING: &[&str] = &["--values", concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/deploy/everything.yaml")];
pub const OWN_CERTIFICATE: &[&str] = &["--set=tls.existingSecret=links,tls.serverName=links.example.com"];
pub const BARE: &[&str] = &["--set=tls.enabled=false,networkPolicy.enabled=false,metrics.enabled=false"];
pub const NAMESPACE: &str = "gate";

fn helm(command: &[&str], flags: &[&str]) -> Command {
    let chart = repository().join("deploy/helm/toolgate");
    tool("helm").env("KUBECONFIG", "/dev/null").args(command).args(&[chart]).args(&["-n", NAMESPACE]).args(flags)
}

/// The objects of a release.
pub struct Release(pub Vec<Value>);

impl Release {
    pub async fn render(flags: &[&str]) -> Self {
        Self(serde_saphyr::from_multiple(&helm(&["template", "toolgate"], flags).ok().await.stdout).unwrap())
    }

    pub fn all(&self, kind: &str) -> impl Iterator<Item = &Value> {
        self.0.iter().filter(move |object| object["kind"] == kind)
    }

    /// The `spec` of a component's object.
    pub fn spec(&self, kind: &str, name: &str) -> &Value {
        let found = self.all(kind).find(|object| component(&object["metadata"]["labels"]) == name);
        &found.unwrap_or_else(|| panic!("{name} has no {kind}"))["spec"]
    }

    /// Each pod template, by its component.
    pub fn pods(&self) -> impl Iterator<Item = (&str, &Value)> {
        let templates = self.all("Deployment").chain(self.all("Job")).map(|object| &object["spec"]["template"]);
        templates.map(|pod| (component(&pod["metadata"]["labels"]), pod))
    }

    /// The component whose Service has this URL.
    pub fn behind(&self, url: &str) -> &str {
        let service = self.all("Service").find(|service| {
            let (name, port) = (text(&service["metadata"]["name"]), &service["spec"]["ports"][0]["port"]);
            url.ends_with(&format!("://{name}.{NAMESPACE}.svc:{port}"))
        });
        component(&service.unwrap_or_else(|| panic!("no Service is at {url}"))["spec"]["selector"])
    }
}

pub fn component(labels: &Value) -> &str {
    text(&labels["app.kubernetes.io/component"])
}

/// A container's variables that have a plain value.
pub fn variables(container: &Value) -> impl Iterator<Item = (&str, &str)> {
    items(&container["env"]).filter_map(|variable| Some((text(&variable["name"]), variable["value"].as_str()?)))
}

pub fn is_peer_url(variable: &str) -> bool {
    variable.starts_with("TOOLGATE_") && variable.ends_with("_URL") && variable != "TOOLGATE_PUBLIC_URL"
}

#[tokio::test]
#[ignore = "needs helm: run scripts/test"]
async fn it_passes_the_linter_and_renders_the_same_twice_with_no_secret() {
    for flags in [&[], EVERYTHING, OWN_CERTIFICATE, BARE] {
        helm(&["lint", "--strict"], flags).ok().await;
        let release = Release::render(flags).await;
        assert_eq!(release.0, Release::render(flags).await.0);
        assert_eq!((release.all("Deployment").count(), release.all("Secret").count()), (6, 0));
    }
}

#[tokio::test]
#[ignore = "needs helm: run scripts/test"]
async fn each_service_is_budgeted_and_scaled() {
    let release = Release::render(EVERYTHING).await;
    for (name, pod) in release.pods().filter(|(name, _)| *name != "apply") {
        let labels = &pod["metadata"]["labels"];
        assert_eq!(release.spec("PodDisruptionBudget", name)["selector"]["matchLabels"], *labels);
        assert_eq!(release.spec("Service", name)["selector"], *labels);
        assert_eq!(release.spec("Service", name)["clusterIP"] == "None", name != "gateway");
        // A count in the Deployment would undo the autoscaler's at each upgrade.
        let is_scaled = release.all("HorizontalPodAutoscaler").any(|it| component(&it["metadata"]["labels"]) == name);
        let expected = if name == "audit" { (false, &json!(3)) } else { (true, &Value::Null) };
        assert_eq!((is_scaled, &release.spec("Deployment", name)["replicas"]), expected);
    }
    assert!(release.spec("PrometheusRule", "metrics")["groups"][0]["rules"][0]["alert"].is_string());
}

#[tokio::test]
#[ignore = "needs helm: run scripts/test"]
async fn a_stopping_pod_outlasts_a_dns_cache_and_has_time_to_finish() {
    for (flags, least) in [(&[][..], 35), (&["--set=drainDelaySeconds=90"], 90)] {
        let release = Release::render(flags).await;
        for (name, pod) in release.pods() {
            let delay = variables(&pod["spec"]["containers"][0]).find(|it| it.0 == "TOOLGATE_DRAIN_DELAY").unwrap().1;
            let delay: u64 = delay.strip_suffix('s').unwrap().parse().unwrap();
            assert!(delay >= least, "{name}");
            // The delay, open connections, and an app's longest time-out where a call waits for it.
            let needed = delay + 20 + if ["gating", "gateway"].contains(&name) { 300 } else { 0 };
            assert!(pod["spec"]["terminationGracePeriodSeconds"].as_u64().unwrap() > needed, "{name}");
            assert_eq!(release.spec("Deployment", name)["strategy"]["rollingUpdate"]["maxUnavailable"], 0);
        }
    }
}

#[tokio::test]
#[ignore = "needs helm: run scripts/test"]
async fn unready_inner_pods_keep_their_addresses() {
    let release = Release::render(&[]).await;
    for (name, _) in release.pods() {
        assert_eq!(release.spec("Service", name)["publishNotReadyAddresses"] == true, name != "gateway", "{name}");
    }
}

#[tokio::test]
#[ignore = "needs helm: run scripts/test"]
async fn the_second_service_token_goes_wherever_the_first_does() {
    for (flags, is_on) in [(&[][..], false), (EVERYTHING, true)] {
        for (name, pod) in Release::render(flags).await.pods() {
            let has = |variable| variables(&pod["spec"]["containers"][0]).any(|it| it.0 == variable);
            let expected = is_on && has("TOOLGATE_SERVICE_TOKEN_FILE");
            assert_eq!(has("TOOLGATE_SECOND_SERVICE_TOKEN_FILE"), expected, "{name}");
        }
    }
}

#[tokio::test]
#[ignore = "needs helm: run scripts/test"]
async fn clients_register_unless_the_registry_has_a_way_out() {
    for (flags, registers) in [(&[][..], true), (EVERYTHING, false), (BARE, false)] {
        let release = Release::render(flags).await;
        let gateway = &release.spec("Deployment", "gateway")["template"]["spec"]["containers"][0];
        assert_eq!(variables(gateway).any(|it| it == ("TOOLGATE_NO_CLIENT_DOCUMENTS", "true")), registers, "{flags:?}");
    }
}

#[tokio::test]
#[ignore = "needs helm: run scripts/test"]
async fn wrong_and_contradictory_values_are_refused_by_name() {
    for (setting, word) in [
        ("defaults.replica=2", "replica"),
        ("services.gating.replicas=0", "replicas"),
        ("services.gateway.secretEnv.KEY.name=a,services.gateway.secretEnv.KEY.key=b", "secretEnv"),
        (
            "services.gating.secretEnv.TOOLGATE_AUDIT_KEY.name=a,services.gating.secretEnv.TOOLGATE_AUDIT_KEY.key=b",
            "AUDIT",
        ),
        ("env.TOOLGATE_DRAIN_DELAY=5m", "drainDelaySeconds"),
        ("publicUrl=toolgate.example.com", "publicUrl"),
        ("ingress.enabled=true", "ingress.host"),
        ("ingress.enabled=true,ingress.host=a.example.com", "networkPolicy.from.gateway"),
        ("oidc.issuer=https://id.example.com", "oidc.clientId"),
        ("tracing.endpoint=http://collector:4317", "networkPolicy.to.collector"),
        ("manifests.one=text", "networkPolicy.to.apps"),
        ("tls.serverName=links", "tls.existingSecret"),
    ] {
        helm(&["template"], &["--set", setting]).fails_with(&[word]).await;
    }
    let allow_all = ["--set-json", r#"networkPolicy.to.apps=[{"to":[]}]"#];
    helm(&["template"], &allow_all).fails_with(&["networkPolicy/to/apps"]).await;
}
