//! Kills, rivals and outages. Each ends with every update made once, no foreign commit lost, and a sound repository.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::json;

use crate::lab::{Repo, World, free_port, sh, values, wait_for};

const APPS: usize = 12;

/// Applications at 1.0.0 in one repository. Their registry has nothing newer yet.
fn fleet(w: &World) -> (Repo, String) {
    let web = w.image("web", &["1.0.0"]);
    let (text, names) = (values(&web, "1.0.0"), (0..APPS).map(|app| format!("app{app}.yaml")).collect::<Vec<_>>());
    let repo = w.repo("config", &names.iter().map(|name| (name.as_str(), text.as_str())).collect::<Vec<_>>());
    for app in 0..APPS {
        w.ref_app(&format!("app{app}"), &repo, &web, &[]);
    }
    (repo, web)
}

fn roll_out(w: &World, repo: &Repo, tag: &str) {
    w.image("web", &[tag]);
    for app in 0..APPS {
        repo.wait_for_tag(&format!("app{app}.yaml"), tag);
    }
}

fn once(w: &World) -> Command {
    w.command(&["run", "--once", "--argocd-namespace", &w.namespace, "--application-namespace", &w.namespace])
}

#[test]
#[ignore = "needs the servers"]
fn a_kill_at_any_moment_loses_and_repeats_nothing() {
    const ROUNDS: u32 = 8;
    let w = World::new();
    let (repo, _) = fleet(&w);
    w.image("web", &["1.1.0"]);
    let start = Instant::now();
    assert_eq!(w.once(&[]).code, 0);
    // The kills are spread over the time that a whole run takes here.
    let whole = start.elapsed();
    for round in 1..=ROUNDS {
        w.image("web", &[&format!("2.{round}.0")]);
        let mut child = once(&w).stderr(Stdio::null()).spawn().unwrap();
        std::thread::sleep(whole * round / ROUNDS);
        child.kill().unwrap();
        child.wait().unwrap();
        assert_eq!(w.once(&[]).code, 0);
    }
    repo.assert_sound(APPS * (ROUNDS as usize + 1));
    assert_eq!(sh(Command::new("find").args([".", "-name", "mirrors.lock"]).current_dir(w.home.path())), "");
}

#[test]
#[ignore = "needs the servers"]
fn two_replicas_and_a_person_push_to_one_branch() {
    let w = World::new();
    let (repo, _) = fleet(&w);
    let _replicas = [(); 2].map(|()| w.daemon(&["--interval", "100ms"]));
    let notes = std::thread::scope(|scope| {
        let rollouts = scope.spawn(|| ["1.1.0", "1.2.0", "1.3.0"].map(|tag| roll_out(&w, &repo, tag)));
        let mut notes = Vec::new();
        while !rollouts.is_finished() {
            // A person's commit on the tip that they saw; git refuses it if a replica came first.
            let (tip, message) = (repo.head(), format!("note {}", notes.len()));
            let note = repo.git(&["commit-tree", "-p", &tip, "-m", &message, &format!("{tip}^{{tree}}")]);
            notes.extend(repo.advance(&tip, &note).then_some(note));
            std::thread::sleep(Duration::from_millis(400));
        }
        notes
    });
    let history = repo.git(&["rev-list", "main"]);
    assert!(!notes.is_empty() && notes.iter().all(|note| history.contains(note)));
    repo.assert_sound(APPS * 3);
}

#[test]
#[ignore = "needs the servers"]
fn a_force_push_is_followed_and_never_undone() {
    let w = World::new();
    let (repo, _) = fleet(&w);
    let start = repo.head();
    let secret = repo.commit("main", &[("leaked", "a key")]);
    let daemon = w.daemon(&["--interval", "200ms"]);
    roll_out(&w, &repo, "1.1.0");
    daemon.cycles(2);
    repo.git(&["update-ref", "refs/heads/main", &start]);
    roll_out(&w, &repo, "1.1.0");
    assert!(!repo.git(&["rev-list", "main"]).contains(&secret));
    repo.assert_sound(APPS);
}

#[test]
#[ignore = "needs the servers"]
fn a_full_cache_folder_is_named_and_harms_nothing() {
    let w = World::new();
    let (repo, _) = w.shop(&[]);
    // No file may grow, which is what a full disk looks like to a writer.
    let (program, mut full) = (once(&w), Command::new("sh"));
    full.args(["-c", r#"trap '' XFSZ; ulimit -f 0; exec "$0" "$@""#])
        .arg(program.get_program())
        .args(program.get_args());
    let output = full.env_clear().envs(&w.env).output().unwrap();
    let words = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(1) && words.contains("TMPDIR"), "{words}");
    w.once(&[]).ends("shop updated newer-tag");
    repo.assert_sound(1);
}

#[test]
#[ignore = "needs the servers"]
fn changes_made_while_the_api_server_was_down_are_seen() {
    let (w, port) = (World::new(), free_port());
    let (repo, web) = w.shop(&[]);
    let server = w.own_api_server(port);
    let daemon = w.daemon(&["--interval", "200ms"]);
    repo.wait_for_tag("shop.yaml", "1.2.0");
    drop(server);
    // The new server's watch cache starts after these, so the old watch cannot be resumed.
    w.patch(
        "Application",
        "shop",
        &json!({"metadata": {"annotations": {"argocd-image-updater.argoproj.io/ignore-tags": "2.*"}}}),
    );
    repo.commit("main", &[("late.yaml", &values(&web, "1.0.0"))]);
    w.ref_app("late", &repo, &web, &[]);
    let _server = w.own_api_server(port);
    repo.wait_for_tag("late.yaml", "1.2.0");
    w.image("web", &["2.0.0"]);
    repo.wait_for_tag("late.yaml", "2.0.0");
    wait_for("it to be ready", || daemon.get("/readyz").status == 200);
    assert_eq!(repo.read("shop.yaml"), values(&web, "1.2.0"));
    repo.assert_sound(3);
}
