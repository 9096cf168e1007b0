//! Host keys and limits of a real `sshd`.

use std::net::{TcpListener, TcpStream};
use std::process::Command;

use serde_json::json;

use crate::lab::{PREFIX, Process, Repo, World, free_port, sh, values};

/// A login takes as long as over a network.
fn sshd(w: &World, port: u16) -> Process {
    w.sshd(port, 0.2, "")
}

fn app_over_ssh(w: &World, name: &str, port: u16) -> Repo {
    let web = w.image("web", &["1.0.0", "1.2.0"]);
    let repo = w.repo_over_ssh(name, port, &[(&format!("{name}.yaml"), &values(&web, "1.0.0"))]);
    w.ref_app(name, &repo, &web, &[]);
    repo
}

fn logins(w: &World) -> usize {
    w.read("sshd.log").matches("Accepted publickey").count()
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
        w.know_hosts(&known_hosts);
        w.once(&["--dry-run"]).ends("shop updated newer-tag");
    }
    for known_hosts in
        [format!("*,![127.0.0.1]:{port} {rsa}"), format!("* {other}"), format!("@revoked * {rsa}* {rsa}")]
    {
        w.know_hosts(&known_hosts);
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

#[test]
#[ignore = "needs the servers"]
fn one_login_serves_a_whole_update_and_no_other_key() {
    let (w, port) = (World::new(), free_port());
    let _sshd = sshd(&w, port);
    let repo = app_over_ssh(&w, "shop", port);
    w.once(&[]).ends("shop updated newer-tag");
    repo.assert_sound(1);
    assert_eq!(logins(&w), 1);

    app_over_ssh(&w, "stranger", port);
    let method = json!({"metadata": {"annotations": {format!("{PREFIX}write-back-method"): "git:secret:own"}}});
    w.patch("Application", "stranger", &method);
    w.secret("own", None, &json!({"sshPrivateKey": w.read("ecdsa")}));
    w.once(&[]).ends("shop current up-to-date, stranger failed credentials").says("was refused");
    w.patch("Secret", "own", &json!({"stringData": {"sshPrivateKey": "no key"}}));
    w.once(&[]).ends("shop current up-to-date, stranger failed git").says("key cannot be used");
}

#[test]
#[ignore = "needs the servers"]
fn a_host_that_takes_one_command_for_each_login_gets_more_logins() {
    let (w, port) = (World::new(), free_port());
    let once = r#"mkdir "$HOME/$(echo $SSH_CONNECTION)" 2>/dev/null && exec sh -c "$SSH_ORIGINAL_COMMAND""#;
    let _sshd = w.sshd(port, 0.0, &format!("ForceCommand {}\n", w.script("once", once)));
    let repo = app_over_ssh(&w, "shop", port);
    w.once(&[]).ends("shop updated newer-tag");
    repo.assert_sound(1);
    assert_eq!(logins(&w), 4);
}

#[test]
#[ignore = "needs the servers"]
fn a_refusal_has_the_hosts_words_whatever_the_path_holds() {
    let (w, port) = (World::new(), free_port());
    let (_sshd, web) = (sshd(&w, port), w.image("web", &["1.0.0", "1.2.0"]));
    let repo = w.repo_over_ssh("it's $HOME; a!", port, &[("shop.yaml", &values(&web, "1.0.0"))]);
    w.ref_app("shop", &repo, &web, &[]);
    repo.hook("echo 'not on Fridays' >&2; exit 1");
    w.once(&[]).ends("shop failed push-refused").says("not on Fridays");
    std::fs::remove_dir_all(&repo.folder).unwrap();
    w.once(&[]).ends("shop failed git").says("does not appear to be a git repository");
}
