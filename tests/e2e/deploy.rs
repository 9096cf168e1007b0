//! The manifests and the chart on a real API server, and the program under the rights that they and the incumbent's give it.

use std::process::Command;

use serde_json::{Value, json};

use crate::lab::{Request, World, sh, values, wait_for};

pub const DEPLOY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/deploy");

/// Applies manifests that are written for the namespace `argocd` in this test's. Gives each Deployment's arguments.
pub fn install(w: &mut World, manifests: &str, account: &str) -> Vec<Vec<String>> {
    // Pod security is only warned of for a Deployment, and `apply` fails on any warning.
    w.label_namespace(&json!({"pod-security.kubernetes.io/warn": "restricted"}));
    let objects: Vec<Value> =
        serde_saphyr::from_multiple(&manifests.replace("namespace: argocd", &format!("namespace: {}", w.namespace)))
            .unwrap();
    objects.iter().for_each(World::apply);
    w.act_as(account);
    let containers = objects
        .iter()
        .map(|object| &object["spec"]["template"]["spec"]["containers"][0])
        .filter(|container| container.is_object());
    let mut arguments = Vec::new();
    for container in containers {
        // All that the manifests take from the pod is its namespace.
        w.env.extend(
            container["env"]
                .as_array()
                .into_iter()
                .flatten()
                .map(|variable| (variable["name"].as_str().unwrap().to_owned(), w.namespace.clone())),
        );
        arguments.push(serde_json::from_value(container["args"].clone()).unwrap());
    }
    arguments
}

fn words(arguments: &[String]) -> Vec<&str> {
    arguments.iter().map(String::as_str).collect()
}

#[test]
#[ignore = "needs the servers"]
fn the_kustomize_installs_have_the_rights_that_the_daemon_needs_and_no_more() {
    for variant in ["", "/cluster-wide"] {
        let mut w = World::new();
        let (repo, _) = w.shop(&[]);
        w.only_ours("shop");
        let arguments =
            install(&mut w, &sh(Command::new("kustomize").args(["build", &format!("{DEPLOY}{variant}")])), "tagwright")
                .remove(0);
        let mut daemon = w.daemon_as(
            &[&words(&arguments)[..], &["--match-application-label", &format!("test={}", w.namespace)]].concat(),
        );
        daemon.wait_until_it_says("images_updated=1");
        assert!(repo.read("shop.yaml").contains("1.2.0") && w.get("Event", "")["items"][0].is_object());
        assert_eq!(
            (daemon.stop(), daemon.count("WARN") + daemon.count("ERROR") + daemon.count("may not be watched")),
            (Some(0), 0)
        );
        assert_eq!(
            [
                w.may("tagwright", "delete", "applications", &w.namespace),
                w.may("tagwright", "get", "secrets", "kube-system")
            ],
            [false; 2]
        );
    }
}

#[test]
#[ignore = "needs the servers"]
fn an_install_that_may_not_read_argocd_cm_goes_on_with_one_warning() {
    let mut w = World::new();
    let _shop = w.shop(&[]);
    let manifests = sh(Command::new("kustomize").args(["build", DEPLOY]));
    install(&mut w, &manifests.replace("  - argocd-cm\n", ""), "tagwright");
    let run = w.once(&[]).ends("shop updated newer-tag");
    assert_eq!(run.stderr.matches("global projects are left out of account").count(), 1);
    w.patch("AppProject", "default", &json!({"spec": {"sourceRepos": []}}));
    let result = w.once(&[]).ends("shop failed not-permitted").report()["results"][0].take();
    assert!(result["reason"].as_str().unwrap().contains("argocd-cm may not be read"));
}

#[test]
#[ignore = "needs the servers"]
fn three_shards_of_the_chart_make_each_update_on_one_branch_once() {
    let mut w = World::new();
    let (web, names) = (w.image("web", &["1.0.0", "1.2.0"]), ["a1", "a2", "b1", "b2", "c1", "d1"]);
    let repo = w.repo("config", &[]);
    for name in names {
        repo.commit("main", &[(&format!("{name}.yaml"), &values(&web, "1.0.0"))]);
        w.ref_app(name, &repo, &web, &[]);
        w.patch("Application", name, &json!({"metadata": {"labels": {"shard": &name[..1]}}}));
    }
    let settings = json!({
        "shards": [{"name": "a", "selector": "shard=a"}, {"name": "b", "selector": "shard=b"}, {"name": "rest", "selector": "shard notin (a,b)"}],
        "interval": "300ms", "webhook": {"enabled": true, "tlsSecret": "tls"}, "commitTemplate": "{{ .AppName }}\n",
    });
    let mut helm = Command::new("helm");
    helm.args(["template", "tw", &format!("{DEPLOY}/chart"), "-n", &w.namespace, "-f"])
        .arg(w.file("values.json", &settings.to_string()));
    let shards = install(&mut w, &sh(&mut helm), "tw");
    let daemons: Vec<_> = std::thread::scope(|scope| {
        shards
            .iter()
            .map(|arguments| scope.spawn(|| w.daemon_as(&words(arguments))))
            .collect::<Vec<_>>()
            .into_iter()
            .map(|thread| thread.join().unwrap())
            .collect()
    });
    for tag in ["1.2.0", "1.3.0"] {
        w.image("web", &[tag]);
        for name in &names {
            repo.wait_for_tag(&format!("{name}.yaml"), tag);
        }
    }
    repo.assert_sound(2 * names.len());
    assert!(daemons.iter().all(|daemon| daemon.count("argocd-cm") == 0));
    assert_eq!((daemons.len(), w.get("Lease", "")["items"].as_array().unwrap().len()), (3, 3));
    let wide = sh(Command::new("helm").args([
        "template",
        "wide",
        &format!("{DEPLOY}/chart"),
        "-n",
        &w.namespace,
        "--set",
        "clusterWide=true",
    ]));
    assert!(
        install(&mut w, &wide, "wide")[0].contains(&"--watch-namespaces=*".into())
            && w.may("wide", "watch", "applications", "default")
    );
}

fn rendered(program: &str, arguments: &[&str]) -> Vec<Value> {
    serde_saphyr::from_multiple(&sh(Command::new(program).args(arguments).current_dir(DEPLOY))).unwrap()
}

fn of_kind<'a>(objects: &'a [Value], kind: &str) -> Option<&'a Value> {
    objects.iter().find(|object| object["kind"] == kind)
}

#[test]
#[ignore = "needs the servers"]
fn kustomize_and_the_chart_install_the_crd_when_asked() {
    // The lab's API server has this very definition.
    let crd: Value = serde_saphyr::from_str(include_str!("../../deploy/crd.yaml")).unwrap();
    let by_helm = rendered("helm", &["template", "tw", "chart", "--set", "installCRD=true,rulesFrom=resources"]);
    for objects in [rendered("kustomize", &["build", "resources"]), by_helm] {
        let installed = of_kind(&objects, "CustomResourceDefinition").unwrap();
        assert_eq!((&installed["spec"], &installed["metadata"]["name"]), (&crd["spec"], &crd["metadata"]["name"]));
        assert!(of_kind(&objects, "Deployment").unwrap().to_string().contains("--rules-from=resources"));
    }
    for objects in [rendered("kustomize", &["build"]), rendered("helm", &["template", "tw", "chart"])] {
        assert!(of_kind(&objects, "CustomResourceDefinition").is_none());
    }
}

#[test]
#[ignore = "needs the servers"]
fn the_chart_sets_the_page_and_takes_the_address_for_notices_from_a_secret() {
    let container = |settings: &str| {
        let objects = rendered("helm", &["template", "tw", "chart", "--set", settings]);
        of_kind(&objects, "Deployment").unwrap()["spec"]["template"]["spec"]["containers"][0].clone()
    };
    let with_notices = container("notices.secret=hooks");
    assert!(with_notices["args"].as_array().unwrap().contains(&json!("--ui-address=127.0.0.1:8090")));
    let from = json!({"secretKeyRef": {"name": "hooks", "key": "TAGWRIGHT_NOTIFY"}});
    assert_eq!(with_notices["env"], json!([{"name": "TAGWRIGHT_NOTIFY", "valueFrom": from}]));
    let plain = container("ui.enabled=false");
    assert!(!plain["args"].to_string().contains("--ui-address") && plain["env"] == json!([]));
}

#[test]
#[ignore = "needs the servers"]
fn the_alert_rules_are_valid_and_fire_when_they_should() {
    sh(Command::new("promtool").args(["check", "rules", "monitoring/alerts.yaml"]).current_dir(DEPLOY));
    sh(Command::new("promtool").args(["test", "rules", "../tests/e2e/alert_tests.yaml"]).current_dir(DEPLOY));
}

fn rbac(name: &str, kind: &str, rules: &Value) -> String {
    let metadata = format!("metadata: {{name: {name}, namespace: argocd}}");
    format!(
        "---\napiVersion: rbac.authorization.k8s.io/v1\nkind: {kind}\n{metadata}\nrules: {rules}\n---\napiVersion: rbac.authorization.k8s.io/v1\nkind: {kind}Binding\n{metadata}\n\
         roleRef: {{apiGroup: rbac.authorization.k8s.io, kind: {kind}, name: {name}}}\nsubjects: [{{kind: ServiceAccount, name: updater, namespace: argocd}}]\n"
    )
}

/// The incumbent's ServiceAccount, with these rights in its namespace beside its Secrets, and these everywhere.
fn as_the_incumbent(w: &mut World, local: &[Value], everywhere: &Value) {
    let secrets = json!({"apiGroups": [""], "resources": ["secrets", "configmaps"], "verbs": ["get", "list", "watch"]});
    let account = "apiVersion: v1\nkind: ServiceAccount\nmetadata: {name: updater, namespace: argocd}\n";
    let manifests = [
        account.into(),
        rbac("updater", "Role", &[&[secrets], local].concat().into()),
        rbac(&w.namespace, "ClusterRole", everywhere),
    ]
    .concat();
    install(w, &manifests, "updater");
}

#[test]
#[ignore = "needs the servers"]
fn it_stands_in_for_v0_18_which_may_not_watch() {
    let mut w = World::new();
    let (repo, _) = w.shop(&[]);
    w.only_ours("shop");
    let applications = json!({"apiGroups": ["argoproj.io"], "resources": ["applications"], "verbs": ["get", "list", "update", "patch"]});
    as_the_incumbent(
        &mut w,
        &[],
        &json!([applications, {"apiGroups": [""], "resources": ["events"], "verbs": ["create"]}]),
    );
    let variables = "APPLICATIONS_API=kubernetes ARGOCD_GRPC_WEB=true ARGOCD_SERVER=argocd-server ARGOCD_INSECURE=maybe ARGOCD_TOKEN=t0ken-value \
        IMAGE_UPDATER_INTERVAL=300ms IMAGE_UPDATER_LOGLEVEL=INFO GIT_COMMIT_USER=bot GIT_COMMIT_SIGN_OFF=True GIT_COMMIT_SIGNING_KEY= \
        IMAGE_UPDATER_KUBE_EVENTS=false ENABLE_WEBHOOK= WEBHOOK_RATELIMIT_ALLOWED=many";
    w.env.extend(
        variables
            .split_whitespace()
            .filter_map(|pair| pair.split_once('='))
            .map(|(name, value)| (name.into(), value.into())),
    );
    let daemon = w.daemon_as(&[
        "--max-concurrency",
        "5",
        "--warmup-cache",
        "run",
        "--match-application-label",
        &format!("test={}", w.namespace),
    ]);
    repo.wait_for_tag("shop.yaml", "1.2.0");
    assert!(repo.git(&["log", "-1", "--format=%B"]).ends_with("Signed-off-by: bot <noreply@argoproj.io>"));
    daemon.wait_until_it_says("may not be watched");
    w.patch(
        "Application",
        "shop",
        &json!({"metadata": {"annotations": {"argocd-image-updater.argoproj.io/ignore-tags": "1.2.0"}}}),
    );
    repo.wait_for_tag("shop.yaml", "1.0.0");
    let said = [
        "--max-concurrency has no effect",
        "ARGOCD_GRPC_WEB has no effect",
        "WEBHOOK_RATELIMIT_ALLOWED is not understood",
        "AppProjects",
        "t0ken-value",
    ];
    assert_eq!(said.map(|words| daemon.count(words)), [1, 1, 1, 1, 0]);
}

#[test]
#[ignore = "needs the servers"]
fn it_stands_in_for_v1_with_a_lease_and_tls() {
    let mut w = World::new();
    let (repo, web) = w.shop(&[]);
    let rule = |group, resource| json!({"apiGroups": [group], "resources": [resource], "verbs": ["get", "list", "watch", "create", "update", "patch"]});
    let local = [
        rule("argoproj.io", "applications"),
        rule("coordination.k8s.io", "leases"),
        rule("", "events"),
        rule("argocd-image-updater.argoproj.io", "imageupdaters"),
    ];
    as_the_incumbent(
        &mut w,
        &local,
        &json!([rule("authentication.k8s.io", "tokenreviews"), rule("authorization.k8s.io", "subjectaccessreviews")]),
    );
    w.env.extend(
        [
            ("ENABLE_WEBHOOK", "true"),
            ("QUAY_WEBHOOK_SECRET", "s3cret"),
            ("MAX_CONCURRENT_APPS", "10"),
            ("TLS_MIN_VERSION", "1.2"),
        ]
        .map(|(name, value)| (name.into(), value.into())),
    );
    let mut unasked = w.daemon_as(&["--metrics-bind-address=:METRICS", "run"]);
    unasked.wait_until_it_says("applications=0");
    assert_eq!((unasked.count("--rules-from annotations"), unasked.stop(), repo.count("push")), (1, Some(0), 0));

    let daemon = w.daemon_as(&["--metrics-bind-address=:METRICS", "run", "--rules-from=annotations"]);
    repo.wait_for_tag("shop.yaml", "1.2.0");
    w.image("web", &["1.3.0"]);
    assert_eq!([daemon.hook("http", &web, "s3cret"), daemon.hook("https", &web, "s3cret")], [0, 200]);
    repo.wait_for_tag("shop.yaml", "1.3.0");
    let scrape = |token: &str| {
        Request::new("GET", format!("https://127.0.0.1:{}/metrics", daemon.metrics))
            .with("authorization", &format!("Bearer {token}"))
            .send()
            .status
    };
    assert_eq!(
        [scrape("nobody"), scrape(&w.token("updater")), scrape("admin"), daemon.get("/status").status],
        [401, 403, 200, 404]
    );
    wait_for("the Lease", || w.get("Lease", "c21b75f2.argoproj.io")["spec"]["holderIdentity"].is_string());
}
