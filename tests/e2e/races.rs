//! What changes while a run waits: a registry's contents, a pull request, a manifest, or who reads a file.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Barrier};

use serde_json::{Value, json};

use crate::lab::{Forge, Latch, PASSWORD, PREFIX, Repo, Run, USER, World, chart, reference, values, wait_for};

/// True the first time.
fn once_only() -> impl Fn() -> bool {
    let is_used = AtomicBool::new(false);
    move || !is_used.swap(true, Ordering::Relaxed)
}

/// One run, which waits for its first list of tags until `meanwhile` is done.
fn run_while_the_registry_waits(w: &World, flags: &[&str], meanwhile: impl FnOnce()) -> Run {
    let ((latch, hold), is_first) = (Latch::closed(), once_only());
    w.registry.intercept(move |request| {
        if request.path.contains("/tags/list") && is_first() {
            hold.pass();
        }
        None
    });
    std::thread::scope(|scope| {
        let run = scope.spawn(|| w.once(flags));
        latch.wait_for_a_caller();
        meanwhile();
        drop(latch);
        run.join().unwrap()
    })
}

/// `quick` is at 1.0.0 in a repository of its own. `slow` is read only after `quick` has been pushed to, and `meanwhile`.
fn run_beside_a_quick_repository(
    w: &World,
    slow: &Repo,
    (web, annotations): (&str, &[(&str, &str)]),
    meanwhile: impl FnOnce(),
) -> Run {
    let quick = w.repo("quick", &[("quick.yaml", &values(web, "1.0.0"))]);
    w.ref_app("quick", &quick, web, annotations);
    let (start, (latch, hold), is_first) = (quick.head(), Latch::closed(), once_only());
    slow.before_each_request(move |_| {
        if is_first() {
            hold.pass();
        }
    });
    std::thread::scope(|scope| {
        let run = scope.spawn(|| w.once(&[]));
        latch.wait_for_a_caller();
        wait_for("the quick repository's push", || quick.head() != start);
        meanwhile();
        drop(latch);
        run.join().unwrap()
    })
}

fn a_newer_digest_stays(method: &str) {
    let w = World::new();
    let web = w.image("web", &["stable"]);
    let (list, slow) = (format!("web={web}:stable"), w.repo("slow", &[("slow.yaml", &values(&web, "stable"))]));
    let follow = [("image-list", list.as_str()), ("update-strategy", "digest")];
    w.ref_app("slow", &slow, &web, &[&follow[..], &[("write-back-method", method)]].concat());
    let release = || {
        let digest = w.push("web", &["stable"], "2024-02-01T00:00:00Z", &[]);
        slow.commit("main", &[("slow.yaml", &values(&web, &format!("stable@{digest}")))]);
    };
    run_beside_a_quick_repository(&w, &slow, (&web, &follow), release)
        .ends("quick updated new-digest, slow current up-to-date");
}

#[test]
#[ignore = "needs the servers"]
fn an_older_digest_is_not_pushed_over_a_newer() {
    a_newer_digest_stays("git");
}

#[test]
#[ignore = "needs the servers"]
fn an_older_digest_is_not_patched_over_a_newer_one_in_git() {
    a_newer_digest_stays("argocd");
}

#[test]
#[ignore = "needs the servers"]
fn a_tag_that_was_deleted_and_rolled_back_is_not_written_again() {
    let w = World::new();
    let web = w.image("web", &["1.0.0", "1.2.0"]);
    let slow = w.repo("slow", &[("slow.yaml", &values(&web, "1.2.0"))]);
    w.ref_app("slow", &slow, &web, &[]);
    let roll_back = || {
        w.registry.intercept(|request| {
            request.path.contains("/tags/list").then(|| crate::lab::Response::of(&json!({"tags": ["1.0.0"]})))
        });
        // A commit's time has whole seconds.
        let second = jiff::Timestamp::now().as_second();
        wait_for("the next second", || jiff::Timestamp::now().as_second() > second);
        slow.commit("main", &[("slow.yaml", &values(&web, "1.0.0"))]);
    };
    run_beside_a_quick_repository(&w, &slow, (&web, &[]), roll_back)
        .ends("quick updated newer-tag, slow current up-to-date");
}

#[test]
#[ignore = "needs the servers"]
fn a_slow_repository_alone_costs_no_second_list_of_tags() {
    let w = World::new();
    let (slow, web) = w.shop(&[]);
    run_beside_a_quick_repository(&w, &slow, (&web, &[]), || {})
        .ends("quick updated newer-tag, shop updated newer-tag");
    assert_eq!(w.registry.count("/tags/list"), 1);
}

#[test]
#[ignore = "needs the servers"]
fn a_later_runs_pull_request_is_neither_moved_back_nor_closed() {
    for base in ["1.0.0", "1.2.0"] {
        let w = World::new();
        let (slow, web) = w.shop(&[("pull-request", "github")]);
        slow.commit("main", &[("shop.yaml", &values(&web, base))]);
        let forge = Forge::start(&slow, PASSWORD);
        let later_run = || {
            w.image("web", &["1.3.0"]);
            w.once(&["--match-application-name", "shop"]).ends("shop pending newer-tag");
        };
        run_beside_a_quick_repository(&w, &slow, (&web, &[]), later_run)
            .ends("quick updated newer-tag, shop pending not-merged");
        assert_eq!((forge.states().as_str(), slow.count("push")), ("opened", 1));
    }
}

#[test]
#[ignore = "needs the servers"]
fn a_pull_requests_text_is_not_moved_back_by_a_run_that_read_its_branch_earlier() {
    let w = World::new();
    let (repo, _) = w.shop(&[("pull-request", "github")]);
    let forge = Forge::start(&repo, PASSWORD);
    w.once(&[]).ends("shop pending newer-tag");
    let branch = forge.state().pulls[0]["source_branch"].as_str().unwrap().to_owned();
    // A daemon has the branch's commits already, so nothing but its list of refs tells it where the branch is.
    let daemon = w.daemon(&["--interval=100ms"]);
    daemon.cycles(1);
    let ((latch, hold), is_first) = (Latch::closed(), once_only());
    repo.before_each_request(move |request| {
        if request.path.starts_with("/api/") && is_first() {
            hold.pass();
        }
    });
    latch.wait_for_a_caller();
    w.image("web", &["1.3.0"]);
    w.once(&[]).ends("shop pending newer-tag");
    forge.state().log.clear();
    drop(latch);
    daemon.cycles(2);
    assert!(forge.state().log.iter().all(|(method, _)| method == "GET"));
    assert!(repo.read(&format!("{branch}:shop.yaml")).contains("1.3.0"));
}

fn reader_of_shop(w: &World, repo: &Repo, web: &str) -> Value {
    let sources = json!([chart(&json!({"valueFiles": ["$values/shop.yaml"]})), reference(repo)]);
    w.manifest("production", &sources, web, &[("paused", "true")])
}

#[test]
#[ignore = "needs the servers"]
fn a_paused_reader_that_is_created_while_the_push_waits_calls_it_off() {
    let w = World::new();
    let (repo, web) = w.shop(&[]);
    let (latch, hold) = Latch::closed();
    repo.before_each_request(move |request| {
        if request.path.ends_with("service=git-receive-pack") {
            hold.pass();
        }
    });
    let daemon = w.daemon(&["--interval=1h"]);
    latch.wait_for_a_caller();
    w.create("Application", "production", &reader_of_shop(&w, &repo, &web));
    daemon.wait_until_it_says("it is paused");
    drop(latch);
    daemon.wait_until_it_says("production (web), which is held");
    assert_eq!(repo.count("push"), 0);
}

#[test]
#[ignore = "needs the servers"]
fn a_pause_is_seen_without_the_right_to_watch() {
    for method in ["git", "argocd"] {
        let w = World::new();
        let _shop = w.shop(&[("write-back-method", method)]);
        let rules = json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "patch", "create"]}]);
        w.create("ServiceAccount", "updater", &json!({}));
        w.create("Role", "updater", &json!({"rules": rules}));
        let role = json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "updater"});
        let subjects = json!([{"kind": "ServiceAccount", "name": "updater", "namespace": w.namespace}]);
        w.create("RoleBinding", "updater", &json!({"roleRef": role, "subjects": subjects}));
        w.act_as("updater");
        let paused = json!({"metadata": {"annotations": {format!("{PREFIX}paused"): "true"}}});
        run_while_the_registry_waits(&w, &[], || w.patch("Application", "shop", &paused)).ends("shop held paused");
    }
}

#[test]
#[ignore = "needs the servers"]
fn a_pause_in_a_manifest_or_in_a_new_one_stops_a_push() {
    for (file, ending) in [("apps/shop.json", "shop held paused"), ("apps/production.json", "shop held conflict")] {
        let mut w = World::without_cluster();
        w.set(&[("GIT_USERNAME", USER), ("GIT_PASSWORD", PASSWORD)]);
        let web = w.image("web", &["1.0.0", "1.2.0"]);
        let repo = w.repo("config", &[("shop.yaml", &values(&web, "1.0.0"))]);
        let paused = reader_of_shop(&w, &repo, &web).to_string();
        let shop = paused.replace("production", "shop");
        w.file("apps/shop.json", &shop.replace(r#""true""#, r#""false""#));
        let pause = || drop(w.file(file, if file.contains("shop") { &shop } else { &paused }));
        run_while_the_registry_waits(&w, &["--file", "apps"], pause).ends(ending);
        assert_eq!(repo.count("push"), 0);
    }
}

/// Under the method `argocd`. `helm` is its one line of Helm settings.
fn inline(name: &str, web: &str, helm: &str) -> String {
    format!(
        "---\nkind: Application\nmetadata:\n  name: {name}\n  annotations:\n    {PREFIX}image-list: {web}\n\
         spec:\n  source:\n    repoURL: https://127.0.0.1:1/charts\n    chart: service\n    helm:\n      {helm}\n"
    )
}

const PARAMETER: &str = "parameters: [{name: image.tag, value: 1.0.0}]";

#[test]
#[ignore = "needs the servers"]
fn a_stop_that_is_put_into_a_manifest_is_obeyed_and_the_others_are_updated() {
    let w = World::without_cluster();
    let web = w.image("web", &["1.0.0", "1.2.0"]);
    let object = format!("valuesObject: {{image: {{repository: '{web}', tag: 1.0.0}}}}");
    let [first, second, third, last] = [("a", PARAMETER), ("b", &object), ("c", PARAMETER), ("d", PARAMETER)]
        .map(|(name, helm)| inline(name, &web, helm));
    w.file("apps.yaml", &format!("{first}{second}{third}{last}"));
    let held = |text: &str| format!("{} # tagwright: hold\n", text.trim_end());
    let paused = third.replace("annotations:\n", &format!("annotations:\n    {PREFIX}paused: 'true'\n"));
    let stopped = format!("---\nkind: Namespace\n{}{}{paused}", held(&first), held(&second));
    run_while_the_registry_waits(&w, &["--file", "apps.yaml"], || {
        drop(w.file("apps.yaml", &format!("{stopped}{last}")))
    })
    .ends("a held hold-comment, b held hold-comment, c held paused, d updated newer-tag");
    assert_eq!(w.read("apps.yaml"), stopped + &last.replace("1.0.0", "1.2.0"));
}

/// The next two lists of tags are answered together.
fn start_in_step(w: &World) {
    let (together, left) = (Barrier::new(2), Arc::new([once_only(), once_only()]));
    w.registry.intercept(move |request| {
        if request.path.contains("/tags/list") && left.iter().any(|is_first| is_first()) {
            together.wait();
        }
        None
    });
}

#[test]
#[ignore = "needs the servers"]
fn two_runs_on_one_manifest_keep_each_others_updates() {
    let w = World::without_cluster();
    let web = w.image("web", &["1.0.0", "1.2.0"]);
    let text = ["a1", "b1", "a2", "b2", "both"].map(|name| inline(name, &web, PARAMETER)).concat();
    w.file("apps.yaml", &text);
    start_in_step(&w);
    let run = |names| w.once(&["--file", "apps.yaml", "--match-application-name", names]).report();
    let reports = std::thread::scope(|scope| {
        ["a?,both", "b*"].map(|names| scope.spawn(move || run(names))).map(|run| run.join().unwrap())
    });
    let total = |count: &str| reports.iter().map(|report| report[count].as_u64().unwrap()).sum::<u64>();
    assert_eq!((total("images_updated"), total("errors")), (5, 0));
    assert_eq!(w.read("apps.yaml"), text.replace("value: 1.0.0", "value: 1.2.0"));
}
