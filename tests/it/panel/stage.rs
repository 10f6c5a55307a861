//! A stack, the demo CMS and a scripted model, which a browser script works from tests/clients/browser/panel-stage.js.

use serde::Deserialize;
use serde_json::{Value, json};
use tokio::process::Command;
use toolgate_scripted_model::{Release, Reply, ScriptedModel};
use toolgate_store::testing::new_postgres_database;

use crate::harness::{self, Port, Process, RedisServer, Service, Stack, Topology, eventually, run_answering, toolgate};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Request {
    /// Queues the model's replies.
    Replies(Vec<ScriptedReply>),
    /// Lets the replies that stall go on.
    Release(()),
    /// Gives all that the model has been sent.
    Prompts(()),
    /// Applies the manifest, with a model or without.
    SetModel(bool),
    /// Runs an operator's command, and gives its output.
    Operate(String),
    /// Waits until a change has been sent to the app.
    UntilSent(()),
    FreezeApp(bool),
    Kill(String),
    Restart(String),
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct ScriptedReply {
    text: String,
    calls: Vec<(String, Value)>,
    stalls: bool,
    is_cut_off: bool,
    status: Option<u16>,
}

pub struct Stage {
    stack: Stack,
    cms: Process,
    site: Port,
    model: ScriptedModel,
    release: Release,
    _redis: Option<RedisServer>,
}

impl Stage {
    pub async fn start(topology: Topology) -> Self {
        let site = Port::reserve();
        let allow_site = |service, command: harness::Command| match service {
            Service::Gateway => command.env("TOOLGATE_ALLOW_ORIGIN", site.url()),
            _ => command,
        };
        // The CMS serves only the workspace `demo`, whose limits two tests would share in one Redis.
        let redis = if topology == Topology::Separate { Some(RedisServer::start().await) } else { None };
        let stack = match &redis {
            Some(redis) => Stack::on_stores(new_postgres_database().await, redis.url.clone(), allow_site).await,
            None => Stack::start_with(topology, allow_site).await,
        };
        let model = ScriptedModel::start("openai-chat").await;
        stack.operator().await.apply_and_enable(manifest(&site, Some(&model))).await;
        stack.operate("user add admin --admin").await;
        let key = stack.operate("app-key create --label CMS --json").await.json();
        let (address, keys) = (site.address.to_string(), format!("{}/.well-known/jwks.json", stack.url()));
        let command = toolgate(&["demo-cms", "--listen", &address, "--jwks-url", &keys])
            .args(&["--gateway-url", &stack.url()])
            .env("TOOLGATE_REGISTRY_URL", stack.grpc_url(Service::Registry))
            .env("TOOLGATE_APP_KEY", key["key"].as_str().unwrap());
        let cms = Process::start("demo-cms", command).await;
        Self { stack, cms, site, model, release: Release::default(), _redis: redis }
    }

    /// Runs a script of tests/clients/browser, which must succeed.
    pub async fn play(mut self, script: &str) {
        let link = self.cms.stdout().lines().next().unwrap().rsplit(' ').next().unwrap().to_owned();
        let settings = json!({ "link": link, "isEmbedded": self.stack.topology == Topology::Embedded });
        let mut node = Command::new("node");
        node.arg(format!("browser/{script}")).env("STAGE", settings.to_string());
        run_answering(&mut node, async |request| self.answer(request).await).await;
    }

    async fn answer(&mut self, request: Request) -> Value {
        match request {
            Request::Prompts(()) => return self.model.requests().into(),
            Request::Operate(line) => return self.stack.operate(&line).await.stdout.into(),
            Request::Replies(replies) => replies.into_iter().for_each(|reply| self.queue(reply)),
            Request::Release(()) => std::mem::take(&mut self.release).release(),
            Request::SetModel(has_one) => {
                self.stack.apply(&manifest(&self.site, has_one.then_some(&self.model))).await;
            }
            Request::UntilSent(()) => {
                eventually("a change is sent", async || self.stack.audit("--status running").await.pop()).await;
            }
            Request::FreezeApp(true) => self.cms.freeze(),
            Request::FreezeApp(false) => self.cms.thaw(),
            Request::Kill(name) => self.stack.process(Service::named(&name)).kill(),
            Request::Restart(name) => self.stack.process(Service::named(&name)).restart().await,
        }
        Value::Null
    }

    fn queue(&self, ScriptedReply { text, calls, stalls, is_cut_off, status }: ScriptedReply) {
        let reply = status.map_or_else(|| Reply::text(&text), |status| Reply::error(status, "No."));
        let reply = calls.into_iter().fold(reply, |reply, (name, arguments)| reply.and_call(&name, arguments));
        let reply = if stalls { reply.stall(&self.release) } else { reply };
        self.model.queue(if is_cut_off { reply.cut_off() } else { reply });
    }
}

fn manifest(site: &Port, model: Option<&ScriptedModel>) -> String {
    let demo = toolgate_demo_cms::manifest_with_links(&site.url(), &site.url());
    let mut manifest: Value = serde_saphyr::from_str(&demo).unwrap();
    if let Some(model) = model {
        manifest["assistant"]["model"] = json!({ "api": "openai-chat", "url": model.url(), "name": "scripted" });
    }
    manifest.to_string()
}
