//! Charts are fetched from HTTP repositories and from the registry, with the right login and no more often than needed.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use crate::lab::{Host, PLANTED, Repo, Response, TLS, World, basic, gzip, pack, reference};

const UNTOUCHED: &str = "replicas: 2\n";
const WRITTEN: &str = "replicas: 2\nworker:\n  image:\n    tag: 1.2.0\n";
const INDEX: &str = "/charts/index.yaml";
const ARCHIVE: &str = "/charts/shop-1.0.0.tgz";

/// Only this chart says that `web` is the worker's image.
fn archive(version: &str, web: &str) -> Vec<u8> {
    let pod = "kind: Pod\napiVersion: v1\nmetadata: {name: p}\nspec:\n  containers:\n  \
        - image: {{ .Values.worker.image.repository }}:{{ .Values.worker.image.tag }}\n";
    let files = [
        ("shop/Chart.yaml", format!("{{apiVersion: v2, name: shop, version: {version}}}")),
        ("shop/values.yaml", format!("worker:\n  image:\n    repository: {web}\n    tag: 1.0.0\n")),
        ("shop/templates/pod.yaml", pod.to_owned()),
    ];
    pack(&files)
}

impl Host {
    /// With version 1.0.0.
    fn with_chart(password: Option<&'static str>, web: &str) -> Self {
        let host = Self::start(password);
        host.list(&[("1.0.0", "shop-1.0.0.tgz")]);
        host.put(ARCHIVE, Response::new(200, archive("1.0.0", web)));
        host
    }

    fn list(&self, versions: &[(&str, &str)]) {
        let entries: Vec<_> =
            versions.iter().map(|(version, url)| format!("  - version: {version}\n    urls:\n    - {url}\n")).collect();
        self.put(INDEX, Response::new(200, format!("apiVersion: v1\nentries:\n  shop:\n{}", entries.concat())));
    }
}

/// The image, and a repository with a values file for each name.
fn shops(w: &World, names: &[&str]) -> (String, Repo) {
    let files: Vec<_> = names.iter().map(|name| format!("{name}.yaml")).collect();
    let files: Vec<_> = files.iter().map(|file| (file.as_str(), UNTOUCHED)).collect();
    (w.image("web", &["1.0.0", "1.2.0"]), w.repo("config", &files))
}

fn sources(name: &str, url: &str, version: &str, repo: &Repo) -> Value {
    let helm = json!({"valueFiles": [format!("$values/{name}.yaml")]});
    json!([{"repoURL": url, "chart": "shop", "targetRevision": version, "helm": helm}, reference(repo)])
}

/// The Applications whose tag went where only the chart shows.
fn with_chart_read<'a>(repo: &Repo, names: &[&'a str]) -> Vec<&'a str> {
    names.iter().copied().filter(|name| repo.read(&format!("{name}.yaml")) == WRITTEN).collect()
}

fn login(w: &World, name: &str, mut fields: Value) {
    json_patch::merge(&mut fields, &json!({"username": "reader", "password": PLANTED}));
    w.secret(name, Some("repository"), &fields);
}

/// Gives the chart's repository in the registry, with no scheme.
fn push(w: &World, versions: &[&str], web: &str) -> String {
    w.push_charts(versions.iter().map(|version| archive(version, web)))
}

#[test]
#[ignore = "needs the servers"]
fn idle_cycles_fetch_no_archive_and_only_a_range_asks_for_the_index_again() {
    let (w, names) = (World::new(), ["a", "b", "c"]);
    let (web, repo) = shops(&w, &names);
    let [pinned, ranged] = [(); 2].map(|()| Host::with_chart(None, &web));
    for (name, host, version) in [("a", &pinned, "1.0.0"), ("b", &pinned, "1.0.0"), ("c", &ranged, "1.x")] {
        w.app(name, &sources(name, &host.url(), version, &repo), &web, &[]);
    }
    let daemon = w.daemon(&["--interval", "200ms"]);
    daemon.cycles(5);
    assert_eq!(with_chart_read(&repo, &names), names);
    assert_eq!(pinned.logins().len(), 2);
    assert!(ranged.count(INDEX, 200) == 1 && ranged.count(INDEX, 304) > 0 && ranged.count(ARCHIVE, 200) == 1);

    ranged.put("/charts/new.tgz", Response::new(200, archive("1.1.0", &web)));
    let index = json!({"apiVersion": "v1", "entries": {"shop": [{"version": "1.1.0", "urls": ["new.tgz"]}]}});
    ranged.put(INDEX, Response::new(200, gzip(index.to_string().as_bytes())).with("content-encoding", "gzip"));
    daemon.cycles(3);
    assert_eq!(ranged.count("/charts/new.tgz", 200), 1);
}

#[test]
#[ignore = "needs the servers"]
fn a_chart_is_read_only_by_projects_that_have_its_login_and_permit_it() {
    let (w, names) = (World::new(), ["default", "other", "strict"]);
    let (web, repo) = shops(&w, &names);
    let (private, public) = (Host::with_chart(Some(PLANTED), &web), Host::with_chart(None, &web));
    login(&w, "charts", json!({"type": "helm", "url": private.url(), "project": "default"}));
    w.create("AppProject", "other", &json!({"spec": {"sourceRepos": ["*"]}}));
    w.create("AppProject", "strict", &json!({"spec": {"sourceRepos": [repo.url]}}));
    let daemon = w.daemon(&["--interval", "200ms"]);
    for (name, host) in names.into_iter().zip([&private, &private, &public]) {
        let mut app = w.manifest(name, &sources(name, &host.url(), "1.0.0", &repo), &web, &[]);
        app["spec"]["project"] = name.into();
        app["status"] = json!({"summary": {"images": [format!("{web}:1.0.0")]}});
        w.create("Application", name, &app);
        daemon.cycles(3);
    }
    assert_eq!(with_chart_read(&repo, &names), ["default"]);
    assert_eq!((public.logins().len(), private.count(ARCHIVE, 200)), (0, 1));
    assert_eq!((daemon.count("its defaults are left out"), daemon.count(PLANTED)), (2, 0));
}

#[test]
#[ignore = "needs the servers"]
fn a_login_follows_the_index_only_with_pass_credentials_and_no_redirect() {
    let (w, names) = (World::new(), ["listed", "passed", "redirected"]);
    let (web, repo) = shops(&w, &names);
    let [listed, passed, last] = [(); 3].map(|()| Host::with_chart(None, &web));
    let home = Host::start(Some(PLANTED));
    let at = |host: &Host| format!("https://{}{ARCHIVE}", host.server.host);
    home.list(&[("1.0.0", &at(&listed)), ("2.0.0", &at(&passed)), ("3.0.0", "moved.tgz")]);
    home.put("/charts/moved.tgz", Response::new(302, "").with("location", &at(&last)));
    passed.put(ARCHIVE, Response::new(307, "").with("location", &at(&last)));
    w.secret(
        "charts",
        Some("repo-creds"),
        &json!({"type": "helm", "url": home.url(), "username": "reader", "password": PLANTED}),
    );
    for (name, version) in names.into_iter().zip(["1.0.0", "2.0.0", "3.0.0"]) {
        let mut sources = sources(name, &home.url(), version, &repo);
        sources[0]["helm"]["passCredentials"] = (name == "passed").into();
        w.app(name, &sources, &web, &[]);
    }
    w.once(&[]);
    assert_eq!(with_chart_read(&repo, &names), names);
    assert_eq!([listed.logins(), passed.logins(), last.logins()], [vec![false], vec![true], vec![false, false]]);
    assert_eq!(home.count(INDEX, 200), 1);
}

#[test]
#[ignore = "needs the servers"]
fn what_is_denied_or_missing_is_opaque_and_what_is_broken_fails() {
    let cases = [
        ("a-denied", INDEX, Response::new(403, ""), None),
        ("b-missing", INDEX, Response::new(404, ""), None),
        ("c-no-version", INDEX, Response::new(200, "entries: {}"), None),
        ("d-on-disk", INDEX, Response::new(200, "entries: {shop: [{version: 1.0.0, urls: ['file:///x.tgz']}]}"), None),
        ("e-down", INDEX, Response::new(503, ""), Some("503")),
        ("f-busy", ARCHIVE, Response::new(429, ""), Some("429")),
        ("g-index", INDEX, Response::new(200, "entries: {shop: ["), Some("its index is not valid YAML")),
        ("h-circle", INDEX, Response::new(302, "").with("location", INDEX), Some("redirected more than")),
        ("i-corrupt", ARCHIVE, Response::new(200, &archive("1.0.0", "")[..100]), Some("its archive is corrupt")),
        ("j-huge", ARCHIVE, Response::new(200, vec![0; 21 << 20]), Some("larger than 20 MiB")),
    ];
    let w = World::new();
    let (web, repo) = shops(&w, &cases.each_ref().map(|case| case.0));
    let _hosts = cases.each_ref().map(|(name, path, response, _)| {
        let host = Host::with_chart(None, &web);
        host.put(path, response.clone());
        w.app(name, &sources(name, &host.url(), "1.0.0", &repo), &web, &[]);
        host
    });
    let report = w.once(&[]).report();
    for ((name, _, _, words), result) in cases.iter().zip(report["results"].as_array().unwrap()) {
        let file = repo.read(&format!("{name}.yaml"));
        match words {
            None => assert_eq!(file, "replicas: 2\nimage:\n  tag: 1.2.0\n", "{result}"),
            Some(words) => {
                assert!(result["code"] == "chart" && result["reason"].as_str().unwrap().contains(words), "{result}");
                assert_eq!(file, UNTOUCHED);
            }
        }
    }
}

#[test]
#[ignore = "needs the servers"]
fn a_host_that_never_answers_is_tried_once_for_all_its_charts() {
    let (w, names) = (World::new(), ["a", "b", "c"]);
    let (web, repo) = shops(&w, &names);
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let (host, tries) = (listener.local_addr().unwrap(), Arc::new(AtomicUsize::new(0)));
    let counted = tries.clone();
    std::thread::spawn(move || {
        listener.incoming().inspect(|_| _ = counted.fetch_add(1, Ordering::Relaxed)).collect::<Vec<_>>()
    });
    for name in names {
        w.app(name, &sources(name, &format!("https://{host}/{name}"), "1.0.0", &repo), &web, &[]);
    }
    w.once(&[]).ends("a updated newer-tag, b updated newer-tag, c updated newer-tag").says("cannot be reached");
    assert_eq!(tries.load(Ordering::Relaxed), 1);
}

#[test]
#[ignore = "needs the servers"]
fn a_registry_serves_each_spelling_and_a_range_with_argo_cds_login() {
    let (w, names) = (World::new(), ["bare", "indexed", "range", "whole"]);
    let (web, repo) = shops(&w, &names);
    let charts = push(&w, &["1.0.0+b.3", "2.0.0"], &web);
    w.registry.intercept(|request| {
        let is_denied =
            request.path.contains("/charts/") && request.header("authorization") != basic("reader", PLANTED);
        is_denied.then(|| Response::new(401, "").with("www-authenticate", "Basic"))
    });
    login(&w, "registry", json!({"type": "helm", "enableOCI": "true", "url": charts}));
    let index = Host::start(Some(PLANTED));
    index.list(&[("2.0.0", &format!("oci://{charts}/shop:2.0.0"))]);
    login(&w, "index", json!({"type": "helm", "url": index.url()}));
    let mut whole = sources("whole", &format!("oci://{charts}/shop"), "1.0.0_b.3", &repo);
    json_patch::merge(&mut whole[0], &json!({"chart": null, "path": "."}));
    let mut indexed = sources("indexed", &index.url(), "2.0.0", &repo);
    indexed[0]["helm"]["passCredentials"] = true.into();
    let all = [sources("bare", &charts, "1.0.0+b.3", &repo), indexed, sources("range", &charts, "1.x", &repo), whole];
    for (name, sources) in names.into_iter().zip(all) {
        w.app(name, &sources, &web, &[]);
    }
    w.once(&[]);
    assert_eq!(with_chart_read(&repo, &names), names);
    assert_eq!(w.registry.count("/charts/shop/blobs/"), 2);
}

#[test]
#[ignore = "needs the servers"]
fn a_layer_with_another_digest_fails() {
    let w = World::new();
    let (web, repo) = shops(&w, &["shop"]);
    w.app("shop", &sources("shop", &push(&w, &["1.0.0"], &web), "1.0.0", &repo), &web, &[]);
    let other = archive("9.0.0", &web);
    w.registry
        .intercept(move |request| request.path.contains("/shop/blobs/").then(|| Response::new(200, other.clone())));
    w.once(&[]).ends("shop failed chart").says("does not have that digest");
}

#[test]
#[ignore = "needs the servers"]
fn a_dependency_finds_its_repository_by_name_and_its_ca_in_the_config_map() {
    let mut w = World::new();
    let web = w.image("web", &["1.0.0", "1.2.0"]);
    let host = Host::with_chart(Some(PLANTED), &web);
    login(&w, "charts", json!({"type": "helm", "name": "ours", "url": host.url()}));
    w.env.remove("SSL_CERT_FILE");
    w.create("ConfigMap", "argocd-tls-certs-cm", &json!({"data": {"127.0.0.1": TLS.ca}}));
    let chart = "{apiVersion: v2, name: all, version: 1.0.0, dependencies: [{name: shop, version: 1.0.0, repository: '@ours'}]}";
    let repo = w.repo("config", &[("all/Chart.yaml", chart), ("all/values.yaml", UNTOUCHED)]);
    w.app("all", &crate::lab::folder(&repo, "all"), &web, &[("write-back-target", "helmvalues")]);
    w.once(&[]).ends("all updated newer-tag");
    assert_eq!(repo.read("all/values.yaml"), "replicas: 2\nshop:\n  worker:\n    image:\n      tag: 1.2.0\n");
}

#[test]
#[ignore = "needs the servers"]
fn without_a_cluster_helms_own_files_give_the_logins() {
    let (mut w, names) = (World::without_cluster(), ["http", "oci"]);
    let (web, repo) = shops(&w, &names);
    w.set(&[("GIT_USERNAME", crate::lab::USER), ("GIT_PASSWORD", crate::lab::PASSWORD)]);
    let (host, charts) = (Host::with_chart(Some(PLANTED), &web), push(&w, &["1.0.0"], &web));
    w.registry.intercept(|request| {
        let is_denied =
            request.path.contains("/charts/") && request.header("authorization") != basic("reader", PLANTED);
        is_denied.then(|| Response::new(401, "").with("www-authenticate", "Basic"))
    });
    let entry = json!({"name": "ours", "url": host.url(), "username": "reader", "password": PLANTED, "caFile": ""});
    w.file(".config/helm/repositories.yaml", &json!({"repositories": [entry]}).to_string());
    let auths = json!({"auths": {w.registry.host(): {"username": "reader", "password": PLANTED}}});
    w.file(".config/helm/registry/config.json", &auths.to_string());
    for (name, url) in names.into_iter().zip([host.url(), charts]) {
        let app = w.manifest(name, &sources(name, &url, "1.0.0", &repo), &web, &[]);
        w.file(&format!("apps/{name}.json"), &app.to_string());
    }
    w.once(&["--file", "apps"]);
    assert_eq!(with_chart_read(&repo, &names), names);
}
