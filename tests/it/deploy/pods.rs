//! The rendered chart's containers as processes, with mutual TLS, in front of the demo CMS.

use std::{fs, path::Path};

use secrecy::ExposeSecret;
use serde_json::Value;
use tonic_health::pb::{HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient};
use toolgate_store::testing::{new_postgres_database, redis_url};

use super::{
    call_confirm_and_approve,
    chart::{Release, is_peer_url, variables},
    items, text,
};
use crate::harness::{Authority, Command, Port, Process, eventually, http, random_text, toolgate};

/// Stands in for the kubelet and for cert-manager.
struct Node<'a> {
    release: Release,
    folder: &'a Path,
    /// By `component:port`.
    ports: Vec<(String, Port)>,
}

impl Node<'_> {
    fn port(&self, name: &str, port: impl std::fmt::Display) -> &Port {
        let wanted = format!("{name}:{port}");
        &self.ports.iter().find(|(known, _)| *known == wanted).unwrap_or_else(|| panic!("no port {wanted}")).1
    }

    fn put(&self, source: &str, key: &str, content: impl AsRef<[u8]>) {
        let folder = self.folder.join("sources").join(source);
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join(key), content).unwrap();
    }

    /// Each certificate is also valid for loopback, which these processes use instead of the cluster's names.
    fn issue_certificates(&self) {
        let authority = Authority::create();
        for spec in self.release.all("Certificate").map(|it| &it["spec"]).filter(|spec| spec["isCA"] != true) {
            let issued = authority.issue(&items(&spec["dnsNames"]).map(text).chain(["127.0.0.1"]).collect::<Vec<_>>());
            for (key, file) in ["tls.crt", "tls.key", "ca.crt"].into_iter().zip(issued.files()) {
                self.put(text(&spec["secretName"]), key, fs::read(file).unwrap());
            }
        }
    }

    fn mount(&self, name: &str, pod: &Value) {
        for mount in items(&pod["spec"]["containers"][0]["volumeMounts"]) {
            let volume = items(&pod["spec"]["volumes"]).find(|volume| volume["name"] == mount["name"]).unwrap();
            let source = volume["secret"].get("secretName").unwrap_or(&volume["configMap"]["name"]);
            let source = self.folder.join("sources").join(text(source));
            let target = self.folder.join(format!("{name}{}", text(&mount["mountPath"])));
            fs::create_dir_all(&target).unwrap();
            if let Some(chosen) = volume["secret"].get("items") {
                for item in items(chosen) {
                    fs::copy(source.join(text(&item["key"])), target.join(text(&item["path"]))).unwrap();
                }
                continue;
            }
            for file in fs::read_dir(source).unwrap().map(Result::unwrap) {
                fs::copy(file.path(), target.join(file.file_name())).unwrap();
            }
        }
    }

    fn container(&self, name: &str) -> &Value {
        &self.release.pods().find(|(known, _)| *known == name).unwrap().1["spec"]["containers"][0]
    }

    fn map(&self, name: &str, variable: &str, value: &str) -> String {
        if is_peer_url(variable) {
            let peer = self.release.behind(value);
            let certificate = self.release.spec("Certificate", peer);
            assert_eq!(value, format!("https://{}:7401", text(&certificate["dnsNames"][0])));
            assert!(items(&certificate["usages"]).any(|usage| usage == "server auth"), "{peer}");
            format!("https://{}", self.port(peer, 7401).address)
        } else if let Some(port) = value.strip_prefix("0.0.0.0:") {
            self.port(name, port).address.to_string()
        } else if value.starts_with('/') {
            format!("{}/{name}{value}", self.folder.display())
        } else {
            value.replace("http://127.0.0.1:7400", &self.port("gateway", 7400).url())
        }
    }

    /// A command in the container, as by `kubectl exec`. Given the container's own arguments, it starts the container.
    fn exec<'a>(&self, name: &str, args: impl IntoIterator<Item = &'a str>) -> Command {
        let args: Vec<_> = args.into_iter().map(|arg| self.map(name, "", arg)).collect();
        let environment = variables(self.container(name));
        environment
            .fold(toolgate(&[]).args(&args), |it, (variable, value)| it.env(variable, self.map(name, variable, value)))
    }

    fn command(&self, name: &str) -> Command {
        self.exec(name, items(&self.container(name)["args"]).map(text))
    }

    async fn passes(&self, name: &str, probe: &str) -> bool {
        let probe = &self.container(name)[probe];
        if let Some(get) = probe.get("httpGet") {
            let answer = http().get(self.port(name, &get["port"]).url() + text(&get["path"])).send().await;
            return answer.is_ok_and(|answer| answer.status() == 200);
        }
        let endpoint = tonic::transport::Endpoint::try_from(self.port(name, &probe["grpc"]["port"]).url()).unwrap();
        let request = HealthCheckRequest { service: probe["grpc"]["service"].as_str().unwrap_or_default().into() };
        let answer = HealthClient::new(endpoint.connect_lazy()).check(request).await;
        answer.is_ok_and(|answer| answer.into_inner().status() == ServingStatus::Serving)
    }
}

#[tokio::test]
#[ignore = "needs helm, openssl, PostgreSQL and Redis: run scripts/test"]
async fn its_containers_as_processes_make_a_call_a_confirmation_and_an_approval() {
    let (folder, cms) = (tempfile::tempdir().unwrap(), Port::reserve());
    let manifest = folder.path().join("demo.yaml");
    fs::write(&manifest, toolgate(&["demo-cms", "--print-manifest", &cms.url()]).ok().await.stdout).unwrap();
    let manifests = format!("--set-file=manifests.demo={}", manifest.display());
    let values = "--set=networkPolicy.to.apps[0].ports[0].port=7402,secrets.secondServiceToken=true";
    let release = Release::render(&[&manifests, values]).await;
    let mut ports = Vec::new();
    for (name, pod) in release.pods() {
        let declared = items(&pod["spec"]["containers"][0]["ports"]);
        ports.extend(declared.map(|port| (format!("{name}:{}", port["containerPort"]), Port::reserve())));
    }
    let node = Node { release, folder: folder.path(), ports };

    node.issue_certificates();
    node.put("toolgate", "database-url", new_postgres_database().await);
    node.put("toolgate", "redis-url", redis_url().expose_secret());
    for key in ["master-key", "audit-key", "operator-token"] {
        node.put("toolgate", key, random_text(40));
    }
    for map in node.release.all("ConfigMap") {
        node.put(text(&map["metadata"]["name"]), "demo.yaml", text(&map["data"]["demo.yaml"]));
    }
    // Halfway through the swap of the service token: only some pods have restarted.
    let (old, new) = (random_text(40), random_text(40));
    for (name, pod) in node.release.pods() {
        let (sent, second) = if ["gating", "audit"].contains(&name) { (&new, &old) } else { (&old, &new) };
        node.put("toolgate", "service-token", sent);
        node.put("toolgate", "second-service-token", second);
        node.mount(name, pod);
    }

    // All at once, as in a cluster.
    let services: Vec<_> = node.release.pods().map(|(name, _)| name).filter(|name| *name != "apply").collect();
    let mut processes: Vec<_> = services.iter().map(|name| Process::new(name, node.command(name))).collect();
    processes.iter_mut().for_each(Process::launch);
    for name in &services {
        for probe in ["startupProbe", "livenessProbe", "readinessProbe"] {
            eventually(&format!("{name} passes its {probe}"), async || node.passes(name, probe).await.then_some(()))
                .await;
        }
        let metrics = http().get(node.port(name, 9464).url() + "/metrics").send().await.unwrap();
        assert_eq!(metrics.status(), 200, "{name}");
    }
    let gateway = node.port("gateway", 7400).url();
    let is_ready = async || http().get(format!("{gateway}/readyz")).send().await.unwrap().status() == 200;
    eventually("the services have found each other", async || is_ready().await.then_some(())).await;
    let keys = format!("--jwks-url={gateway}/.well-known/jwks.json");
    let _cms = Process::start("the CMS", toolgate(&["demo-cms", &keys, "--listen", &cms.address.to_string()])).await;

    node.command("apply").ok().await;
    let operate = async |line: &str| node.exec("gating", line.split(' ')).ok().await.stdout.trim().to_owned();
    operate("user add admin --admin").await;
    operate("tool enable publish_page delete_form").await;
    let (token, link) = (operate("token create --user admin --scope full").await, operate("sign-in-link admin").await);
    call_confirm_and_approve(&gateway, &token, &link, node.exec("gating", ["audit", "list"])).await;
    let explained = operate("explain search_pages --user admin --scope read").await;
    assert!(explained.contains(&format!("GET {}", cms.url())), "{explained}");

    // The operator token and trust in the CA are not enough without a certificate from it.
    let stranger = Authority::create().issue(&["127.0.0.1"]);
    let command = node.command("apply").env("TOOLGATE_TLS_CERT", &stranger.cert).env("TOOLGATE_TLS_KEY", &stranger.key);
    command.fails_with(&[&node.port("registry", 7401).address.to_string()]).await;
}
