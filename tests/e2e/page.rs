//! The page's answers: what they hold, what they never hold, and what a visit sets off.

use serde_json::json;

use crate::lab::{
    Daemon, Forge, Latch, PASSWORD, PLANTED, Request, World, chart, chart_files, folder, values, wait_for,
};

/// The lab puts a port of its own in its place.
const PAGE: &str = "--ui-address=0";

fn serve(w: &World, flags: &[&str]) -> Daemon {
    let daemon = w.daemon(&[&["--interval", "1h", PAGE], flags].concat());
    daemon.wait_until_it_says("Processing results");
    daemon
}

#[test]
#[ignore = "needs the servers"]
fn no_page_shows_more_of_a_file_than_the_version() {
    for flags in [&["--dry-run"][..], &[]] {
        let w = World::new();
        let web = w.image("web", &["1.0.0", "1.2.0"]);
        let mut files = chart_files("chart").to_vec();
        files.extend([
            ("lines.yaml".into(), format!("password: {PLANTED}\n{}token: {PLANTED}", values(&web, "1.0.0"))),
            ("flow.yaml".into(), format!("{{password: {PLANTED}, image: {{repository: '{web}', tag: 1.0.0}}}}\n")),
        ]);
        let repo = w.repo("config", &files.iter().map(|(path, text)| (&**path, &**text)).collect::<Vec<_>>());
        w.ref_app("lines", &repo, &web, &[]);
        w.ref_app("flow", &repo, &web, &[]);
        let mut source = folder(&repo, "chart");
        let parameters = [("password", PLANTED), ("image.repository", &web), ("image.tag", "1.0.0")];
        source["helm"] = json!({"parameters": parameters.map(|(name, value)| json!({"name": name, "value": value}))});
        w.app("copied", &source, &web, &[]);
        w.app("spec", &chart(&source["helm"]), &web, &[("write-back-method", "argocd")]);
        let daemon = serve(&w, flags);
        for name in ["lines", "flow", "copied", "spec"] {
            let page = daemon.visit(&format!("/applications/{}/{name}", w.namespace)).text();
            assert!(page.contains("<ins>") && page.contains("wins") && !page.contains(PLANTED), "{name}: {page}");
        }
        let report = daemon.visit("/api/report");
        assert_eq!(report.json()["images_updated"], 4);
        assert!(!report.text().contains(PLANTED) && report.text().contains("diff") != flags.is_empty());
    }
}

#[test]
#[ignore = "needs the servers"]
fn a_later_cycle_keeps_the_layers_the_diff_and_the_links() {
    let w = World::new();
    let (repo, _) = w.shop(&[("pull-request", "github")]);
    let _forge = Forge::start(&repo, PASSWORD);
    let daemon = serve(&w, &["--interval", "1s"]);
    daemon.cycles(2);
    let page = daemon.visit(&format!("/applications/{}/shop", w.namespace)).text();
    for words in ["waits for a merge", "not-merged", "+  tag: 1.2.0", "wins", ">pull request</a>", "/config/commit/"] {
        assert!(page.contains(words), "{words}: {page}");
    }
}

#[test]
#[ignore = "needs the servers"]
fn visitors_start_one_scan_and_no_write() {
    let w = World::new();
    let (repo, web) = w.shop(&[]);
    let cache = w.image("cache", &["7.2.4", "7.4.1"]);
    repo.commit("main", &[("cache.yaml", &values(&cache, "7.2.4"))]);
    w.add(
        "cache",
        &w.get("Application", "shop")["spec"]["sources"]
            .to_string()
            .replace("shop.yaml", "cache.yaml")
            .parse()
            .unwrap(),
        &[],
    );
    let daemon = w.daemon(&["--schedule", "0 0 29 2 *", PAGE]);
    assert!(daemon.visit("/").text().contains("No cycle has run yet"));
    let (latch, hold) = Latch::closed();
    w.registry.intercept(move |_| {
        hold.pass();
        None
    });
    for path in ["/outdated", "/outdated/again"].repeat(5) {
        assert!(daemon.visit(path).text().contains("Looking at what has no rule"));
    }
    latch.wait_for_a_caller();
    drop(latch);
    wait_for("the scan", || daemon.visit("/outdated/again").text().contains("Scanned"));
    let page = daemon.visit("/outdated").text();
    assert!(page.contains("7.4.1") && page.contains("update due"), "{page}");
    assert_eq!(
        (w.registry.count("cache tags"), repo.count("push"), repo.read("shop.yaml")),
        (1, 0, values(&web, "1.0.0"))
    );
}

#[test]
#[ignore = "needs the servers"]
fn a_wrong_request_gets_a_clear_answer() {
    let w = World::new();
    let daemon = serve(&w, &[]);
    assert!(
        daemon.visit("/").text().contains("No Application has a rule")
            && daemon.visit("/promotions").text().contains("Nothing is promoted yet")
    );
    let request = |method: &str, path: &str| Request::new(method, format!("http://127.0.0.1:{}{path}", daemon.page));
    for (request, status, words) in [
        (request("GET", "/nowhere"), 404, "Back to the overview"),
        (request("GET", "/applications/a/%FF"), 404, "sees no Application"),
        (request("GET", "/?kind=pod"), 400, "Use one of: image, chart."),
        (request("GET", "/outdated?page=0"), 400, "Use a number from 1 on."),
        (request("GET", "/?page=99999999999"), 200, "Overview"),
        (request("POST", "/"), 405, "only reads"),
        (request("GET", "/api/report").with("host", "rebound.example"), 403, "bound to loopback"),
        (request("GET", "/").with("host", "localhost:1234"), 200, "Overview"),
    ] {
        let answer = request.send();
        assert!(
            answer.status == status && answer.text().contains(words),
            "{words}: {} {}",
            answer.status,
            answer.text()
        );
        assert!(answer.header("content-security-policy").starts_with("default-src 'none'"));
    }
}

#[test]
#[ignore = "needs the servers"]
fn a_long_list_is_paged() {
    let w = World::new();
    let list: Vec<_> = (0..130).map(|number| format!("registry.invalid/unused{number:03}")).collect();
    w.app(
        "many",
        &chart(&json!({})),
        "registry.invalid/other",
        &[("image-list", &list.join(",")), ("write-back-method", "argocd")],
    );
    let daemon = serve(&w, &[]);
    let [first, second] = ["/?state=skipped", "/?state=skipped&page=2"].map(|path| daemon.visit(path).text());
    assert!(
        first.contains("unused099") && !first.contains("unused100") && first.contains("/?state=skipped&amp;page=2")
    );
    assert!(second.contains("101–130 of 130") && !second.contains("unused099") && !second.contains("rel=\"next\""));
}

#[test]
#[ignore = "needs the servers"]
fn a_standby_names_the_leader() {
    let mut w = World::new();
    w.set(&[("HOSTNAME", "first-pod")]);
    let _leader = serve(&w, &["--leader-election"]);
    w.set(&[("HOSTNAME", "second-pod")]);
    let standby = w.daemon(&["--leader-election", PAGE]);
    standby.wait_until_it_says("stands by");
    assert!(
        ["/", "/outdated", "/applications/a/b"].iter().all(|path| standby.visit(path).text().contains("pod/first-pod"))
    );
    let report = standby.visit("/api/report");
    assert_eq!((report.status, &report.json()["leader"]), (503, &json!("first-pod")));
}
