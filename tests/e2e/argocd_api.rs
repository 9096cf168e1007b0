//! `--applications-api argocd`, against a mock that is written from Argo CD's OpenAPI document.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::lab::{PASSWORD, PLANTED, Request, Response, Server, USER, World, chart, reference, values};

#[derive(Default)]
struct State {
    applications: Vec<Value>,
    projects: Option<Value>,
    /// The project `default` with its global projects and its own repositories. Without it, 403.
    detailed: Option<Value>,
    /// Requests for paths that end so get a 503.
    failing: Option<&'static str>,
    refreshed: Vec<String>,
    /// Applied by someone else just before the next patch.
    rival: Option<Value>,
    /// A proxy's answer to the next patch, and whether it passes the patch on.
    proxy: Option<(Response, bool)>,
}

fn error(status: u16, message: &str) -> Response {
    Response::new(status, json!({"error": message, "code": 7, "message": message}).to_string())
}

fn answer(state: &mut State, request: &Request) -> Response {
    if request.header("authorization") != format!("Bearer {PLANTED}") {
        return error(401, &format!("invalid session: {}", request.header("authorization")));
    }
    if let Some((response, passes_it_on)) = state.proxy.take_if(|_| request.method == "PATCH") {
        if passes_it_on {
            answer(state, request);
        }
        return response;
    }
    let body: Value = serde_json::from_slice(&request.body).unwrap_or_default();
    let name = match request.path.split('?').next().unwrap().strip_prefix("/argocd/api/v1/") {
        Some(path) if state.failing.is_some_and(|end| path.ends_with(end)) => return error(503, "try later"),
        Some("projects/default/detailed") => {
            return state.detailed.as_ref().map_or_else(|| error(403, "permission denied"), Response::of);
        }
        Some("applications") => return Response::of(&json!({"metadata": {}, "items": state.applications})),
        Some("projects") => return Response::of(&json!({"metadata": {}, "items": state.projects})),
        Some(path) => path.strip_prefix("applications/").unwrap(),
        None => return Response::new(200, "<html>"),
    };
    let namespace = request.query("appNamespace").map_or_else(|| body["appNamespace"].clone(), Value::from);
    let is_it = |app: &&mut Value| app["metadata"]["name"] == name && app["metadata"]["namespace"] == namespace;
    let Some(app) = state.applications.iter_mut().find(is_it) else { return error(403, "permission denied") };
    state.refreshed.extend(request.query("refresh").map(|_| name.to_owned()));
    if request.method == "PATCH" {
        assert_eq!((request.header("content-type"), &body["patchType"]), ("application/json", &json!("json")));
        state.rival.take().inspect(|change| json_patch::merge(app, change));
        let patch: json_patch::Patch = serde_json::from_str(body["patch"].as_str().unwrap()).unwrap();
        // Argo CD's library takes a missing key for null.
        let is_met = |operation: &json_patch::PatchOperation| {
            matches!(operation, json_patch::PatchOperation::Test(test) if test.value.is_null())
                && app.pointer(operation.path().as_str()).is_none()
        };
        let patch: Vec<_> = patch.0.into_iter().filter(|operation| !is_met(operation)).collect();
        if json_patch::patch(app, &patch).is_err() {
            return error(500, "testing value failed");
        }
    }
    Response::of(app)
}

/// A CI job: it has the address and a token, and no cluster.
fn job() -> (World, Arc<Mutex<State>>, Server) {
    let (mut w, state) = (World::without_cluster(), Arc::<Mutex<State>>::default());
    let served = state.clone();
    let server = Server::start(move |request| answer(&mut served.lock().unwrap(), &request));
    let address = format!("{}/argocd", server.host);
    w.set(&[
        ("APPLICATIONS_API", "argocd"),
        ("ARGOCD_SERVER", &address),
        ("ARGOCD_TOKEN", PLANTED),
        ("GIT_USERNAME", USER),
        ("GIT_PASSWORD", PASSWORD),
    ]);
    (w, state, server)
}

#[test]
#[ignore = "needs the servers"]
fn a_patch_keeps_what_another_has_just_changed() {
    let (w, state, _server) = job();
    let web = w.image("web", &["1.0.0", "1.2.0"]);
    let source = chart(&json!({"parameters": [{"name": "image.tag", "value": "1.0.0"}]}));
    state.lock().unwrap().applications.push(w.manifest("shop", &source, &web, &[("write-back-method", "argocd")]));
    let parameters = |tag: &str| json!([{"name": "replicas", "value": "3"}, {"name": "image.tag", "value": tag}]);
    state.lock().unwrap().rival = Some(json!({"spec": {"source": {"helm": {"parameters": parameters("1.0.0")}}}}));
    w.once(&[]).ends("shop updated newer-tag");
    assert_eq!(state.lock().unwrap().applications[0]["spec"]["source"]["helm"]["parameters"], parameters("1.2.0"));

    w.image("web", &["1.3.0"]);
    w.daemon(&["--interval", "100ms"]).wait_until_it_says("from 1.2.0 to 1.3.0");
}

#[test]
#[ignore = "needs the servers"]
fn a_patch_that_loses_to_a_newer_digest_leaves_it() {
    let (w, state, _server) = job();
    let web = w.image("web", &["stable"]);
    let newer = w.push("web", &["next"], "2024-02-01T00:00:00Z", &[]);
    let pinned = |tag: &str| json!({"parameters": [{"name": "image.tag", "value": tag}]});
    let list = format!("web={web}:stable");
    let rules = [("write-back-method", "argocd"), ("image-list", &list), ("update-strategy", "digest")];
    state.lock().unwrap().applications.push(w.manifest("shop", &chart(&pinned("stable")), &web, &rules));
    state.lock().unwrap().rival = Some(json!({"spec": {"source": {"helm": pinned(&format!("stable@{newer}"))}}}));
    let seen = state.clone();
    // `stable` is pushed anew just before the rival's patch.
    w.registry.intercept(move |request| {
        let moved = Request { path: request.path.replace("/stable", "/next"), ..request.clone() };
        seen.lock().unwrap().rival.is_none().then(|| crate::lab::Registry::forward(&moved))
    });
    w.once(&[]).ends("shop current up-to-date");
}

#[test]
#[ignore = "needs the servers"]
fn a_patch_counts_if_it_was_made_and_by_this_run() {
    let (w, state, _server) = job();
    let web = w.image("web", &["1.0.0", "1.2.0"]);
    let source = chart(&json!({"parameters": [{"name": "image.tag", "value": "1.0.0"}]}));
    for (proxy, ending) in [
        ((Response::new(200, r#"{"login": "/start"}"#), false), "shop failed cluster"),
        ((Response::new(504, ""), true), "shop updated newer-tag"),
        ((error(500, "testing value failed"), true), "shop current up-to-date"),
    ] {
        let applications = vec![w.manifest("shop", &source, &web, &[("write-back-method", "argocd")])];
        *state.lock().unwrap() = State { applications, proxy: Some(proxy), ..State::default() };
        w.once(&[]).ends(ending);
    }
}

#[test]
#[ignore = "needs the servers"]
fn a_push_is_followed_by_a_refresh_and_stays_within_the_project() {
    let (w, state, _server) = job();
    let web = w.image("web", &["1.0.0", "1.2.0"]);
    let repo = w.repo("config", &[("shop.yaml", &values(&web, "1.0.0"))]);
    let sources = json!([chart(&json!({"valueFiles": ["$values/shop.yaml"]})), reference(&repo)]);
    let elsewhere = |name, url: &str| {
        w.manifest(
            name,
            &json!([sources[0], {"repoURL": "https://127.0.0.1:1/a", "ref": "values"}]),
            &web,
            &[("git-repository", url)],
        )
    };
    let (stray, local) = (
        elsewhere("stray", &repo.url.replace("127.0.0.1", "localhost")),
        elsewhere("local", &repo.folder.display().to_string()),
    );
    state.lock().unwrap().applications = vec![w.manifest("shop", &sources, &web, &[]), stray, local];
    w.once(&[]).ends("local failed git, shop updated newer-tag, stray failed not-permitted");
    assert_eq!(
        (repo.read("shop.yaml"), state.lock().unwrap().refreshed.clone()),
        (values(&web, "1.2.0"), vec!["shop".to_owned()])
    );

    state.lock().unwrap().projects = Some(json!([{"metadata": {"name": "default"}, "spec": {"sourceRepos": []}}]));
    w.once(&["--match-application-name", "shop"]).ends("shop failed not-permitted");
}

#[test]
#[ignore = "needs the servers"]
fn a_project_counts_with_its_global_projects_and_its_own_repositories() {
    let (w, state, _server) = job();
    let web = w.image("web", &["1.0.0", "1.2.0"]);
    let repo = w.repo("config", &[("shop.yaml", &values(&web, "1.0.0"))]);
    let sources = json!([chart(&json!({"valueFiles": ["$values/shop.yaml"]})), reference(&repo)]);
    let project = |patterns: &[&str]| json!({"metadata": {"name": "default"}, "spec": {"sourceRepos": patterns}});
    state.lock().unwrap().applications.push(w.manifest("shop", &sources, &web, &[]));
    let (own, denial) = (json!([{"repo": repo.url}]), format!("!{}", repo.url));
    for (listed, detailed, summary) in [
        (project(&[]), json!({"project": project(&["*"])}), "shop updated newer-tag"),
        (project(&[]), json!({"project": project(&[]), "repositories": own}), "shop updated newer-tag"),
        (
            project(&["*"]),
            json!({"project": project(&["*", &denial]), "repositories": own}),
            "shop failed not-permitted",
        ),
    ] {
        state.lock().unwrap().projects = Some(json!([listed]));
        state.lock().unwrap().detailed = Some(detailed);
        w.once(&["--dry-run"]).ends(summary);
    }
    for path in ["projects", "detailed"] {
        state.lock().unwrap().failing = Some(path);
        w.once(&[]).ends("shop failed cluster").says("503");
    }
    assert_eq!(repo.count("push"), 0);

    state.lock().unwrap().failing = None;
    state.lock().unwrap().detailed = None;
    w.once(&[]).ends("shop updated newer-tag").says("could not read the global projects of default");
}

#[test]
fn a_wrong_token_or_address_is_named() {
    let (w, _state, server) = job();
    let wrong = format!("{PLANTED}-old");
    for (flag, value, words) in [
        ("--argocd-auth-token", &wrong, "is given and current"),
        ("--argocd-server-addr", &server.host, "not its API's"),
    ] {
        assert_eq!(w.once(&[flag, value]).says(words).code, 1);
    }
}
