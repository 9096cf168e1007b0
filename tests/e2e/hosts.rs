//! What stands between the program and a git host over HTTP: certificates, proxies, redirects and pauses.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use serde_json::{Value, json};

use crate::lab::{
    Forge, PASSWORD, PLANTED, PREFIX, Registry, Repo, Request, Response, Server, USER, World, basic, values, wait_for,
};

fn origin(repo: &Repo) -> String {
    repo.url.split('/').take(3).collect::<Vec<_>>().join("/")
}

/// Passes requests on to the repository's own server.
fn forwarding(repo: &Repo) -> impl Fn(Request) -> Response + use<> {
    let origin = origin(repo);
    move |mut request| {
        request.headers.remove("host");
        Request { path: format!("{origin}{}", request.path), ..request }.send()
    }
}

fn redirecting(to: String) -> impl Fn(Request) -> Response {
    move |request| Response::new(301, "").with("location", &format!("{to}{}", request.path))
}

/// The Application `shop`, whose repository is reached at the origin that `front` gives.
fn shop_behind(w: &World, web: &str, annotations: &[(&str, &str)], front: impl FnOnce(&Repo) -> String) -> Repo {
    let mut repo = Repo::create(w.home.path().join("config.git"), &[("shop.yaml", &values(web, "1.0.0"))]);
    repo.url = format!("{}{}", front(&repo), repo.folder.display());
    w.secret("config", Some("repository"), &json!({"url": repo.url, "username": USER, "password": PASSWORD}));
    w.ref_app("shop", &repo, web, annotations);
    repo
}

fn set_in_secret(w: &World, fields: &Value) {
    w.patch("Secret", "config", &json!({"stringData": fields}));
}

/// A certificate for 127.0.0.1 and its key, as PEM. If it signs itself it is a CA, as with `openssl req -x509`.
fn own_certificate(is_self_signed: bool) -> (String, String) {
    let (mut parameters, key) = (CertificateParams::new(["127.0.0.1".into()]).unwrap(), KeyPair::generate().unwrap());
    let certificate = if is_self_signed {
        parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        parameters.self_signed(&key)
    } else {
        let issuer = CertifiedIssuer::self_signed(CertificateParams::default(), KeyPair::generate().unwrap()).unwrap();
        parameters.signed_by(&key, &issuer)
    };
    (certificate.unwrap().pem(), key.serialize_pem())
}

#[test]
#[ignore = "needs the servers"]
fn a_hosts_own_certificate_serves_for_git_its_api_and_a_registry() {
    for is_self_signed in [true, false] {
        let (mut w, (certificate, key)) = (World::new(), own_certificate(is_self_signed));
        let registry = Server::with_certificate(&certificate, &key, |request| Registry::forward(&request));
        let web = w.image("web", &["1.0.0", "1.2.0"]).replace(w.registry.host(), &registry.host);
        let mut front = None;
        let repo = shop_behind(&w, &web, &[("pull-request", "github")], |repo| {
            format!("https://{}", front.insert(Server::with_certificate(&certificate, &key, forwarding(repo))).host)
        });
        let forge = Forge::start(&repo, PASSWORD);

        let another = own_certificate(is_self_signed).0;
        w.create("ConfigMap", "argocd-tls-certs-cm", &json!({"data": {"127.0.0.1": another}}));
        w.once(&[]).ends("shop failed git").says("certificate is not trusted");
        w.patch("ConfigMap", "argocd-tls-certs-cm", &json!({"data": {"127.0.0.1": another + &certificate}}));
        w.once(&[]).ends("shop pending newer-tag");
        assert_eq!(forge.states(), "opened");

        w.delete("ConfigMap", "argocd-tls-certs-cm");
        let file = w.file("own.pem", &certificate);
        w.set(&[("SSL_CERT_FILE", &file.display().to_string())]);
        let run = w.once(&[]).ends("shop pending not-merged");
        assert!(!run.stderr.contains("ERROR"), "{}", run.stderr);
    }
}

/// Leads every tunnel to `target`. Gives its address, and each tunnel's `user:password@host`.
fn socks_proxy(target: String) -> (String, Arc<Mutex<Vec<String>>>) {
    fn read(from: &mut TcpStream, count: usize) -> Vec<u8> {
        let mut bytes = vec![0; count];
        from.read_exact(&mut bytes).unwrap();
        bytes
    }
    fn text(from: &mut TcpStream) -> String {
        let length = read(from, 1)[0];
        String::from_utf8(read(from, length.into())).unwrap()
    }
    let (listener, tunnels) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<Mutex<Vec<String>>>::default());
    let (address, log) = (listener.local_addr().unwrap().to_string(), tunnels.clone());
    std::thread::spawn(move || {
        for mut near in listener.incoming().flatten() {
            assert_eq!(read(&mut near, 1), [5]);
            text(&mut near);
            near.write_all(&[5, 2]).unwrap();
            read(&mut near, 1);
            let login = format!("{}:{}", text(&mut near), text(&mut near));
            near.write_all(&[1, 0]).unwrap();
            assert_eq!(read(&mut near, 4), [5, 1, 0, 3], "the host is asked for by its name");
            log.lock().unwrap().push(format!("{login}@{}", text(&mut near)));
            read(&mut near, 2);
            near.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).unwrap();
            let far = TcpStream::connect(&target).unwrap();
            for (mut from, mut to) in [(near.try_clone().unwrap(), far.try_clone().unwrap()), (far, near)] {
                std::thread::spawn(move || std::io::copy(&mut from, &mut to));
            }
        }
    });
    (address, tunnels)
}

#[test]
#[ignore = "needs the servers"]
fn a_socks_proxy_gets_its_login_and_looks_up_the_host() {
    let (w, mut proxy) = (World::new(), None);
    let _repo = shop_behind(&w, &w.image("web", &["1.0.0", "1.2.0"]), &[], |repo| {
        proxy = Some(socks_proxy(origin(repo).replace("https://", "")));
        origin(repo).replace("127.0.0.1", "localhost")
    });
    let (address, tunnels) = proxy.unwrap();
    set_in_secret(&w, &json!({"proxy": format!("socks5://me:a%2F{PLANTED}@{address}")}));
    w.once(&[]).ends("shop updated newer-tag");
    assert_eq!(tunnels.lock().unwrap()[0], format!("me:a/{PLANTED}@localhost"));
}

#[test]
#[ignore = "needs the servers"]
fn an_http_proxy_gets_its_login() {
    let (w, proxy) = (World::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let _shop = w.shop(&[]);
    set_in_secret(&w, &json!({"proxy": format!("http://me:a%2F{PLANTED}@{}", proxy.local_addr().unwrap())}));
    let (sender, heads) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        let (connection, _) = proxy.accept().unwrap();
        let lines = BufReader::new(&connection).lines().map_while(Result::ok);
        sender.send(lines.take_while(|line| !line.is_empty()).collect::<String>()).unwrap();
    });
    w.once(&[]).ends("shop failed git");
    let head = heads.try_recv().unwrap();
    assert!(head.starts_with("CONNECT 127.0.0.1:") && head.contains(&basic("me", &format!("a/{PLANTED}"))), "{head}");
}

#[test]
#[ignore = "needs the servers"]
fn an_exception_in_the_environment_may_have_a_port() {
    let mut w = World::without_cluster();
    w.shop_in_a_file(&w.image("web", &["1.0.0", "1.2.0"]), &[]);
    let registry = w.registry.host().to_owned();
    w.set(&[("NO_PROXY", &registry)]);
    w.dry().ends("shop updated newer-tag");
    w.set(&[("NO_PROXY", "127.0.0.1:1")]);
    w.dry().ends("shop failed registry");
}

#[test]
#[ignore = "needs the servers"]
fn a_secrets_exceptions_from_its_proxy_are_read_as_argo_cd_reads_them() {
    let w = World::new();
    let (repo, _) = w.shop(&[]);
    let own = origin(&repo).replace("https://", "");
    for (list, end) in [
        ("*", "updated newer-tag"),
        (&own, "updated newer-tag"),
        ("localhost, 127.0.0.0/8", "updated newer-tag"),
        ("127.0.0.1:1", "failed git"),
    ] {
        set_in_secret(&w, &json!({"proxy": "127.0.0.1:1", "noProxy": list}));
        w.once(&["--dry-run"]).ends(&format!("shop {end}"));
    }
    set_in_secret(&w, &json!({"proxy": "ftp://127.0.0.1:1"}));
    w.once(&["--dry-run"]).ends("shop failed git").says("the proxy's scheme");
}

#[test]
#[ignore = "needs the servers"]
fn the_login_follows_a_redirect_to_https_for_git_and_for_the_api() {
    let (w, mut plain) = (World::new(), None);
    let web = w.image("web", &["1.0.0", "1.2.0"]);
    let repo = shop_behind(&w, &web, &[], |repo| {
        format!("http://{}", plain.insert(Server::without_tls(redirecting(origin(repo)))).host)
    });
    w.once(&[]).ends("shop updated newer-tag");

    let forge = Forge::start(&repo, PASSWORD);
    w.patch("Application", "shop", &json!({"metadata": {"annotations": {format!("{PREFIX}pull-request"): "github"}}}));
    w.image("web", &["1.3.0"]);
    w.once(&[]).ends("shop pending newer-tag");
    assert_eq!(forge.states(), "opened");
}

#[test]
#[ignore = "needs the servers"]
fn a_redirect_to_another_host_gets_no_login_and_is_named() {
    let (w, mut front, mut elsewhere) = (World::new(), None, String::new());
    let repo = shop_behind(&w, &w.image("web", &["1.0.0", "1.2.0"]), &[("pull-request", "github")], |repo| {
        elsewhere = origin(repo).replace("127.0.0.1", "localhost");
        format!("http://{}", front.insert(Server::without_tls(redirecting(elsewhere.clone()))).host)
    });
    w.once(&[]).ends("shop failed git").says(&format!("redirects to {elsewhere}{},", repo.folder.display()));
    repo.intercept(|_, request, git| {
        assert_eq!(request.header("authorization"), "");
        git()
    });
    w.once(&[]).ends("shop failed pull-request").says(&format!("to {elsewhere}/api/v3/repos/"));
}

#[test]
#[ignore = "needs the servers"]
fn a_login_in_the_url_serves_every_request() {
    let w = World::new();
    let web = w.image("web", &["1.0.0", "1.2.0"]);
    let mut repo = Repo::create(w.home.path().join("config.git"), &[("shop.yaml", &values(&web, "1.0.0"))]);
    repo.url = repo.url.replace("://", &format!("://{USER}:{}@", PASSWORD.replace('-', "%2D")));
    w.ref_app("shop", &repo, &web, &[]);
    w.once(&[]).ends("shop updated newer-tag");
}

#[test]
#[ignore = "needs the servers"]
fn a_short_pause_is_waited_out_at_every_step() {
    let w = World::new();
    let (repo, _) = w.shop(&[]);
    let refusals = Mutex::new(vec![("push", 429), ("fetch", 503), ("list", 429)]);
    repo.intercept(move |kind, request, git| {
        assert_eq!(request.header("authorization"), basic(USER, PASSWORD));
        match refusals.lock().unwrap().pop_if(|(when, _)| *when == kind) {
            Some((_, status)) => Response::new(status, "").with("retry-after", "1"),
            None => git(),
        }
    });
    w.once(&[]).ends("shop updated newer-tag");
    assert_eq!((repo.count("fetch"), repo.count("push")), (3, 2));
    repo.assert_sound(1);

    let before = repo.count("list");
    repo.intercept(|_, _, _| Response::new(429, "").with("retry-after", "1"));
    w.once(&[]).ends("shop failed git").says("is left alone");
    assert_eq!(repo.count("list") - before, 3);
}

#[test]
#[ignore = "needs the servers"]
fn during_a_long_pause_nothing_is_sent_to_that_host() {
    let w = World::new();
    let (repo, web) = w.shop(&[]);
    let other = w.repo("other", &[("blog.yaml", &values(&web, "1.0.0"))]);
    w.ref_app("blog", &other, &web, &[]);
    repo.intercept(|_, _, _| Response::new(429, "").with("retry-after", "Fri, 01 Jan 2100 00:00:00 GMT"));
    let daemon = w.daemon(&["--interval", "50ms"]);
    daemon.wait_until_it_says("is left alone");
    w.image("web", &["1.3.0"]);
    other.wait_for_tag("blog.yaml", "1.3.0");
    daemon.cycles(2);
    assert_eq!(repo.count("list"), 1);
}

#[test]
#[ignore = "needs the servers"]
fn a_push_that_waits_is_called_off_when_its_application_is_paused() {
    let w = World::new();
    let (repo, _) = w.shop(&[]);
    repo.intercept(|kind, _, git| if kind == "push" { Response::new(429, "").with("retry-after", "8") } else { git() });
    let daemon = w.daemon(&["--interval", "1h"]);
    wait_for("the push", || repo.count("push") > 0);
    w.patch("Application", "shop", &json!({"metadata": {"annotations": {format!("{PREFIX}paused"): "true"}}}));
    daemon.wait_until_it_says("Processing results");
    assert_eq!(repo.count("push"), 1);
}
