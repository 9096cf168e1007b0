//! How real registries depart from the specification, each played by a stand-in before a real Distribution.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use crate::lab::{PLANTED, Registry, Request, Response, Run, Server, World, basic};

/// `shop` at 1.0.0, whose registry has a real 1.2.0.
fn world(annotations: &[(&str, &str)]) -> World {
    let w = World::without_cluster();
    w.shop_in_a_file(&w.image("web", &["1.0.0", "1.2.0"]), annotations);
    w
}

#[track_caller]
fn finds(run: Run, tag: &str) {
    run.ends("shop updated newer-tag").says(&format!("\\\"value\\\": \\\"{tag}\\\""));
}

/// Answers the requests for tags.
fn listing(w: &World, answer: impl Fn(&Request) -> Response + Send + Sync + 'static) {
    w.registry.intercept(move |request| request.path.contains("/tags/list").then(|| answer(request)));
}

/// 9,000 tags, with the newest on the last page.
fn many() -> Vec<String> {
    (1..9000).map(|build| format!("0.1.{build}")).chain(["1.2.0".into()]).collect()
}

/// `size` tags from `start`, and a link made by `next` if there are more.
fn page(start: usize, size: usize, next: impl Fn(usize) -> Option<String>) -> Response {
    let (tags, end) = (many(), start + size);
    let page = Response::of(&json!({"tags": tags[start..end.min(tags.len())]}));
    match next(end).filter(|_| end < tags.len()) {
        Some(target) => page.with("link", &format!("<{target}>; rel=\"next\"")),
        None => page,
    }
}

fn number(request: &Request, name: &str) -> usize {
    request.query(name).map_or(0, |text| text.parse().unwrap())
}

fn path(request: &Request) -> &str {
    request.path.split('?').next().unwrap()
}

type Quirk = (&'static str, fn(&Request) -> Response);

const WAYS_TO_PAGE: &[Quirk] = &[
    ("GHCR: its own page size, oldest first", |r| {
        page(number(r, "at"), 100, |end| Some(format!("{}?at={end}&n=100", path(r))))
    }),
    ("GHCR: a full page and no link", |r| {
        let start = r.query("last").map_or(0, |last| many().iter().position(|tag| *tag == last).unwrap() + 1);
        page(start, 1000, |_| None)
    }),
    ("Nexus group: short pages and no link", |r| {
        let start = r.query("last").map_or(0, |last| many().iter().position(|tag| *tag == last).unwrap() + 1);
        page(start, 100, |_| None)
    }),
    ("ECR: a bound on n, an opaque cursor, text/plain", |r| match number(r, "n") {
        0..=1000 => {
            let start = r.query("last").map_or(Some(0), |cursor| cursor.strip_prefix("a+b/=")?.parse().ok());
            let Some(start) = start else { return Response::new(405, "") };
            let link = |end| Some(format!("https://ecr.invalid{}?last=a%2Bb%2F%3D{end}", path(r)));
            page(start, 1000, link).with("content-type", "text/plain")
        }
        _ => Response::new(405, ""),
    }),
    ("GCR: no pages, and a map of manifests", |_| {
        Response::of(&json!({"child": [], "manifest": {"sha256:0": {"timeCreatedMs": "0"}}, "tags": many()}))
    }),
    ("ACR: an empty orderby", |r| page(number(r, "at"), 1000, |end| Some(format!("{}?at={end}&orderby=", path(r))))),
    ("Quay: no n above 100, and next_page", |r| match number(r, "n") {
        0..=100 => page(number(r, "next_page"), 500, |end| Some(format!("{}?next_page={end}", path(r)))),
        _ => Response::new(400, ""),
    }),
    ("Artifactory: a link without the repository's key", |r| match path(r) {
        "/v2/web/tags/list" => Response::new(404, ""),
        _ => page(number(r, "at"), 3000, |end| Some(format!("/v2/web/tags/list?at={end}"))),
    }),
    ("Nexus: a link to an internal path", |r| match path(r) {
        inner if inner.starts_with("/repository") => Response::new(400, ""),
        outer => page(number(r, "at"), 3000, |end| Some(format!("/repository/docker{outer}?at={end}"))),
    }),
    ("a page that only looks full, where `last` is refused", |r| match r.query("last") {
        Some(_) => Response::new(400, ""),
        None => page(8900, 100, |_| None),
    }),
    ("the same, where `last` is ignored", |_| page(8900, 100, |_| None)),
    ("caches, signatures and text that is no tag", |_| {
        let signature = format!("sha256-{}.sig", "9".repeat(64));
        Response::of(&json!({"tags": ["1.2.0", "buildcache", signature, "9.0.0\nevil: true", "9.0.0+a\"b", "1.0.0"]}))
    }),
];

#[test]
#[ignore = "needs the servers"]
fn the_newest_tag_is_found_however_the_list_is_paged() {
    let w = world(&[]);
    w.configure("limit: 0");
    for (name, answer) in WAYS_TO_PAGE {
        println!("{name}");
        listing(&w, answer);
        finds(w.dry(), "1.2.0");
    }
}

#[test]
#[ignore = "needs the servers"]
fn nothing_is_decided_on_part_of_a_list() {
    let first = |target: &str| Response::of(&json!({"tags": ["1.2.0"]})).with("link", &format!("<{target}>; rel=next"));
    let w = world(&[]);
    for (words, later) in [
        ("circle", first("?at=1")),
        ("404", Response::new(404, r#"{"errors": [{"code": "NAME_UNKNOWN"}]}"#)),
        ("not a list of tags", Response::new(200, "<html>Sign in</html>")),
        ("not a list of tags", Response::new(200, r#"{"tags": ["1.3"#)),
        ("429", Response::new(429, "<html>Slow down</html>").with("retry-after", "3600")),
        ("larger than 32 MiB", Response::new(200, vec![b' '; 33 << 20])),
    ] {
        listing(&w, move |request| if number(request, "at") == 0 { first("?at=1") } else { later.clone() });
        w.dry().ends("shop failed registry").says(words);
    }
}

#[test]
#[ignore = "needs the servers"]
fn an_empty_repository_changes_nothing() {
    let w = world(&[]);
    for answer in
        [Response::of(&json!({"tags": null})), Response::new(404, r#"{"errors": [{"code": "NAME_UNKNOWN"}]}"#)]
    {
        listing(&w, move |_| answer.clone());
        assert!(w.dry().summary().ends_with("no-candidate"));
    }
}

const BY_BUILD: [(&str, &str); 2] = [("update-strategy", "newest-build"), ("allow-tags", "regexp:^dev")];

#[test]
#[ignore = "needs the servers"]
fn a_limit_in_mid_listing_or_on_a_blob_is_waited_out() {
    let w = world(&BY_BUILD);
    w.push("web", &["dev-a"], "2024-02-01T00:00:00Z", &[]);
    let (pages, blobs) = (AtomicUsize::new(0), AtomicUsize::new(0));
    w.registry.intercept(move |request| {
        let is_first = |count: &AtomicUsize| count.fetch_add(1, Ordering::Relaxed) == 0;
        match request.query("n") {
            Some(_) => Some(Response::of(&json!({"tags": ["1.0.0"]})).with("link", "<?next_page=x>; rel=next")),
            None if request.path.contains("next_page") && is_first(&pages) => {
                Some(Response::new(429, "<html>").with("retry-after", "1"))
            }
            None => {
                (request.path.contains("/blobs/") && is_first(&blobs)).then(|| Response::new(429, "Quota exceeded"))
            }
        }
    });
    finds(w.dry(), "dev-a");
    assert_eq!(w.registry.count("next_page"), 2);
}

#[test]
#[ignore = "needs the servers"]
fn an_unchanged_digest_costs_no_pull_and_a_broken_head_is_no_obstacle() {
    let w = World::without_cluster();
    let (web, digest) = (w.image("web", &[]), w.push("web", &["1.0.0"], "2024-02-01T00:00:00Z", &[]));
    w.shop_in_a_file(&format!("{web}:1.0.0"), &[("update-strategy", "digest")]);
    w.dry().ends("shop updated new-digest").says(&digest);
    w.once(&["--file", "shop.json"]).ends("shop updated new-digest");
    let pulls = w.registry.count("GET manifests");
    w.dry().ends("shop current up-to-date");
    assert_eq!((w.registry.count("HEAD"), w.registry.count("GET manifests")), (3, pulls));
    w.shop_in_a_file(&format!("{web}:1.0.0"), &[("update-strategy", "digest")]);
    for head in [404, 200] {
        w.registry.intercept(move |request| {
            let mut answer = Registry::forward(request);
            answer.headers.remove("docker-content-digest");
            Some(if request.method == "HEAD" { Response::new(head, "") } else { answer })
        });
        w.dry().ends("shop updated new-digest").says(&digest);
    }
}

#[test]
#[ignore = "needs the servers"]
fn builds_are_read_once_and_never_guessed() {
    let w = world(&[BY_BUILD[0], BY_BUILD[1], ("platforms", "linux/s390x")]);
    w.push("web", &["dev-a", "dev-b"], "2024-02-01T00:00:00Z", &["linux/s390x", "unknown/unknown"]);
    w.push("web", &["dev-one-architecture"], "2024-03-01T00:00:00Z", &["linux/arm64"]);
    w.push("web", &["dev-not-there-yet"], "2024-04-01T00:00:00Z", &["linux/s390x"]);
    w.registry.intercept(|request| {
        let is_vague = request.path.contains("/manifests/") && !request.header("accept").contains("oci.image.index");
        (is_vague || request.path.ends_with("not-there-yet")).then(|| Response::new(404, ""))
    });
    finds(w.dry(), "dev-b");
    assert_eq!(w.registry.count("/blobs/"), 1);
    w.registry.intercept(|request| request.path.contains("/blobs/").then(|| Response::new(404, "")));
    w.dry().ends("shop failed registry");

    for time in ["1970-01-01T00:00:00Z", "2024-02-01T00:00:00Z"] {
        let w = world(&[BY_BUILD[0], BY_BUILD[1], ("platforms", "linux/s390x,linux/arm64")]);
        w.push("web", &["dev-a"], time, &["linux/s390x"]);
        w.push("web", &["dev-b"], time, &["linux/arm64"]);
        assert!(w.dry().summary().ends_with("build-time-tie"));
    }
}

#[test]
#[ignore = "needs the servers"]
fn names_reach_the_registry_as_each_expects_them() {
    let w = World::without_cluster();
    let host = w.registry.host();
    let entry = |prefix| json!({"name": prefix, "prefix": prefix, "api_url": format!("https://{host}")});
    w.file(
        "registries.conf",
        &json!({"registries": Value::from_iter(["docker.io", "harbor.invalid/proxy"].map(entry))}).to_string(),
    );
    listing(&w, |_| Response::of(&json!({"tags": ["1.2.0"]})));
    for (image, name) in [
        ("redis", "library/redis"),
        ("index.docker.io/acme/web", "acme/web"),
        ("harbor.invalid/proxy/library/web", "proxy/library/web"),
        (&format!("{host}/library/web"), "library/web"),
        (&format!("{host}/group/sub/project/web"), "group/sub/project/web"),
    ] {
        w.shop_in_a_file(image, &[]);
        finds(w.dry(), "1.2.0");
        assert_eq!(w.registry.count(&format!("/v2/{name}/tags")), 1, "{image}");
    }
}

#[test]
#[ignore = "needs the servers"]
fn a_token_from_another_host_is_kept_and_renewed_once() {
    let mut w = world(&[("pull-secret", "env:LOGIN"), BY_BUILD[0]]);
    w.push("web", &["1.3.0"], "2024-02-01T00:00:00Z", &[]);
    w.set(&[("LOGIN", &format!("deploy:{PLANTED}"))]);
    let (issued, scope) = (std::sync::Arc::new(AtomicUsize::new(0)), format!("repository:{}/web:pull", w.namespace));
    let count = issued.clone();
    let service = Server::start(move |request| {
        assert_eq!(
            (request.header("authorization"), request.query("scope")),
            (&*basic("deploy", PLANTED), Some(scope.clone()))
        );
        Response::of(
            &json!({"token": format!("{PLANTED}-{}", count.fetch_add(1, Ordering::Relaxed)), "expires_in": 300}),
        )
    });
    let denial =
        Response::new(401, "").with("www-authenticate", &format!("Bearer realm=\"https://{}/jwt/auth\"", service.host));
    let challenge = denial.clone();
    // The first token is good for the list, and then revoked.
    w.registry.intercept(move |request| {
        let wanted = format!("Bearer {PLANTED}-{}", usize::from(!request.path.contains("/tags/")));
        (request.header("authorization") != wanted).then(|| challenge.clone())
    });
    finds(w.dry(), "1.3.0");
    assert_eq!(issued.swap(0, Ordering::Relaxed), 2);
    let challenge = denial.clone();
    w.registry.intercept(move |_| Some(challenge.clone()));
    w.dry().ends("shop failed credentials");
    assert_eq!(issued.load(Ordering::Relaxed), 2);

    w.registry.intercept(move |request| match request.header("authorization") {
        "" => Some(denial.clone()),
        sent => Some(Response::new(400, json!({"errors": [{"message": format!("bad {sent}")}]}).to_string())),
    });
    w.dry().ends("shop failed registry").says("bad Bearer [hidden]");
}

/// Tags need a token for just the first actions, and all else one for the second. A token is its scope and its login,
/// and only `login` gets in. A token for other actions gets `status`.
fn scoped(w: &World, actions: [&'static str; 2], login: String, status: u16) {
    let (host, name) = (w.registry.host().to_owned(), format!("{}/web", w.namespace));
    w.registry.intercept(move |request| {
        let sent = request.header("authorization");
        if path(request) == "/token" {
            let token = format!("{}-{}", request.query("scope").unwrap(), sent == login);
            return Some(Response::of(&json!({"token": token})));
        }
        let scope = format!("repository:{name}:{}", actions[usize::from(!request.path.contains("/tags/"))]);
        let challenge = format!("Bearer realm=\"https://{host}/token\",scope=\"{scope},push\"");
        let denial = Response::new(if sent.is_empty() { 401 } else { status }, "").with("www-authenticate", &challenge);
        (sent != format!("Bearer {scope}-true")).then_some(denial)
    });
}

#[test]
#[ignore = "needs the servers"]
fn each_scope_that_a_challenge_names_gets_one_token() {
    for (actions, status, tokens) in [
        (["pull", "pull"], 401, 1),
        (["metadata_read", "pull"], 401, 2),
        (["read", "read"], 401, 2),
        (["pull", "content_read"], 403, 2),
    ] {
        let w = world(&BY_BUILD);
        w.push("web", &["dev-a"], "2024-02-01T00:00:00Z", &[]);
        w.push("web", &["dev-b"], "2024-03-01T00:00:00Z", &[]);
        scoped(&w, actions, String::new(), status);
        finds(w.dry(), "dev-b");
        assert_eq!([w.registry.count("/token"), w.registry.count("/tags/")], [tokens, 2], "{actions:?}");
    }
}

#[test]
#[ignore = "needs the servers"]
fn a_token_for_a_named_scope_serves_only_its_own_login() {
    let mut w = World::new();
    let (repo, web) = w.shop(&[("pull-secret", "env:LOGIN")]);
    repo.commit("main", &[("wiki.yaml", &crate::lab::values(&web, "1.0.0"))]);
    w.ref_app("wiki", &repo, &web, &[]);
    w.set(&[("LOGIN", &format!("deploy:{PLANTED}"))]);
    scoped(&w, ["metadata_read", "pull"], basic("deploy", PLANTED), 401);
    w.once(&["--allow-credential-source", "env:LOGIN"]).ends("shop updated newer-tag, wiki failed credentials");
}

#[test]
#[ignore = "needs the servers"]
fn a_login_does_not_follow_a_redirect() {
    let mut w = world(&[("pull-secret", "env:LOGIN"), BY_BUILD[0]]);
    w.push("web", &["1.3.0"], "2024-02-01T00:00:00Z", &[]);
    w.set(&[("LOGIN", &format!("robot:{PLANTED}"))]);
    let storage = Server::start(|request| match request.header("authorization") {
        "" => Registry::forward(&request),
        _ => Response::new(400, ""),
    });
    w.registry.intercept(move |request| match request.header("authorization") {
        "" => Some(Response::new(401, "").with("www-authenticate", "Basic")),
        _ => request
            .path
            .contains("/blobs/")
            .then(|| Response::new(307, "").with("location", &format!("https://{}{}", storage.host, request.path))),
    });
    finds(w.dry(), "1.3.0");
}

#[test]
#[ignore = "needs the servers"]
fn tls_is_checked_unless_the_operator_says_otherwise() {
    let mut w = world(&[]);
    let other = rcgen::generate_simple_self_signed(["other".into()]).unwrap().cert.pem();
    w.set(&[("SSL_CERT_FILE", &w.file("other.pem", &other).display().to_string())]);
    w.dry().ends("shop failed registry").says("ca_file");
    for keys in ["ca_file: ca.pem", &format!("ca_data: {}", json!(w.read("ca.pem"))), "insecure: yes, ping: no"] {
        w.configure(keys);
        finds(w.dry(), "1.2.0");
    }
}
