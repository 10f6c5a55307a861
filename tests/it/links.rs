//! What joins the parts in production: TLS between services and to stores and apps, replicas, and rolling restarts.

mod mutual_tls;
mod restarts;
mod settings;
mod stores;
mod upstream_ca;

use crate::harness::Scene;

/// What the tests' certificates name.
const LOOPBACK: &[&str] = &["127.0.0.1"];

/// Points the upstream at `url`, with one more `key`. A move switches off its tools and voids its credentials.
async fn move_app(scene: &Scene, url: &str, key: &str) {
    scene.stack.apply(&Scene::manifest(&scene.workspace, url, &format!("{key}{}", Scene::PAGES))).await;
    scene.stack.operate("tool enable get_page create_page").await;
    scene.stack.store_credential("editor --upstream app", Scene::CREDENTIAL).await;
}
