//! One cycle against a cluster.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;

use crate::lab::{PREFIX, Response, World, chart, reference, values};

#[test]
#[ignore = "needs the servers"]
fn two_annotations_update_a_ref_values_file_and_tell_the_cluster() {
    let w = World::new();
    let (repo, web) = w.shop(&[]);
    let report = w
        .once(&[])
        .ends("shop updated newer-tag")
        .says("applications=1 images_considered=1 images_skipped=0 images_updated=1 errors=0")
        .report();
    assert_eq!(repo.read("shop.yaml"), values(&web, "1.2.0"));
    let wanted = json!({
        "application": format!("{}/shop", w.namespace), "alias": "web", "kind": "image", "image": web, "outcome": "updated", "from": "1.0.0", "to": "1.2.0",
        "code": "newer-tag", "reason": "highest version", "commit": repo.head(), "proof": "live",
        "target": {"repository": repo.url, "branch": "main", "path": "shop.yaml", "key": "image.tag"},
    });
    assert_eq!(report["results"][0], wanted);
    let message = format!(
        "argocd-image-updater build: automatic update of shop\n\nupdates image {}/web tag '1.0.0' to '1.2.0'",
        w.namespace
    );
    assert_eq!(repo.git(&["log", "-1", "--format=%an %B"]), message);
    let app = w.get("Application", "shop");
    assert_eq!(app["metadata"]["annotations"]["argocd.argoproj.io/refresh"], "normal");
    assert!(World::render(&app, &repo).unwrap().contains(&format!("{web}:1.2.0")));
    let event = &w.get("Event", "")["items"][0];
    assert_eq!(
        (&event["reason"], &event["metadata"]["annotations"]["argocd-image-updater.image-0/new-tag"]),
        (&json!("ImagesUpdated"), &json!("1.2.0"))
    );

    w.once(&[]).ends("shop current up-to-date");
    assert_eq!(repo.count("push"), 1);
}

#[test]
#[ignore = "needs the servers"]
fn applications_share_their_listing_their_fetches_and_one_push() {
    for (unit, commits) in [("application", "12"), ("push", "1")] {
        let w = World::new();
        let (web, names) =
            (w.image("web", &["1.0.0", "1.2.0"]), (0..12).map(|n| format!("app{n}")).collect::<Vec<_>>());
        let (files, text): (Vec<_>, _) =
            (names.iter().map(|name| format!("{name}.yaml")).collect(), values(&web, "1.0.0"));
        let repo = w.repo("config", &files.iter().map(|file| (file.as_str(), text.as_str())).collect::<Vec<_>>());
        for (n, name) in names.iter().enumerate() {
            let mut source = reference(&repo);
            source["targetRevision"] = ["main", "HEAD", "refs/heads/main"][n % 3].into();
            w.app(name, &json!([chart(&json!({"valueFiles": [format!("$values/{name}.yaml")]})), source]), &web, &[]);
        }
        let start = repo.head();
        assert_eq!(w.once(&["--commit-per", unit]).report()["images_updated"], 12);
        assert_eq!(repo.git(&["rev-list", "--count", &format!("{start}..main")]), commits);
        // The second fetch is for the commits before the tip, where a revert could be.
        assert_eq!([w.registry.count("GET"), repo.count("fetch"), repo.count("push")], [1, 2, 1]);
        assert_eq!(repo.git(&["grep", "-l", "tag: 1.2.0", "main"]).lines().count(), 12);
    }
}

#[test]
#[ignore = "needs the servers"]
fn bad_input_fails_alone_and_overwrites_nothing() {
    let w = World::new();
    let (repo, web) = w.shop(&[]);
    let start = repo.commit(
        "main",
        &[
            ("torn.yaml", "image: [unclosed\n"),
            ("typo.yaml", &values(&web, "1.0.0")),
            ("locked.yaml", &values(&web, "1.0.0")),
        ],
    );
    w.ref_app("torn", &repo, &web, &[]);
    w.ref_app("typo", &repo, &web, &[("web.update-strategy", "newest")]);
    w.ref_app("locked", &repo, &web, &[("write-back-method", "git:secret:gone")]);
    w.app("odd", &json!({"repoURL": ["no"]}), &web, &[]);
    w.create("Application", "other", &json!({"spec": "no"}));
    let wanted = "locked failed credentials, odd failed invalid-application, shop updated newer-tag, torn failed cannot-render, typo failed invalid-annotation";
    w.once(&[]).ends(wanted).says("torn.yaml").says(&format!("there is no Secret {}/gone; create it", w.namespace));
    assert_eq!(repo.git(&["diff", "--name-only", &start, "main"]), "shop.yaml");
}

#[test]
#[ignore = "needs the servers"]
fn hosts_that_never_answer_fail_their_own_applications() {
    let w = World::new();
    let (repo, web) = w.shop(&[]);
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let host = silent.local_addr().unwrap();
    repo.commit("main", &[("no-registry.yaml", &values(&format!("{host}/web"), "1.0.0"))]);
    w.ref_app("no-registry", &repo, &format!("{host}/web"), &[]);
    let source = json!({"repoURL": format!("http://{host}/x.git"), "ref": "values"});
    w.app("no-git", &json!([chart(&json!({"valueFiles": ["$values/v.yaml"]})), source]), &web, &[]);
    w.once(&[])
        .ends("no-git failed git, no-registry failed registry, shop updated newer-tag")
        .says("no answer came in time");
}

#[test]
#[ignore = "needs the servers"]
fn a_parameter_is_patched_beside_a_change_that_came_meanwhile() {
    let w = Arc::new(World::new());
    let web = w.image("web", &["1.0.0", "1.10"]);
    w.app("shop", &chart(&json!({"releaseName": "r"})), &web, &[("write-back-method", "argocd")]);
    let (rival, first) = (Arc::downgrade(&w), AtomicBool::new(true));
    w.registry.intercept(move |_| {
        let change =
            json!({"spec": {"source": {"helm": {"parameters": [{"name": "replicas", "value": "5"}]}}, "unknown": 1}});
        first.swap(false, Ordering::Relaxed).then(|| rival.upgrade().unwrap().patch("Application", "shop", &change));
        None
    });
    w.once(&[]).ends("shop updated newer-tag").says("from live status");
    let parameters =
        json!([{"name": "replicas", "value": "5"}, {"name": "image.tag", "value": "1.10", "forceString": true}]);
    let wanted = json!({"project": "default", "unknown": 1, "source": chart(&json!({"releaseName": "r", "parameters": parameters}))});
    assert_eq!(w.get("Application", "shop")["spec"], wanted);
    w.once(&[]).ends("shop current up-to-date");
}

#[test]
#[ignore = "needs the servers"]
fn a_source_is_patched_whatever_else_it_holds() {
    let w = World::new();
    let web = w.image("web", &["1.0.0", "1.2.0"]);
    let mut source = chart(&json!({
        "values": "note: >-\n  text\nsmall: &small {cpu: 1}\n",
        "valuesObject": {"sender": "<a@b.example>\u{2028}", "rate": 0.000_001, "arguments": [null]},
        "parameters": [{"name": "command", "value": "a && b"}],
    }));
    source["targetRevision"] = ">=1.0.0 <2".into();
    source["repoURL"] = "https://127.0.0.1:1/charts?a=1&b=\u{2029}é".into();
    w.app("shop", &source, &web, &[("write-back-method", "argocd")]);
    w.once(&[]).ends("shop updated newer-tag");
    w.image("web", &["1.3.0"]);
    w.once(&[]).ends("shop updated newer-tag");
    let tag = json!({"name": "image.tag", "value": "1.3.0", "forceString": true});
    source["helm"]["parameters"].as_array_mut().unwrap().push(tag);
    assert_eq!(w.get("Application", "shop")["spec"]["source"], source);
}

#[test]
#[ignore = "needs the servers"]
fn a_dry_run_prints_diffs_and_writes_nothing() {
    let w = World::new();
    let (repo, web) = w.shop(&[]);
    w.app("patched", &chart(&json!({"releaseName": "r"})), &web, &[("write-back-method", "argocd")]);
    let before = w.get("Application", "")["items"].clone();
    w.once(&["--dry-run", "-o", "text"])
        .says("+++ b/shop.yaml\n")
        .says("-  tag: 1.0.0\n+  tag: 1.2.0\n")
        .says("+      - name: image.tag\n");
    assert_eq!(
        (repo.count("push"), &w.get("Application", "")["items"], &w.get("Event", "")["items"]),
        (0, &before, &json!([]))
    );
}

#[test]
#[ignore = "needs the servers"]
fn an_application_out_of_scope_still_has_its_say() {
    let w = World::new();
    let (repo, web) = w.shop(&[]);
    let shared = json!([chart(&json!({"valueFiles": ["$values/shop.yaml"]})), reference(&repo)]);
    w.app("production", &shared, &web, &[("image-list", &format!("{web}:1.0.x"))]);
    let only_shop = ["--match-application-name", "sh*"];
    w.once(&only_shop).ends("shop failed conflict").says("production");
    let list = |value| {
        w.patch(
            "Application",
            "production",
            &json!({"metadata": {"annotations": {format!("{PREFIX}image-list"): value}}}),
        )
    };
    list(json!(null));
    w.once(&only_shop).ends("shop failed shared").says("production, which did not ask");
    list(json!(web));
    let report = w.once(&[]).ends("production updated newer-tag, shop updated newer-tag").report();
    assert_eq!((&report["results"][1]["commit"], repo.count("push")), (&json!(repo.head()), 1));
}

#[test]
#[ignore = "needs the servers"]
fn shards_that_disagree_on_a_plugins_file_both_fail() {
    let w = World::new();
    let web = w.image("web", &["1.0.0", "1.2.0", "2.0.0"]);
    let repo = w.repo("config", &[("shop/v.yaml", &values(&web, "1.0.0"))]);
    let mut source = crate::lab::folder(&repo, "shop");
    source["plugin"] = json!({"name": "vault"});
    for (name, range) in [("stable", "1.x"), ("edge", "2.x")] {
        let list = format!("web={web}:{range}");
        w.app(name, &source, &web, &[("image-list", &list), ("write-back-target", "helmvalues:v.yaml")]);
    }
    w.once(&["--match-application-name", "stable"]).ends("stable failed conflict").says("edge (web) wants 2.0.0");
    w.once(&["--match-application-name", "edge"]).ends("edge failed conflict");
    assert_eq!(repo.count("push"), 0);
}

#[test]
#[ignore = "needs the servers"]
fn json_logs_name_the_cycle_the_lane_and_the_application() {
    let w = World::new();
    let web = w.image("web", &["1.0.0", "1.2.0"]);
    w.app("shop", &chart(&json!({"releaseName": "r"})), &web, &[("write-back-method", "argocd")]);
    let log = w.once(&["--logformat", "json"]).stderr;
    let line = log.lines().find(|line| line.contains("the write has arrived")).unwrap();
    let id = format!("{}/shop", w.namespace);
    assert_eq!(
        serde_json::from_str::<serde_json::Value>(line).unwrap()["spans"],
        json!([{"name": "cycle", "number": 1}, {"name": "lane", "to": "spec"}, {"name": "application", "id": id}])
    );
}

#[test]
#[ignore = "needs the servers"]
fn builds_and_digests_are_read_from_real_manifests() {
    let w = World::new();
    let (repo, web) =
        w.shop(&[("update-strategy", "newest-build"), ("platforms", "linux/s390x"), ("allow-tags", "regexp:^dev")]);
    w.push("web", &["dev-z"], "2024-02-01T00:00:00Z", &["linux/s390x"]);
    let index = w.push(
        "web",
        &["dev-a", "edge"],
        "2024-03-01T00:00:00Z",
        &["linux/amd64", "linux/arm64", "linux/s390x", "unknown/unknown"],
    );
    w.push("web", &["dev-other"], "2024-04-01T00:00:00Z", &[]);
    repo.commit("main", &[("edge.yaml", &values(&web, "edge"))]);
    w.ref_app("edge", &repo, &web, &[("image-list", &format!("web={web}:edge")), ("update-strategy", "digest")]);
    w.once(&[]).ends("edge updated new-digest, shop updated newer-tag");
    assert_eq!(
        [repo.read("shop.yaml"), repo.read("edge.yaml")],
        [values(&web, "dev-a"), values(&web, &format!("edge@{index}"))]
    );
}

#[test]
#[ignore = "needs the servers"]
fn logins_answer_basic_and_bearer_challenges_on_every_page() {
    for bearer in [false, true] {
        let w = World::new();
        let (repo, web) = w.shop(&[("pull-secret", &format!("secret:{}/registry#login", w.namespace))]);
        w.secret("registry", None, &json!({"login": "robot:s3:cret\n"}));
        let challenge = if bearer {
            format!(r#"Bearer realm="https://{}/token",service="test""#, w.registry.host())
        } else {
            "Basic realm=test".into()
        };
        w.registry.intercept(move |request| {
            let login = request.header("authorization") == "Basic cm9ib3Q6czM6Y3JldA==";
            Some(match request.query("last") {
                _ if request.path.starts_with("/token") && login => Response::new(200, r#"{"access_token": "t0ken"}"#),
                _ if !(if bearer { request.header("authorization") == "Bearer t0ken" } else { login }) => {
                    Response::new(401, "").with("www-authenticate", &challenge)
                }
                None => Response::new(200, r#"{"tags": ["1.0.0"]}"#).with("link", r#"<?last=1.0.0>; rel="next""#),
                Some(_) => Response::new(200, r#"{"tags": ["1.2.0"]}"#),
            })
        });
        w.once(&[]).ends("shop updated newer-tag");
        assert_eq!((repo.read("shop.yaml"), w.registry.count("/token")), (values(&web, "1.2.0"), usize::from(bearer)));
        w.patch("Secret", "registry", &json!({"stringData": {"login": "robot:wrong"}}));
        w.once(&[]).ends("shop failed credentials").says("401");
    }
}

#[test]
#[ignore = "needs the servers"]
fn a_synced_tag_that_nothing_runs_is_reported() {
    let w = World::new();
    let (repo, _) = w.shop(&[]);
    let synced = |commit: &str| {
        w.patch("Application", "shop", &json!({"status": {"health": {"status": "Healthy"}, "sync": {"status": "Synced", "revisions": ["1.0.0", commit]}}}))
    };
    synced(&repo.head());
    w.once(&[]).ends("shop updated newer-tag");
    w.once(&[]).ends("shop current up-to-date");
    synced(&repo.head());
    w.once(&[]).ends("shop current not-live").says("runs as 1.0.0");
}
