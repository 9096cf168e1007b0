//! Installations, arguments and expressions that work in Argo CD Image Updater.

use serde_json::json;

use crate::lab::{World, values};

const V1: &str = "--metrics-bind-address=0";

#[test]
#[ignore = "needs the servers"]
fn an_installation_that_watched_all_namespaces_is_told_how_to_go_on() {
    let mut w = World::new();
    let (repo, web) = w.shop(&[]);
    let references = json!([{"namePattern": "*", "useAnnotations": true}]);
    w.create("ImageUpdater", "all", &json!({"spec": {"applicationRefs": references}}));
    let (argocd, own) = (w.namespace.clone(), format!("{}-updater", w.namespace));
    World::add_namespace(&own);
    w.set(&[("POD_NAMESPACE", &own), ("ARGOCD_NAMESPACE", &argocd)]);
    let advice = format!("are passed over, since only {own} is watched; name the namespaces in `--watch-namespaces`");
    let run = w.call(&[V1, "run", "--once"]).says(&advice);
    assert!(!run.stderr.contains("--rules-from"));
    assert!(!w.call(&[V1, "run", "--once", "--watch-namespaces", &own]).stderr.contains(&advice));

    let daemon = w.daemon_as(&[V1, "run", "--leader-election=false", "--enable-webhook"]);
    daemon.wait_until_it_says(&advice);
    assert_eq!([daemon.count("`--disable-tls`"), daemon.count("`--webhook-require-secret=false`")], [1, 1]);
    drop(daemon);

    assert_eq!(w.call(&[V1, "run", "--once", "--watch-namespaces", &argocd]).code, 0);
    assert_eq!(repo.read("shop.yaml"), values(&web, "1.2.0"));
}

#[test]
#[ignore = "needs the servers"]
fn arguments_that_start_the_incumbent_select_the_same_applications() {
    let w = World::new();
    let (repo, web) = w.shop(&[]);
    w.patch("Application", "shop", &json!({"metadata": {"labels": {"shard": "10"}}}));
    let empty = "--kubeconfig= --registries-conf-path= --git-commit-message-path= --git-commit-signing-method= \
        --git-commit-method= --git-commit-user= --git-commit-email= --health-probe-bind-address= --tlsminversion= \
        --tlsmaxversion= --tlsciphers= --match-application-label= --watch-namespaces=";
    for flags in [
        empty,
        "--disable-kube-events true --health-port -1 --webhook-ratelimit-allowed=-1 --interval .5m",
        "--match-application-name=\"sh*\" --match-application-label shard>9 --registries-conf-path .",
    ] {
        let flags: Vec<_> = flags.split(' ').chain(["--dry-run"]).collect();
        w.once(&flags).ends("shop updated newer-tag");
    }
    w.once(&["--match-application-label", "shard<9"]).ends("");
    w.once(&["--match-application-name="]).ends("").says("matches no Application");
    let run = w.once(&["--dry-run", "false"]).says("write `--dry-run=false`");
    assert_eq!(run.report()["dry_run"], true);
    assert_eq!(w.once(&["shop"]).says("unexpected argument 'shop'").code, 2);
    assert_eq!(repo.read("shop.yaml"), values(&web, "1.0.0"));
}

#[test]
#[ignore = "needs the servers"]
fn filters_are_gos_expressions() {
    let w = World::without_cluster();
    let web = w.image("web", &["main-1.1", "main-1.2", "main-1.10a", "other"]);
    let filters = [("allow-tags", r"regexp:^\Qmain-\E[\w-.]+$"), ("ignore-tags", r"regexp:\d{1,2}[a-z]$, *.2")];
    w.shop_in_a_file(&web, &[filters[0], filters[1], ("update-strategy", "numeric")]);
    assert_eq!(w.dry().ends("shop updated newer-tag").report()["results"][0]["to"], "main-1.1");
}

#[test]
#[ignore = "needs the servers"]
fn semver_takes_no_stray_version_and_warns_of_a_lost_variant() {
    let w = World::new();
    let (repo, web) = w.shop(&[]);
    w.image("web", &["1.25.7.5604", "1.2.0-alpine"]);
    repo.commit("main", &[("shop.yaml", &values(&web, "1.25.7.5604"))]);
    w.once(&[]).ends("shop current no-step-back").says("`update-strategy: numeric`");
    repo.commit("main", &[("shop.yaml", &values(&web, "1.2.0-alpine"))]);
    let run = w.once(&[]).ends("shop updated newer-tag");
    let warning = "1.2.0 drops the variant `alpine` of 1.2.0-alpine; to keep it, set `allow-tags: regexp:alpine`";
    assert!(run.stderr.contains(warning));
    assert_eq!(run.report()["results"][0]["warnings"][0], warning);
}
