//! Pushes, races and revisions, on a real git.

use std::process::Command;
use std::sync::Mutex;

use serde_json::json;

use crate::lab::sshd::user;
use crate::lab::{PASSWORD, Response, USER, World, chart, chart_files, folder, free_port, reference, sh, values};

#[test]
#[ignore = "needs the servers"]
fn a_lost_race_is_planned_again_on_the_rivals_commit() {
    let w = World::new();
    let (repo, web) = w.shop(&[]);
    // The first rival comes before the push is announced, and the second while it is on its way.
    let rivals = Mutex::new(vec![("push", "replicas: 3\n"), ("list", "replicas: 2\n")]);
    let (person, old) = (repo.clone(), values(&web, "1.0.0"));
    repo.intercept(move |kind, request, git| {
        if let Some((_, line)) =
            rivals.lock().unwrap().pop_if(|(when, _)| *when == kind && request.path.contains("receive-pack"))
        {
            person.commit("main", &[("shop.yaml", &format!("{line}{old}"))]);
        }
        git()
    });
    w.once(&[]).ends("shop updated newer-tag");
    assert_eq!(repo.read("shop.yaml"), format!("replicas: 3\n{}", values(&web, "1.2.0")));
    assert_eq!(repo.git(&["log", "--format=%an"]), "argocd-image-updater\ndev\ndev\ndev\ndev");
}

#[test]
#[ignore = "needs the servers"]
fn a_branch_that_is_rewritten_between_the_listing_and_the_fetch_is_read_as_it_is_now() {
    let w = World::new();
    let (repo, web) = w.shop(&[]);
    repo.git(&["branch", "other", "main~"]);
    let rewritten = repo.commit("other", &[("shop.yaml", &format!("replicas: 2\n{}", values(&web, "1.0.0")))]);
    let (person, listed) = (repo.clone(), repo.head());
    repo.intercept(move |kind, _, git| {
        if kind == "fetch" {
            person.advance(&listed, &rewritten);
        }
        git()
    });
    w.once(&[]).ends("shop updated newer-tag");
    assert_eq!(repo.read("shop.yaml"), format!("replicas: 2\n{}", values(&web, "1.2.0")));
    repo.assert_sound(1);
}

#[test]
#[ignore = "needs the servers"]
fn a_login_that_is_refused_at_the_fetch_is_not_sent_again() {
    let w = World::new();
    let (repo, _) = w.shop(&[]);
    repo.intercept(|kind, _, git| if kind == "fetch" { Response::new(401, "") } else { git() });
    w.once(&[]).ends("shop failed credentials");
    assert_eq!((repo.count("list"), repo.count("fetch")), (1, 1));
}

#[test]
#[ignore = "needs the servers"]
fn a_branch_whose_name_is_not_utf_8_is_passed_over_in_silence() {
    let w = World::new();
    let (repo, _) = w.shop(&[]);
    sh(Command::new("sh").args(["-c", r#"git branch "$(printf 'caf\351')" main"#]).current_dir(&repo.folder));
    let run = w.once(&[]).ends("shop updated newer-tag");
    assert!(!run.stderr.contains("panic"), "{}", run.stderr);
}

#[test]
#[ignore = "needs the servers"]
fn a_refusal_has_the_hosts_words_and_spares_the_other_applications() {
    let w = World::new();
    let (repo, web) = w.shop(&[]);
    for name in ["cart", "frozen", "search"] {
        repo.commit("main", &[(&format!("{name}.yaml"), &values(&web, "1.0.0"))]);
        w.ref_app(name, &repo, &web, &[]);
    }
    repo.hook("read old new ref; if git diff --name-only $old $new | grep -q frozen; then echo 'frozen.yaml needs a review' >&2; exit 1; fi");
    w.once(&[])
        .ends("cart updated newer-tag, frozen failed push-refused, search updated newer-tag, shop updated newer-tag")
        .says("frozen.yaml needs a review");
    assert_eq!(repo.git(&["grep", "-l", "tag: 1.0.0", "main"]), "main:frozen.yaml");
}

#[test]
#[ignore = "needs the servers"]
fn a_push_whose_answer_is_lost_counts_once() {
    let w = World::new();
    let (repo, _) = w.shop(&[]);
    repo.intercept(|kind, _, git| Some(git()).filter(|_| kind != "push").unwrap_or_else(|| Response::new(502, "")));
    assert_eq!(w.once(&[]).ends("shop updated newer-tag").report()["results"][0]["commit"], repo.head());
    assert_eq!(repo.count("push"), 1);
}

#[test]
#[ignore = "needs the servers"]
fn a_deleted_branch_is_not_brought_back() {
    let w = World::new();
    let (repo, _) = w.shop(&[]);
    repo.commit("other", &[]);
    let person = repo.clone();
    repo.intercept(move |_, request, git| {
        request.path.contains("receive-pack").then(|| person.git(&["update-ref", "-d", "refs/heads/main"]));
        git()
    });
    w.once(&[]).ends("shop failed git").says("`main` does not exist");
    assert_eq!(repo.git(&["branch", "--format=%(refname)"]), "refs/heads/other");
}

#[test]
#[ignore = "needs the servers"]
fn a_branch_that_is_not_tracked_is_pending_until_it_is_merged() {
    let w = World::new();
    let (repo, web) = w.shop(&[("git-branch", "next")]);
    let start = repo.head();
    repo.commit("next", &[]);
    assert_eq!(w.once(&[]).ends("shop pending newer-tag").report()["images_updated"], 1);
    assert_eq!(w.once(&[]).ends("shop pending not-merged").report()["images_updated"], 0);
    assert_eq!((repo.head(), repo.read("next:shop.yaml"), repo.count("push")), (start, values(&web, "1.2.0"), 1));
    repo.git(&["update-ref", "refs/heads/main", "next"]);
    w.once(&[]).ends("shop current up-to-date");
}

#[test]
#[ignore = "needs the servers"]
fn a_chart_at_a_tag_or_an_old_commit_is_read_but_never_written() {
    let w = World::new();
    let (web, files) = (w.image("web", &["1.0.0", "1.2.0"]), chart_files("app"));
    let charts = w.repo("charts", &files.each_ref().map(|(path, text)| (path.as_str(), text.as_str())));
    let old = charts.commit("main", &[("app/values.yaml", &format!("worker: {{repository: {web}}}\n"))]);
    charts.commit("main", &[]);
    charts.git(&["tag", "-am", "release", "v1.4.0"]);
    charts.commit("main", &[("app/values.yaml", "torn: [")]);
    let config = w.repo("config", &[("commit.yaml", ""), ("range.yaml", "")]);
    for (name, revision, files) in [
        ("commit", old.as_str(), json!(["$values/commit.yaml"])),
        ("range", "1.x", json!(["$values/range.yaml"])),
        ("tag", "v1.4.0", json!([])),
    ] {
        let mut source = folder(&charts, "app");
        json_patch::merge(&mut source, &json!({"targetRevision": revision, "helm": {"valueFiles": files}}));
        w.app(name, &json!([source, reference(&config)]), &web, &[("write-back-target", "helmvalues")]);
    }
    w.once(&[]).ends("commit updated newer-tag, range updated newer-tag, tag failed pinned-revision");
    assert_eq!([config.read("commit.yaml"), config.read("range.yaml")], ["worker:\n  tag: 1.2.0\n"; 2]);
    assert_eq!(charts.count("push"), 0);
}

#[test]
#[ignore = "needs the servers"]
fn each_credential_pushes_its_own_applications() {
    let w = World::new();
    let (repo, web) = w.shop(&[]);
    for (name, password) in [("own", PASSWORD), ("wrong", "nope")] {
        repo.commit("main", &[(&format!("{name}.yaml"), &values(&web, "1.0.0"))]);
        w.secret(name, None, &json!({"username": USER, "password": format!("{password}\n")}));
        w.ref_app(name, &repo, &web, &[("write-back-method", &format!("git:secret:{name}"))]);
    }
    w.once(&[]).ends("own updated newer-tag, shop updated newer-tag, wrong failed credentials");
    assert_eq!((repo.git(&["grep", "-l", "tag: 1.0.0", "main"]).as_str(), repo.count("push")), ("main:wrong.yaml", 2));
}

#[test]
#[ignore = "needs the servers"]
fn a_repository_read_over_https_and_written_over_ssh_is_one() {
    let w = World::new();
    let (repo, web) = w.shop(&[]);
    let port = free_port();
    let _sshd = w.sshd(port, 0.0, "");
    w.know_hosts("");
    let ssh = format!("ssh://{}@127.0.0.1:{port}{}", user(), repo.folder.display());
    w.secret("own", Some("repository"), &json!({"url": ssh, "sshPrivateKey": w.read("user")}));
    w.patch("AppProject", "default", &json!({"spec": {"sourceRepos": ["https://**"]}}));
    w.patch(
        "Application",
        "shop",
        &json!({"metadata": {"annotations": {"argocd-image-updater.argoproj.io/git-repository": ssh}}}),
    );
    w.once(&[]).ends("shop failed git").says("host key");

    w.know_hosts(&format!("not a key\n@cert-authority * ssh-rsa AAAA\n[127.0.0.1]:{port} {}", w.read("ed25519.pub")));
    let sources = json!([chart(&json!({"valueFiles": ["$values/shop.yaml"]})), reference(&repo)]);
    w.create("Application", "reader", &json!({"spec": {"sources": sources}}));
    w.once(&[]).ends("shop failed shared").says("reader");
    w.delete("Application", "reader");
    assert!(!w.once(&[]).ends("shop updated newer-tag").stdout.contains("unchecked"));
    assert_eq!((repo.read("shop.yaml"), repo.count("list")), (values(&web, "1.2.0"), 0));

    w.patch(
        "Application",
        "shop",
        &json!({"metadata": {"annotations": {"argocd-image-updater.argoproj.io/git-branch": ":up"}}}),
    );
    for tag in ["1.3.0", "1.4.0"] {
        let base = repo.commit("main", &[("README", tag)]);
        w.image("web", &[tag]);
        w.once(&[]).ends("shop pending newer-tag");
        assert_eq!((repo.read("up:shop.yaml"), repo.git(&["rev-parse", "up~"])), (values(&web, tag), base));
    }
}

#[test]
#[ignore = "needs the servers"]
fn commits_follow_the_template_and_are_signed_as_git_verifies() {
    let mut w = World::new();
    let (repo, _) = w.shop(&[]);
    w.file("template", "{{ .AppName }}:{{ range .AppChanges }} {{ .NewTag }}{{ end }}\n");
    let signed_with = |w: &World, method, key| {
        w.once(&[
            "--git-commit-message-path",
            "template",
            "--git-commit-signing-method",
            method,
            "--git-commit-signing-key",
            key,
        ])
    };
    signed_with(&w, "ssh", "missing").ends("shop failed credentials").says("cannot be signed");
    sh(Command::new("ssh-keygen").args(["-q", "-N", "", "-t", "ed25519", "-f", "key"]).current_dir(w.home.path()));
    signed_with(&w, "ssh", "key").ends("shop updated newer-tag");
    let signers = w.file("signers", &format!("noreply@argoproj.io {}", w.read("key.pub")));
    assert_eq!(
        repo.git(&["-c", &format!("gpg.ssh.allowedSignersFile={}", signers.display()), "log", "-1", "--format=%G? %B"]),
        "G shop: 1.2.0"
    );

    let home = tempfile::tempdir().unwrap();
    w.env.insert("GNUPGHOME".into(), home.path().display().to_string());
    let gpg = |program: &str, arguments: &[&str]| {
        sh(Command::new(program).args(arguments).env("GNUPGHOME", home.path()).env("GIT_DIR", &repo.folder))
    };
    gpg("gpg", &["--batch", "--passphrase", "", "--quick-generate-key", "bot@example.com", "ed25519"]);
    w.image("web", &["1.3.0"]);
    let run = signed_with(&w, "openpgp", "bot@example.com");
    let verdict = gpg("git", &["log", "-1", "--format=%G? %s", "main"]);
    gpg("gpgconf", &["--kill", "all"]);
    assert_eq!((run.code, verdict.as_str()), (0, "G shop: 1.3.0\n"));
}
