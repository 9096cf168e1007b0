//! What a long-running process keeps, in memory and on disk.

use serde_json::json;

use crate::lab::{Response, World, values};

#[test]
#[ignore = "needs the servers"]
fn a_schema_1_answer_hides_the_image_neither_elsewhere_nor_later() {
    let w = World::new();
    let [copy, web] = ["copy", "web"].map(|name| w.image(name, &["1.0.0"]));
    let [digest, same] = ["copy", "web"].map(|name| w.push(name, &["1.2.0"], "2024-02-02T00:00:00Z", &[]));
    assert_eq!(digest, same);
    w.registry.intercept(move |request| {
        let is_asked = request.path.ends_with(&format!("/copy/manifests/{digest}"));
        is_asked.then(|| Response::of(&json!({"schemaVersion": 1, "name": "copy", "fsLayers": []})))
    });
    let repo = w.repo("config", &[("copy.yaml", &values(&copy, "1.0.0")), ("web.yaml", &values(&web, "1.0.0"))]);
    w.ref_app("copy", &repo, &copy, &[("update-strategy", "newest-build")]);
    let daemon = w.daemon(&["--interval", "200ms"]);
    daemon.cycles(1);
    assert_eq!(repo.read("copy.yaml"), values(&copy, "1.0.0"));
    w.ref_app("web", &repo, &web, &[("update-strategy", "newest-build")]);
    repo.wait_for_tag("web.yaml", "1.2.0");
    w.registry.intercept(|_| None);
    repo.wait_for_tag("copy.yaml", "1.2.0");
}
