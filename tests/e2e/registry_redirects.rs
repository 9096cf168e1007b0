//! Registries and token services that redirect: what is answered elsewhere, and what never goes there.

use serde_json::json;

use crate::lab::{PLANTED, Registry, Request, Response, Server, World, basic, values};

const UPDATED: &str = "shop updated newer-tag";

fn redirect(host: &str, path: &str) -> Response {
    Response::new(307, "").with("location", &format!("https://{host}{path}"))
}

/// `shop` under `newest-build` with a login, and a newer build.
fn world() -> World {
    let mut w = World::without_cluster();
    let annotations = [("pull-secret", "env:LOGIN"), ("update-strategy", "newest-build")];
    w.shop_in_a_file(&w.image("web", &["1.0.0"]), &annotations);
    w.push("web", &["1.3.0"], "2024-02-01T00:00:00Z", &[]);
    w.set(&[("LOGIN", &format!("robot:{PLANTED}"))]);
    w
}

/// The registry wants the login, and then redirects every request.
fn redirect_all(w: &World, host: &str, before_path: &'static str) {
    let host = host.to_owned();
    w.registry.intercept(move |request| {
        Some(if request.header("authorization") == basic("robot", PLANTED) {
            redirect(&host, &format!("{before_path}{}", request.path))
        } else {
            Response::new(401, "").with("www-authenticate", "Basic")
        })
    });
}

#[test]
#[ignore = "needs the servers"]
fn another_hosts_challenge_is_answered_once_and_without_the_login() {
    let (w, other) = (world(), Registry::start());
    let scope = format!("repository:{}/web:pull", w.namespace);
    other.intercept(move |request| match (request.path.starts_with("/token"), request.header("authorization")) {
        (true, "") if request.query("scope").as_ref() == Some(&scope) => {
            Some(Response::of(&json!({"token": "public"})))
        }
        (false, "") => Some(Response::new(401, "").with("www-authenticate", r#"Bearer realm="/token""#)),
        (false, "Bearer public") => None,
        _ => Some(Response::new(400, "")),
    });
    redirect_all(&w, other.host(), "");
    w.dry().ends(UPDATED);
    assert_eq!([other.count("/token"), other.count("/tags/"), w.registry.count("/tags/")], [1, 2, 2]);

    other.require("robot", PLANTED);
    w.dry().ends("shop failed credentials").says(&format!("it redirects to https://{}", other.host())).says("api_url");
}

#[test]
#[ignore = "needs the servers"]
fn a_login_does_not_come_back_when_the_other_host_redirects_to_itself() {
    let w = world();
    let other = Server::start(|request| match request.path.strip_prefix("/moved") {
        _ if !request.header("authorization").is_empty() => Response::new(400, ""),
        Some(path) => Response::new(307, "").with("location", path),
        None => Registry::forward(&request),
    });
    redirect_all(&w, &other.host, "/moved");
    w.dry().ends(UPDATED);
}

#[test]
#[ignore = "needs the servers"]
fn a_login_follows_a_redirect_on_its_own_host_up_to_the_limit() {
    let w = world();
    let host = w.registry.host().to_owned();
    w.registry.intercept(move |request| {
        let sent = request.header("authorization");
        Some(match request.path.strip_prefix("/moved") {
            Some(path) if path.starts_with("/token") && sent == basic("robot", PLANTED) => {
                Response::of(&json!({"token": PLANTED}))
            }
            Some(path) if sent == format!("Bearer {PLANTED}") => {
                Registry::forward(&Request { path: path.into(), ..request.clone() })
            }
            Some(_) => Response::new(401, "").with("www-authenticate", r#"Bearer realm="/token""#),
            None => redirect(&host, &format!("/moved{}", request.path)),
        })
    });
    w.dry().ends(UPDATED);
    w.registry.intercept(|request| Some(Response::new(302, "").with("location", &request.path)));
    w.dry().ends("shop failed registry").says("limit of 10");
}

#[test]
#[ignore = "needs the servers"]
fn a_refresh_token_does_not_follow_its_token_service_to_another_host() {
    let w = World::without_cluster();
    w.shop_in_a_file(&w.image("web", &["1.0.0", "1.2.0"]), &[]);
    w.file(".docker/config.json", &json!({"auths": {w.registry.host(): {"identitytoken": PLANTED}}}).to_string());
    let other = Server::start(|request| match request.body[..] {
        [] => Response::of(&json!({"token": "public"})),
        _ => Response::new(400, ""),
    });
    w.registry.intercept(move |request| match (&*request.path, request.header("authorization")) {
        ("/token", _) => Some(redirect(&other.host, "/token")),
        (_, "Bearer public") => None,
        _ => Some(Response::new(401, "").with("www-authenticate", r#"Bearer realm="/token""#)),
    });
    w.dry().ends(UPDATED);
}

#[test]
#[ignore = "needs the servers"]
fn a_busy_host_behind_a_redirect_is_left_alone_and_the_registry_is_not() {
    let (w, busy) = (World::new(), Registry::start());
    let (repo, _) = w.shop(&[]);
    let job = w.image("job", &["1.0.0"]);
    repo.commit("main", &[("batch.yaml", &values(&job, "1.0.0"))]);
    w.ref_app("batch", &repo, &job, &[]);
    busy.intercept(|_| Some(Response::new(429, "").with("retry-after", "3600")));
    let host = busy.host().to_owned();
    w.registry.intercept(move |request| request.path.contains("/web/").then(|| redirect(&host, &request.path)));
    let daemon = w.daemon(&["--interval", "1s"]);
    daemon.cycles(2);
    w.image("job", &["1.2.0"]);
    repo.wait_for_tag("batch.yaml", "1.2.0");
    assert_eq!(busy.count("GET"), 1);
}
