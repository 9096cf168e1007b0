//! Cloud identities and GitHub Apps, against mocks of each provider's documented exchange.

use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use aws_lc_rs::hmac;
use aws_lc_rs::signature::{KeyPair, RSA_PKCS1_2048_8192_SHA256, RsaKeyPair, UnparsedPublicKey};
use base64::Engine as _;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use jiff::{SignedDuration, Timestamp};
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::lab::{PLANTED, Request, Response, Server, World, basic, sh, values, wait_for};

const UPDATED: &str = "shop updated newer-tag";

fn world(cloud: &str) -> World {
    let w = World::without_cluster();
    w.shop_in_a_file(&w.image("web", &["1.0.0", "1.2.0"]), &[]);
    w.configure(&format!("credentials: {cloud}"));
    w
}

fn in_an_hour() -> Timestamp {
    Timestamp::now() + SignedDuration::from_hours(1)
}

/// A refusal that repeats the request, as some services' do.
fn refusal(request: &Request) -> Response {
    Response::new(
        400,
        json!({"error": "invalid_grant", "error_description": format!("{request:?} {PLANTED}")}).to_string(),
    )
}

/// Signature Version 4, worked out apart from the library that signs.
fn is_signed(request: &Request, host: &str, secret: &str) -> bool {
    let part = |name: &str| request.header("authorization").split_once(name).unwrap().1.split(',').next().unwrap();
    let (scope, names) = (part("Credential=").split_once('/').unwrap().1, part("SignedHeaders="));
    let line = |name| format!("{name}:{}\n", if name == "host" { host } else { request.header(name) });
    let hash = |bytes: &[u8]| hex::encode(Sha256::digest(bytes));
    let canonical =
        format!("POST\n/\n\n{}\n{names}\n{}", names.split(';').map(line).collect::<String>(), hash(&request.body));
    let text = format!("AWS4-HMAC-SHA256\n{}\n{scope}\n{}", request.header("x-amz-date"), hash(canonical.as_bytes()));
    let signature = scope.split('/').chain([text.as_str()]).fold(format!("AWS4{secret}").into_bytes(), |key, part| {
        hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), part.as_bytes()).as_ref().to_vec()
    });
    scope.ends_with("/eu-west-1/ecr/aws4_request") && hex::encode(signature) == part("Signature=")
}

/// ECR's API, STS, and the Pod Identity agent.
fn amazon(request: &Request) -> Response {
    let (secret, end) = (format!("key-{PLANTED}"), in_an_hour());
    let token = request.query("WebIdentityToken").unwrap_or_else(|| request.field("WebIdentityToken"));
    if request.header("x-amz-target").ends_with("_V20150921.GetAuthorizationToken") {
        let has_session =
            request.header("authorization").contains("=AKIA") || request.header("x-amz-security-token") == PLANTED;
        if has_session && is_signed(request, request.header("host"), &secret) {
            let token = BASE64_STANDARD.encode(format!("AWS:{PLANTED}"));
            return Response::of(
                &json!({"authorizationData": [{"authorizationToken": token, "expiresAt": end.as_duration().as_secs_f64()}]}),
            );
        }
    } else if token == PLANTED {
        return Response::new(
            200,
            format!(
                "<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult><Credentials><AccessKeyId>ASIA1</AccessKeyId>\
             <SecretAccessKey>{secret}</SecretAccessKey><SessionToken>{PLANTED}</SessionToken><Expiration>{end:.0}</Expiration>\
             </Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>"
            ),
        );
    } else if request.path == "/v1/credentials" && request.header("authorization") == PLANTED {
        return Response::of(
            &json!({"AccessKeyId": "ASIA2", "SecretAccessKey": secret, "Token": PLANTED, "Expiration": format!("{end:.0}")}),
        );
    }
    refusal(request)
}

#[test]
#[ignore = "needs the servers"]
fn ecr_takes_keys_irsa_and_pod_identity() {
    let server = Server::without_tls(|request| amazon(&request));
    let (url, secret) = (format!("http://{}", server.host), format!("key-{PLANTED}"));
    let agent = format!("{url}/v1/credentials");
    for identity in [
        [("AWS_ACCESS_KEY_ID", "AKIA1"), ("AWS_SECRET_ACCESS_KEY", secret.as_str())],
        [("AWS_ROLE_ARN", "arn:aws:iam::123456789012:role/updater"), ("AWS_WEB_IDENTITY_TOKEN_FILE", "token")],
        [("AWS_CONTAINER_CREDENTIALS_FULL_URI", agent.as_str()), ("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", "token")],
    ] {
        let mut w = world("aws");
        w.registry.require("AWS", PLANTED);
        w.set(&[("AWS_ENDPOINT_URL_ECR", &url), ("AWS_ENDPOINT_URL_STS", &url), ("AWS_REGION", "eu-west-1")]);
        w.dry().ends("shop failed credentials").says("IRSA");
        w.set(&identity);
        w.file("token", PLANTED);
        w.dry().ends(UPDATED);
        w.set(&[(identity[1].0, &w.file("stale", "stale").display().to_string())]);
        w.dry().ends("shop failed credentials").says("400 Bad Request (invalid_grant)");
    }
}

#[test]
#[ignore = "needs the servers"]
fn a_token_service_may_redirect_only_to_its_own_host() {
    let asked = Arc::new(AtomicUsize::new(0));
    let count = asked.clone();
    let other = Server::without_tls(move |request| {
        count.fetch_add(1, Ordering::Relaxed);
        amazon(&request)
    });
    let elsewhere = format!("http://{}/v1/credentials", other.host);
    let server = Server::without_tls(move |request| match &*request.path {
        "/moved" => Response::new(307, "").with("location", "/v1/credentials"),
        "/away" => Response::new(307, "").with("location", &elsewhere),
        _ => amazon(&request),
    });
    let (mut w, url) = (world("aws"), format!("http://{}", server.host));
    w.registry.require("AWS", PLANTED);
    w.file("token", PLANTED);
    w.set(&[
        ("AWS_ENDPOINT_URL_ECR", &url),
        ("AWS_REGION", "eu-west-1"),
        ("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", "token"),
        ("AWS_CONTAINER_CREDENTIALS_FULL_URI", &format!("{url}/moved")),
    ]);
    w.dry().ends(UPDATED);
    w.set(&[("AWS_CONTAINER_CREDENTIALS_FULL_URI", &format!("{url}/away"))]);
    w.dry().ends("shop failed credentials").says("307");
    assert_eq!(asked.load(Ordering::Relaxed), 0);
}

/// An RSA key as `PEM` (PKCS #1) or `PKCS8`.
fn rsa_key(w: &World, format: &str) -> String {
    sh(Command::new("ssh-keygen")
        .args(["-q", "-N", "", "-t", "rsa", "-b", "2048", "-m", format, "-f", "rsa"])
        .current_dir(w.home.path()));
    w.read("rsa")
}

/// The claims of a JWT that is signed by `pem` and valid now, for at most ten minutes more.
fn claims(jwt: &str, pem: &str) -> Value {
    let der = PrivateKeyDer::from_pem_slice(pem.as_bytes()).unwrap();
    let key = RsaKeyPair::from_der(der.secret_der()).or_else(|_| RsaKeyPair::from_pkcs8(der.secret_der())).unwrap();
    let ((signed, signature), decode) =
        (jwt.rsplit_once('.').unwrap(), |text| BASE64_URL_SAFE_NO_PAD.decode(text).unwrap());
    UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, key.public_key())
        .verify(signed.as_bytes(), &decode(signature))
        .unwrap();
    let claims: Value = serde_json::from_slice(&decode(signed.split_once('.').unwrap().1)).unwrap();
    let from_now = |name: &str| claims[name].as_i64().unwrap() - Timestamp::now().as_second();
    assert!(from_now("iat") <= 0 && (1..=600).contains(&from_now("exp")));
    claims
}

#[test]
#[ignore = "needs the servers"]
fn artifact_registry_takes_a_service_accounts_key() {
    let mut w = world("gcp");
    w.registry.require("oauth2accesstoken", PLANTED);
    let (pem, account) = (rsa_key(&w, "PKCS8"), "updater@project.example");
    let key = pem.clone();
    let google = Server::start(move |request| {
        assert_eq!(request.field("grant_type"), "urn:ietf:params:oauth:grant-type:jwt-bearer");
        assert_eq!(claims(&request.field("assertion"), &key)["iss"], account);
        Response::of(&json!({"access_token": PLANTED, "expires_in": 3599}))
    });
    w.set(&[("GOOGLE_APPLICATION_CREDENTIALS", "key.json")]);
    w.file(
        "key.json",
        &json!({"client_email": account, "private_key": pem, "token_uri": format!("https://{}/token", google.host)})
            .to_string(),
    );
    w.dry().ends(UPDATED);
    w.file("key.json", r#"{"type": "external_account"}"#);
    w.dry().ends("shop failed credentials").says("`external_account`");
}

#[test]
#[ignore = "needs the servers"]
fn a_metadata_token_is_kept_and_renewed_before_it_expires_or_once_it_is_refused() {
    let mut w = World::new();
    let (repo, _) = w.shop(&[]);
    w.configure("credentials: gcp");
    let [issued, lifetime] = [0, 3600].map(|start| Arc::new(AtomicUsize::new(start)));
    let (count, seconds) = (issued.clone(), lifetime.clone());
    let metadata = Server::without_tls(move |request| {
        assert_eq!(
            (request.header("metadata-flavor"), &*request.path),
            ("Google", "/computeMetadata/v1/instance/service-accounts/default/token")
        );
        let token = format!("{PLANTED}-{}", count.fetch_add(1, Ordering::Relaxed));
        Response::of(&json!({"access_token": token, "expires_in": seconds.load(Ordering::Relaxed)}))
    });
    w.set(&[("GCE_METADATA_HOST", &metadata.host)]);
    w.registry.require("oauth2accesstoken", &format!("{PLANTED}-0"));
    let daemon = w.daemon(&["--interval", "1s", "--loglevel", "trace"]);
    repo.wait_for_tag("shop.yaml", "1.2.0");
    daemon.cycles(2);
    assert_eq!(issued.load(Ordering::Relaxed), 1);

    lifetime.store(2, Ordering::Relaxed);
    let first = basic("oauth2accesstoken", &format!("{PLANTED}-0"));
    w.registry.intercept(move |request| (request.header("authorization") == first).then(|| Response::new(401, "")));
    wait_for("a renewal after the refusal, and one by the clock", || issued.load(Ordering::Relaxed) >= 3);
    assert_eq!((daemon.count("401 Unauthorized"), daemon.count(PLANTED)), (0, 0));
}

#[test]
#[ignore = "needs the servers"]
fn acr_takes_a_workload_identity() {
    let mut w = world("azure");
    w.dry().ends("shop failed credentials").says("AZURE_TENANT_ID is not set");
    let entra = Server::start(|request| {
        let fields = ["grant_type", "client_id", "client_assertion"].map(|name| request.field(name));
        if request.path == "/tenant/oauth2/v2.0/token" && fields == ["client_credentials", "identity", PLANTED] {
            return Response::of(&json!({"access_token": format!("entra-{PLANTED}"), "expires_in": 3599}));
        }
        refusal(&request)
    });
    let host = w.registry.host().to_owned();
    w.registry.intercept(move |request| {
        let fields = ["grant_type", "service", "access_token"].map(|name| request.field(name));
        if request.path == "/oauth2/exchange" && fields == ["access_token", &host, &format!("entra-{PLANTED}")] {
            return Some(Response::of(&json!({"refresh_token": format!("acr-{PLANTED}")})));
        }
        let wanted = basic("00000000-0000-0000-0000-000000000000", &format!("acr-{PLANTED}"));
        (request.header("authorization") != wanted).then(|| Response::new(401, "").with("www-authenticate", "Basic"))
    });
    w.set(&[
        ("AZURE_AUTHORITY_HOST", &format!("https://{}/", entra.host)),
        ("AZURE_TENANT_ID", "tenant"),
        ("AZURE_CLIENT_ID", "identity"),
        ("AZURE_FEDERATED_TOKEN_FILE", "token"),
    ]);
    w.file("token", &format!("{PLANTED}\n"));
    w.dry().ends(UPDATED);
    w.file("token", "stale");
    w.dry().ends("shop failed credentials").says("Microsoft Entra answered 400");
    w.shop_in_a_file(&w.image("web", &[]), &[("pull-secret", "azure")]);
    w.dry().ends("shop failed invalid-annotation").says("registries.conf");
}

#[test]
#[ignore = "needs the servers"]
fn a_github_apps_token_is_kept_until_it_is_refused() {
    let w = World::new();
    let (repo, web) = w.shop(&[]);
    let (pem, issued, valid) = (rsa_key(&w, "PEM"), Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(0)));
    let (key, count) = (pem.clone(), issued.clone());
    let github = Server::start(move |request| {
        let app = claims(request.header("authorization").strip_prefix("Bearer ").unwrap(), &key)["iss"].clone();
        match (request.method.as_str(), request.path.strip_prefix("/api/v3/").unwrap()) {
            ("GET", path) if app == "7" && path.ends_with("/config/installation") => Response::of(&json!({"id": 42})),
            ("POST", "app/installations/42/access_tokens") if app == "7" => {
                let token = format!("{PLANTED}-{}", count.fetch_add(1, Ordering::Relaxed));
                Response { status: 201, ..Response::of(&json!({"token": token, "expires_at": in_an_hour()})) }
            }
            _ => Response::new(404, ""),
        }
    });
    let current = valid.clone();
    repo.intercept(move |_, request, git| {
        let wanted = basic("x-access-token", &format!("{PLANTED}-{}", current.load(Ordering::Relaxed)));
        if request.header("authorization") == wanted { git() } else { Response::new(401, "") }
    });
    w.delete("Secret", "config");
    let fields = json!({"url": repo.url, "githubAppID": "8", "githubAppInstallationID": "42", "githubAppPrivateKey": pem.replace('\n', "\r\n"), "githubAppEnterpriseBaseUrl": format!("https://{}/api/v3/", github.host)});
    w.secret("app", Some("repo-creds"), &fields);
    w.once(&[]).ends("shop failed credentials").says("GitHub's API answered 404");

    w.patch("Secret", "app", &json!({"stringData": {"githubAppID": "7", "githubAppInstallationID": ""}}));
    let daemon = w.daemon(&["--interval", "1s", "--loglevel", "trace"]);
    repo.wait_for_tag("shop.yaml", "1.2.0");
    daemon.cycles(2);
    assert_eq!(issued.load(Ordering::Relaxed), 1);
    valid.store(1, Ordering::Relaxed);
    w.image("web", &["1.3.0"]);
    repo.wait_for_tag("shop.yaml", "1.3.0");
    assert_eq!((repo.read("shop.yaml"), daemon.count(PLANTED)), (values(&web, "1.3.0"), 0));
}
