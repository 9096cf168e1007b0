//! Where logins come from. Every run is at the `trace` level, and fails its test if it prints a planted secret.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;

use crate::lab::{PASSWORD, PLANTED, Request, Response, Server, TLS, USER, World, basic, chart, values};

const UPDATED: &str = "shop updated newer-tag";

#[test]
#[ignore = "needs the servers"]
fn a_pull_secret_is_read_in_every_form_that_the_kubelet_takes() {
    let w = World::new();
    let _shop = w.shop(&[("pull-secret", &format!("pullsecret:{}/pull", w.namespace))]);
    w.registry.require("robot", PLANTED);
    let (host, login) = (w.registry.host(), json!({"username": "robot", "password": PLANTED}));
    let (packed, wrong) =
        (json!({"auth": basic("robot", PLANTED)[6..]}), json!({"username": "other", "password": "x"}));
    for (key, config) in [
        (".dockerconfigjson", json!({"auths": {host: packed}})),
        (".dockerconfigjson", json!({"auths": {format!("https://{host}/v1/"): login}})),
        (".dockerconfigjson", json!({"auths": {host.replacen("127", "*", 1): login}})),
        (".dockerconfigjson", json!({"auths": {host: wrong, format!("{host}/{}", w.namespace): login}})),
        (".dockercfg", json!({host: packed})),
    ] {
        w.secret("pull", None, &json!({key: config.to_string()}));
        w.once(&["--dry-run"]).ends(UPDATED);
        w.delete("Secret", "pull");
    }
    w.secret("pull", None, &json!({".dockerconfigjson": json!({"auths": {"other.invalid": login}}).to_string()}));
    w.once(&[]).ends("shop failed credentials").says("has no login for");
}

#[test]
#[ignore = "needs the servers"]
fn from_ci_logins_come_from_docker_its_helpers_and_programs() {
    let mut w = World::without_cluster();
    w.shop_in_a_file(&w.image("web", &["1.0.0", "1.2.0"]), &[]);
    w.registry.require("robot", PLANTED);
    w.dry().ends("shop failed credentials");
    let host = w.registry.host().to_owned();
    w.script("bin/docker-credential-lab", &format!(r#"echo '{{"Username": "robot", "Secret": "{PLANTED}"}}'"#));
    w.set(&[("PATH", &format!("{}/bin:{}", w.home.path().display(), w.env["PATH"]))]);
    for config in [
        json!({"auths": {&host: {"auth": basic("robot", PLANTED)[6..]}}}),
        json!({"credHelpers": {&host: "lab"}}),
        json!({"credsStore": "lab"}),
    ] {
        w.file(".docker/config.json", &config.to_string());
        w.dry().ends(UPDATED);
    }
    for (script, ending, words) in [
        (format!(r"printf 'robot:{PLANTED}\r\n'"), UPDATED, "1.2.0"),
        (format!("echo {PLANTED}"), "shop failed credentials", "printed something else"),
        (format!("echo robot:{PLANTED} >&2; exit 1"), "shop failed credentials", "login.sh failed"),
        ("exec sleep 60".into(), "shop failed credentials", "10 s"),
    ] {
        w.configure(&format!("credentials: 'ext:{}'", w.script("login.sh", &script)));
        w.dry().ends(ending).says(words);
    }
}

#[test]
#[ignore = "needs the servers"]
fn a_write_secret_comes_first_and_its_settings_are_never_ignored() {
    let w = World::new();
    let (repo, _) = w.shop(&[]);
    repo.intercept(|_, request, git| match request.header("authorization") {
        sent if sent == format!("Bearer {PLANTED}") => git(),
        sent if sent == basic(USER, PASSWORD) && !request.path.contains("receive-pack") => git(),
        sent => Response::new(403, format!("{sent} ({PASSWORD}) may not push")),
    });
    w.once(&[]).ends("shop failed credentials").says("Basic [hidden] ([hidden]) may not push");
    for (fields, ending, words) in [
        (
            json!({"gcpServiceAccountKey": PLANTED}),
            "shop failed credentials",
            "`gcpServiceAccountKey`, which is not supported",
        ),
        (
            json!({"bearerToken": PLANTED, "proxy": format!("http://a:{PLANTED}@127.0.0.1:1")}),
            "shop failed git",
            "refused",
        ),
        (
            json!({"bearerToken": PLANTED, "tlsClientCertData": "junk", "tlsClientCertKey": PLANTED}),
            "shop failed git",
            "client certificate",
        ),
        (
            json!({"bearerToken": PLANTED, "tlsClientCertData": TLS.certificate, "tlsClientCertKey": TLS.key}),
            UPDATED,
            "1.2.0",
        ),
    ] {
        w.secret("writer", Some("repository-write"), &json!({"url": repo.url}));
        w.patch("Secret", "writer", &json!({"stringData": fields}));
        w.once(&[]).ends(ending).says(words);
        w.delete("Secret", "writer");
    }
}

#[test]
#[ignore = "needs the servers"]
fn a_git_host_that_asks_for_a_client_certificate_gets_it() {
    for insecure in ["false", "true"] {
        let w = World::new();
        let web = w.image("web", &["1.0.0", "1.2.0"]);
        let repo = w.repo("config", &[("shop.yaml", &values(&web, "1.0.0"))]);
        let behind = url::Url::parse(&repo.url).unwrap();
        let origin = behind.origin().ascii_serialization();
        let front = Server::for_known_clients(move |request| {
            Request { path: origin.clone() + &request.path, ..request }.send()
        });
        let url = format!("https://{}{}", front.host, behind.path());
        let sources = json!([chart(&json!({"valueFiles": ["$values/shop.yaml"]})), {"repoURL": url, "ref": "values"}]);
        w.app("shop", &sources, &web, &[]);
        let login = json!({"url": url, "username": USER, "password": PASSWORD, "insecure": insecure});
        w.secret("front", Some("repository"), &login);
        w.once(&[]).ends("shop failed git");
        let identity = json!({"tlsClientCertData": TLS.certificate, "tlsClientCertKey": TLS.key});
        w.patch("Secret", "front", &json!({"stringData": identity}));
        w.once(&[]).ends(UPDATED);
    }
}

#[test]
#[ignore = "needs the servers"]
fn argo_cds_cas_serve_git_and_registries_by_host() {
    let mut w = World::new();
    let _shop = w.shop(&[]);
    let other = rcgen::generate_simple_self_signed(["other".into()]).unwrap().cert.pem();
    w.set(&[("SSL_CERT_FILE", &w.file("other.pem", &other).display().to_string())]);
    w.create("ConfigMap", "argocd-tls-certs-cm", &json!({"data": {"localhost": TLS.ca}}));
    w.once(&[]).ends("shop failed git").says("argocd-tls-certs-cm");
    w.patch("ConfigMap", "argocd-tls-certs-cm", &json!({"data": {"127.0.0.1": TLS.ca}}));
    w.once(&[]).ends(UPDATED);
}

#[test]
#[ignore = "needs the servers"]
fn a_login_in_a_url_is_never_shown() {
    let w = World::new();
    let (web, url) =
        (w.image("web", &["1.0.0", "1.2.0"]), format!("https://me:{PLANTED}@127.0.0.1:1/a?token={PLANTED}"));
    let mut source = chart(&json!({"parameters": [{"name": "image.tag", "value": "1.0.0"}]}));
    source["repoURL"] = url.clone().into();
    w.app("patched", &source, &web, &[("write-back-method", "argocd")]);
    w.app("remote", &chart(&json!({"valueFiles": [url]})), &web, &[("write-back-method", "argocd")]);
    w.app("torn", &json!({"repoURL": url, "path": "."}), &web, &[]);
    w.app("typo", &source, &web, &[("git-repository", &url), ("pull-secret", &format!("robot:{PLANTED}"))]);
    w.once(&["--dry-run"]).says("[hidden]@127.0.0.1");
    for name in ["patched", "remote", "torn", "typo"] {
        w.call(&["explain", name, "--argocd-namespace", &w.namespace]).says(name);
    }
    assert_eq!(w.once(&[]).code, 1);
    let events = w.get("Event", "");
    assert!(!events.to_string().contains(PLANTED) && !events["items"].as_array().unwrap().is_empty(), "{events}");
}

#[test]
#[ignore = "needs the servers"]
fn a_token_service_is_asked_again_only_if_that_may_help() {
    let mut w = World::without_cluster();
    w.shop_in_a_file(&w.image("web", &["1.0.0", "1.2.0"]), &[]);
    w.configure("credentials: gcp");
    w.registry.require("oauth2accesstoken", PLANTED);
    let failed = "shop failed credentials";
    for (faults, ending, requests) in [
        (vec![Response::new(503, ""), Response::new(429, "").with("retry-after", "1")], UPDATED, 3),
        (vec![Response::new(400, r#"{"__type": "ThrottlingException"}"#)], UPDATED, 2),
        (vec![Response::new(500, ""); 9], failed, 4),
        (vec![Response::new(429, "").with("retry-after", "3600")], failed, 1),
        (vec![Response::new(403, "")], failed, 1),
    ] {
        let asked = Arc::new(AtomicUsize::new(0));
        let count = asked.clone();
        let service = Server::without_tls(move |_| match faults.get(count.fetch_add(1, Ordering::Relaxed)) {
            Some(fault) => fault.clone(),
            None => Response::of(&json!({"access_token": PLANTED, "expires_in": 3600})),
        });
        w.set(&[("GCE_METADATA_HOST", &service.host)]);
        w.dry().ends(ending);
        assert_eq!(asked.load(Ordering::Relaxed), requests);
    }
}
