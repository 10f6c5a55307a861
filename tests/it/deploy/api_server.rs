//! A real kube-apiserver and etcd on loopback judge the rendered chart. No controller runs, so no pod is made.

use std::{fs, path::Path};

use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::process::Child;

use super::{
    chart::{BARE, EVERYTHING, NAMESPACE, OWN_CERTIFICATE, Release},
    text, tool,
};
use crate::harness::{Answer, Authority, Command, Port, eventually, random_text};

struct ApiServer {
    _processes: [Child; 2],
    folder: TempDir,
    url: String,
    client: reqwest::Client,
    token: String,
}

fn spawn(name: &str, command: Command, folder: &Path) -> Child {
    let log = fs::File::create(folder.join(name).with_extension("log")).unwrap();
    let mut command = tokio::process::Command::from(command.prepare());
    command.current_dir(folder).stdout(log.try_clone().unwrap()).stderr(log).kill_on_drop(true).spawn().unwrap()
}

impl ApiServer {
    async fn start() -> Self {
        let (folder, certificate) = (tempfile::tempdir().unwrap(), Authority::create().issue(&["127.0.0.1"]));
        let [port, store, store_peer] = [(); 3].map(|()| Port::reserve());
        let etcd = tool("etcd").args(&[
            "--data-dir=etcd".to_owned(),
            format!("--listen-client-urls={}", store.url()),
            format!("--advertise-client-urls={}", store.url()),
            format!("--listen-peer-urls={}", store_peer.url()),
            format!("--initial-advertise-peer-urls={}", store_peer.url()),
            format!("--initial-cluster=default={}", store_peer.url()),
        ]);
        let token = random_text(40);
        fs::write(folder.path().join("tokens.csv"), format!("{token},admin,1,system:masters\n")).unwrap();
        let [cert, key, _] = certificate.files().map(Path::display);
        let server = tool("kube-apiserver")
            .args(&["--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none"])
            .args(&["--token-auth-file=tokens.csv", "--authorization-mode=RBAC", "--allow-privileged"])
            .args(&["--service-account-issuer=test", "--service-cluster-ip-range=10.0.0.0/24"])
            // A controller would make the namespace's default account.
            .args(&["--disable-admission-plugins=ServiceAccount"])
            .args(&[
                format!("--etcd-servers={}", store.url()),
                format!("--secure-port={}", port.address.port()),
                format!("--tls-cert-file={cert}"),
                format!("--tls-private-key-file={key}"),
                format!("--service-account-key-file={cert}"),
                format!("--service-account-signing-key-file={key}"),
            ]);
        let ca = reqwest::Certificate::from_pem(&fs::read(&certificate.ca).unwrap()).unwrap();
        let api = Self {
            _processes: [spawn("etcd", etcd, folder.path()), spawn("kube-apiserver", server, folder.path())],
            folder,
            url: format!("https://{}", port.address),
            client: reqwest::Client::builder().tls_certs_only([ca]).no_proxy().build().unwrap(),
            token,
        };
        api.wait_for("/readyz").await;
        api
    }

    async fn wait_for(&self, path: &str) {
        eventually(&format!("the API server has {path}"), async || {
            let answer = self.client.get(format!("{}{path}", self.url)).bearer_auth(&self.token).send().await;
            answer.ok().filter(|answer| answer.status() == 200)
        })
        .await;
    }

    async fn create(&self, object: &Value, query: &str) -> Answer {
        let url = format!("{}{}?fieldValidation=Strict{query}", self.url, collection(object));
        Answer::to(self.client.post(url).bearer_auth(&self.token).json(object)).await
    }

    /// Creates it, and gives the warnings.
    async fn accept(&self, object: &Value, query: &str) -> Vec<String> {
        let answer = self.create(object, query).await;
        assert_eq!(answer.status, 201, "{}: {}", object["kind"], answer.body);
        answer.headers.get_all("warning").iter().map(|warning| warning.to_str().unwrap().into()).collect()
    }

    /// Stands in for an operator's definition of this object's kind, and takes any `spec`.
    async fn define(&self, object: &Value) {
        let (group, version) = text(&object["apiVersion"]).split_once('/').unwrap();
        let schema = json!({ "openAPIV3Schema": { "type": "object", "x-kubernetes-preserve-unknown-fields": true } });
        let definition = json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": { "name": format!("{}.{group}", plural(object)) },
            "spec": {
                "group": group,
                "scope": "Namespaced",
                "names": { "kind": object["kind"], "plural": plural(object) },
                "versions": [{ "name": version, "served": true, "storage": true, "schema": schema }],
            },
        });
        self.accept(&definition, "").await;
        self.wait_for(&collection(object)).await;
    }
}

impl Drop for ApiServer {
    fn drop(&mut self) {
        for log in ["etcd.log", "kube-apiserver.log"].iter().filter(|_| std::thread::panicking()) {
            eprintln!("---- {log} ----\n{}", fs::read_to_string(self.folder.path().join(log)).unwrap_or_default());
        }
    }
}

fn plural(object: &Value) -> String {
    match text(&object["kind"]) {
        "Ingress" => "ingresses".into(),
        "NetworkPolicy" => "networkpolicies".into(),
        kind => kind.to_lowercase() + "s",
    }
}

fn collection(object: &Value) -> String {
    let version = text(&object["apiVersion"]);
    let root = if version.contains('/') { "apis" } else { "api" };
    let namespace = object["metadata"]["namespace"].as_str().map(|name| format!("/namespaces/{name}"));
    format!("/{root}/{version}{}/{}", namespace.unwrap_or_default(), plural(object))
}

#[tokio::test]
#[ignore = "needs helm, openssl, etcd and kube-apiserver: run scripts/test"]
async fn it_accepts_the_chart_with_no_warning_where_it_warns_of_a_privileged_pod() {
    const DRY: &str = "&dryRun=All";
    let (api, everything) = tokio::join!(ApiServer::start(), Release::render(EVERYTHING));
    let metadata = json!({ "name": NAMESPACE, "labels": { "pod-security.kubernetes.io/warn": "restricted" } });
    api.accept(&json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": metadata }), "").await;
    for kind in ["Issuer", "Certificate", "PodMonitor", "PrometheusRule"] {
        api.define(everything.all(kind).next().unwrap()).await;
    }

    let mut privileged = everything.all("Deployment").next().unwrap().clone();
    privileged["spec"]["template"]["spec"]["containers"][0]["securityContext"] = json!({ "privileged": true });
    let metadata = json!({ "name": "privileged", "namespace": NAMESPACE });
    let pod = json!({ "apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": privileged["spec"]["template"]["spec"] });
    for object in [&privileged, &pod] {
        let warnings = api.accept(object, DRY).await.concat();
        assert!(warnings.contains("restricted") && warnings.contains("privileged=true"), "{warnings}");
    }
    privileged["spec"]["replica"] = 1.into();
    assert_eq!(api.create(&privileged, DRY).await.status, 400, "a misspelt field");

    for (flags, query) in [(EVERYTHING, DRY), (OWN_CERTIFICATE, DRY), (BARE, DRY), (&[], "")] {
        for object in Release::render(flags).await.0 {
            assert_eq!(api.accept(&object, query).await, [""; 0], "{} {}", object["kind"], object["metadata"]);
        }
    }
}
