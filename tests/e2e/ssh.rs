//! Host keys and limits of a real `sshd`.

use std::net::{TcpListener, TcpStream};
use std::process::Command;

use serde_json::json;

use crate::lab::{Process, Repo, World, free_port, sh, values, wait_for};

/// It has the host keys `ecdsa`, `ed25519` and `rsa`, and a login takes as long as over a network.
fn sshd(w: &World, port: u16) -> Process {
    for (name, kind) in [("ecdsa", "ecdsa"), ("ed25519", "ed25519"), ("rsa", "rsa"), ("user", "ed25519")] {
        sh(Command::new("ssh-keygen").args(["-q", "-N", "", "-t", kind, "-f", name]).current_dir(w.home.path()));
    }
    let (home, user) = (w.home.path().display(), user());
    let config = format!(
        "ListenAddress 127.0.0.1:{port}\nHostKey {home}/ecdsa\nHostKey {home}/ed25519\nHostKey {home}/rsa\nPidFile none\n\
         AuthorizedKeysFile none\nAuthorizedKeysCommand /bin/sh -c \"sleep 0.2; cat {home}/user.pub\"\n\
         AuthorizedKeysCommandUser {user}\n"
    );
    w.file("sshd_config", &config);
    // Only an sshd that runs as root needs this folder, and only root can make it.
    let _ = std::fs::create_dir("/run/sshd");
    let process = Process::start(w.home.path(), "sshd", &["-D", "-e", "-f", "sshd_config"]);
    wait_for("sshd", || TcpStream::connect(("127.0.0.1", port)).is_ok());
    w.secret("ssh", Some("repo-creds"), &json!({"url": format!("{user}@127.0.0.1"), "sshPrivateKey": w.read("user")}));
    w.create("ConfigMap", "argocd-ssh-known-hosts-cm", &json!({}));
    know(w, &format!("* {}", w.read("ed25519.pub")));
    process
}

fn user() -> String {
    sh(Command::new("id").arg("-un")).trim().to_owned()
}

fn know(w: &World, known_hosts: &str) {
    w.patch("ConfigMap", "argocd-ssh-known-hosts-cm", &json!({"data": {"ssh_known_hosts": known_hosts}}));
}

fn app_over_ssh(w: &World, name: &str, port: u16) {
    let web = w.image("web", &["1.0.0", "1.2.0"]);
    let files = [(&*format!("{name}.yaml"), &*values(&web, "1.0.0"))];
    let mut repo = Repo::create(w.home.path().join(format!("{name}.git")), &files);
    repo.url = format!("ssh://{}@127.0.0.1:{port}{}", user(), repo.folder.display());
    w.ref_app(name, &repo, &web, &[]);
}

#[test]
#[ignore = "needs the servers"]
fn a_key_of_any_kind_is_found_by_a_pattern_or_a_hash() {
    let (w, port) = (World::new(), free_port());
    let _sshd = sshd(&w, port);
    app_over_ssh(&w, "shop", port);
    let [ecdsa, ed25519, rsa, other] = ["ecdsa", "ed25519", "rsa", "user"].map(|name| w.read(&format!("{name}.pub")));
    w.file("hashed", &format!("[127.0.0.1]:{port} {ecdsa}"));
    sh(Command::new("ssh-keygen").args(["-H", "-f", "hashed"]).current_dir(w.home.path()));
    for known_hosts in [
        format!("git.example,[127.0.?.*]:{port},!127.0.0.2 {rsa}"),
        w.read("hashed"),
        format!("* {ed25519}* {ecdsa}@revoked * {ed25519}"),
    ] {
        know(&w, &known_hosts);
        w.once(&["--dry-run"]).ends("shop updated newer-tag");
    }
    for known_hosts in
        [format!("*,![127.0.0.1]:{port} {rsa}"), format!("* {other}"), format!("@revoked * {rsa}* {rsa}")]
    {
        know(&w, &known_hosts);
        w.once(&["--dry-run"]).ends("shop failed git").says("host key");
    }
}

#[test]
#[ignore = "needs the servers"]
fn many_repositories_stay_within_the_default_limit_on_logins_at_once() {
    let (w, port) = (World::new(), free_port());
    let _sshd = sshd(&w, port);
    for number in 0..20 {
        app_over_ssh(&w, &format!("app{number}"), port);
    }
    assert_eq!(w.once(&["--dry-run"]).summary().matches("updated").count(), 20);
    assert!(!w.read("sshd.log").contains("MaxStartups"), "{}", w.read("sshd.log"));
}

#[test]
#[ignore = "needs the servers"]
fn a_connection_that_is_dropped_at_once_is_tried_again() {
    let (w, port) = (World::new(), free_port());
    let (_sshd, busy) = (sshd(&w, port), TcpListener::bind("127.0.0.1:0").unwrap());
    app_over_ssh(&w, "shop", busy.local_addr().unwrap().port());
    std::thread::spawn(move || {
        for near in busy.incoming().flatten().skip(1).step_by(2) {
            let far = TcpStream::connect(("127.0.0.1", port)).unwrap();
            for (mut from, mut to) in [(near.try_clone().unwrap(), far.try_clone().unwrap()), (far, near)] {
                std::thread::spawn(move || (std::io::copy(&mut from, &mut to), to.shutdown(std::net::Shutdown::Write)));
            }
        }
    });
    w.once(&[]).ends("shop updated newer-tag");
}
