//! Pull requests on mocks of GitHub and GitLab, and commits through GitHub's API. `gitea` has the real thing.

use serde_json::json;

use crate::lab::{Forge, PASSWORD, PLANTED, PREFIX, Repo, Response, World, sh, values, wait_for};

fn head(forge: &Forge, index: usize) -> String {
    forge.state().pulls[index]["source_branch"].as_str().unwrap().to_owned()
}

fn one_pull_request_follows_its_application(host: &str) {
    let w = World::new();
    let (repo, web) = w.shop(&[("pull-request", host), ("pull-request-labels", "images, bot, images")]);
    let (forge, start) = (Forge::start(&repo, PASSWORD), repo.head());
    w.once(&["--dry-run"]).ends("shop pending newer-tag");
    let result = w.once(&[]).ends("shop pending newer-tag").report()["results"][0].take();
    let pull = forge.state().pulls[0].clone();
    assert_eq!(
        [&result["pull_request"], &pull["labels"], &pull["title"]],
        ["https://forge.example/1", "bot,images", "build: automatic update of shop"]
    );
    for words in ["`1.0.0`<br>`sha256:", "`1.2.0`<br>`sha256:", "<https://git.example/source>"] {
        assert!(pull["description"].as_str().unwrap().contains(words), "{pull}");
    }

    // One from a fork, under the same name, comes first in the list.
    let mut fork = pull.clone();
    (fork["source_project_id"], fork["description"]) = (2.into(), "".into());
    forge.state().pulls.insert(0, fork);
    forge.state().pulls[1]["iid"] = 2.into();
    w.once(&[]).ends("shop pending not-merged");
    w.registry.intercept(|_| Some(Response::new(400, "")));
    w.once(&[]).ends("shop failed registry");
    w.registry.intercept(|_| None);
    assert_eq!((forge.states().as_str(), repo.count("push"), repo.head()), ("opened, opened", 1, start));

    repo.commit("main", &[("shop.yaml", &values(&web, "1.1.0"))]);
    w.image("web", &["1.3.0"]);
    w.once(&[]).ends("shop pending newer-tag");
    assert_eq!(repo.git(&["rev-parse", &format!("{}~", head(&forge, 1))]), repo.head());
    assert!(forge.state().pulls[1]["description"].as_str().unwrap().contains(",1.1.0,1.3.0"));

    forge.state().pulls[1]["state"] = "closed".into();
    w.once(&[]).ends("shop held declined");
    w.image("web", &["1.4.0"]);
    w.once(&[]).ends("shop pending newer-tag");
    repo.commit("main", &[("shop.yaml", &values(&web, "1.4.0"))]);
    w.once(&[]).ends("shop current up-to-date");
    assert_eq!(
        (forge.states().as_str(), repo.git(&["branch", "--list", "tagwright/*"]).as_str()),
        ("opened, closed, closed", "")
    );
    let asked = forge.state().log.len();
    w.once(&[]).ends("shop current up-to-date");
    assert_eq!(forge.state().log.len(), asked);
}

#[test]
#[ignore = "needs the servers"]
fn on_github_one_pull_request_follows_its_application() {
    one_pull_request_follows_its_application("github");
}

#[test]
#[ignore = "needs the servers"]
fn on_gitlab_one_merge_request_follows_its_application() {
    one_pull_request_follows_its_application("gitlab");
}

#[test]
#[ignore = "needs the servers"]
fn a_persons_commit_stays_until_it_is_merged() {
    let w = World::new();
    let (repo, web) = w.shop(&[("pull-request", "github")]);
    let forge = Forge::start(&repo, PASSWORD);
    w.once(&[]);
    let (branch, commits) =
        (head(&forge, 0), || repo.git(&["rev-list", "--count", &format!("main..{}", head(&forge, 0))]));
    repo.commit(&branch, &[("notes.md", "mine")]);
    w.image("web", &["1.3.0"]);
    w.once(&[]).ends("shop pending newer-tag");
    repo.commit("main", &[("shop.yaml", &values(&web, "1.3.0")), ("notes.md", "mine")]);
    w.once(&[]).ends("shop current up-to-date");
    assert_eq!((commits().as_str(), forge.states().as_str()), ("3", "opened"));

    forge.state().pulls[0]["state"] = "merged".into();
    w.image("web", &["1.4.0"]);
    w.once(&[]).ends("shop pending newer-tag");
    assert_eq!((commits().as_str(), forge.states().as_str()), ("1", "merged, opened"));
}

#[test]
#[ignore = "needs the servers"]
fn idle_cycles_cost_no_quota_and_rate_limits_are_heeded() {
    let w = World::new();
    let (repo, _) = w.shop(&[("pull-request", "github")]);
    let forge = Forge::start(&repo, PASSWORD);
    let reset = (jiff::Timestamp::now().as_second() + 3000).to_string();
    let spent = Response::new(403, "").with("x-ratelimit-remaining", "0").with("x-ratelimit-reset", &reset);
    forge.state().refusals = vec![spent.clone()];
    w.once(&[]).ends("shop failed pull-request").says("rate limit lasts until");
    assert_eq!(repo.count("push"), 0);

    forge.state().refusals = vec![Response::new(429, "").with("retry-after", "1")];
    let daemon = w.daemon(&["--interval", "50ms"]);
    daemon.cycles(3);
    forge.state().log.clear();
    daemon.cycles(3);
    assert!(forge.states() == "opened" && forge.state().log.iter().all(|(_, status)| *status == 304));
    forge.state().refusals = vec![spent];
    daemon.wait_until_it_says("rate limit");
    forge.state().log.clear();
    daemon.cycles(3);
    assert_eq!(forge.state().log, []);
}

fn writes(forge: &Forge) -> usize {
    forge.state().log.iter().filter(|(method, _)| method != "GET").count()
}

#[test]
#[ignore = "needs the servers"]
fn labels_that_failed_are_set_later() {
    let w = World::new();
    let (repo, _) = w.shop(&[("pull-request", "github"), ("pull-request-labels", "bot, images")]);
    let forge = Forge::start(&repo, PASSWORD);
    forge.state().refusals_at = vec![("/labels", Response::new(502, ""))];
    w.once(&[]).ends("shop pending newer-tag").says("could not set labels");
    let edited = format!("Mine.\n{}", forge.state().pulls[0]["description"].as_str().unwrap());
    forge.state().pulls[0]["description"] = edited.clone().into();
    w.once(&["--dry-run"]).ends("shop pending not-merged");
    assert_eq!(writes(&forge), 2);

    w.once(&[]).ends("shop pending not-merged");
    let pull = forge.state().pulls[0].clone();
    assert_eq!(
        [&pull["labels"], &pull["description"]],
        ["bot,images", &edited.replace("labelled:", "labelled: bot images")]
    );
    w.once(&[]).ends("shop pending not-merged");
    assert_eq!(writes(&forge), 4);
}

#[test]
#[ignore = "needs the servers"]
fn a_label_that_a_person_removed_stays_away_and_a_new_one_is_set() {
    for host in ["github", "gitlab"] {
        let w = World::new();
        let (repo, _) = w.shop(&[("pull-request", host), ("pull-request-labels", "bot, images")]);
        let forge = Forge::start(&repo, PASSWORD);
        let labels = || forge.state().pulls[0]["labels"].clone();
        w.once(&[]).ends("shop pending newer-tag");
        forge.state().pulls[0]["labels"] = "images".into();
        w.once(&[]).ends("shop pending not-merged");
        w.image("web", &["1.3.0"]);
        w.once(&[]).ends("shop pending newer-tag");
        assert_eq!(labels(), "images");

        let more = json!({format!("{PREFIX}pull-request-labels"): "bot, images, new"});
        w.patch("Application", "shop", &json!({"metadata": {"annotations": more}}));
        w.once(&[]).ends("shop pending not-merged");
        assert_eq!(labels(), "images,new");

        // The first release did not note its labels.
        let body = forge.state().pulls[0]["description"].as_str().unwrap().to_owned();
        let lines: Vec<_> = body.lines().filter(|line| !line.contains("labelled:")).collect();
        forge.state().pulls[0]["description"] = lines.join("\n").into();
        w.once(&[]).ends("shop pending not-merged");
        w.image("web", &["1.4.0"]);
        w.once(&[]).ends("shop pending newer-tag");
        assert_eq!(labels(), "images,new");
    }
}

#[test]
#[ignore = "needs the servers"]
fn writes_to_github_stop_at_80_and_a_daemon_that_waits_can_be_stopped() {
    let w = World::new();
    let annotations = [("pull-request", "github"), ("pull-request-labels", "images")];
    let (repo, web) = w.shop(&annotations);
    for name in (0..28).map(|number| format!("app{number}")) {
        repo.commit("main", &[(&format!("{name}.yaml"), &values(&web, "1.0.0"))]);
        w.ref_app(&name, &repo, &web, &annotations);
    }
    let forge = Forge::start(&repo, PASSWORD);
    let mut daemon = w.daemon(&["--interval", "1h"]);
    wait_for("the writes", || writes(&forge) >= 80);
    assert_eq!(daemon.stop(), Some(0));
    assert_eq!(writes(&forge), 80);
}

#[test]
#[ignore = "needs the servers"]
fn a_gitlab_below_a_path_is_found_and_gives_its_reasons() {
    let w = World::new();
    let (repo, _) = w.shop(&[("pull-request", "gitlab")]);
    let forge = Forge::start(&repo, PASSWORD);
    forge.state().below = format!("/{}", repo.url.split('/').nth(3).unwrap());
    forge.state().refusals = vec![Response::new(403, json!({"error": "insufficient_scope"}).to_string())];
    w.once(&[]).ends("shop failed pull-request").says("insufficient_scope");
    w.once(&[]).ends("shop pending newer-tag");
    w.image("web", &["1.3.0"]);
    w.once(&[]).ends("shop pending newer-tag");
    assert!(forge.states() == "opened" && forge.state().pulls[0]["description"].as_str().unwrap().contains("1.3.0"));

    w.image("web", &["1.4.0"]);
    forge.state().refusals_at = vec![("/1", Response::new(200, "<html>"))];
    w.once(&[]).ends("shop failed pull-request").says("login page");
}

#[test]
#[ignore = "needs the servers"]
fn a_graphql_rate_limit_is_heeded_though_its_status_is_200() {
    let (w, api) = (World::new(), ["--git-commit-method", "api"]);
    let (repo, web) = w.shop(&[]);
    let forge = as_an_app(&w, &repo);
    let limit = |seconds| {
        let answer = Response::of(&json!({"errors": [{"type": "RATE_LIMITED"}]}));
        vec![("/graphql", answer.with("retry-after", seconds))]
    };
    repo.commit("main", &[("blog.yaml", &values(&web, "1.0.0"))]);
    w.ref_app("blog", &repo, &web, &[]);
    forge.state().refusals_at = limit("3000");
    w.once(&api).ends("blog failed git, shop failed git").says("rate limit lasts until");
    // The other is for the token.
    assert_eq!(writes(&forge), 2);
    forge.state().refusals_at = limit("1");
    w.once(&api).ends("blog updated newer-tag, shop updated newer-tag");
}

/// Argo CD's Secret for `repo` becomes a GitHub App's.
pub fn as_an_app(w: &World, repo: &Repo) -> Forge {
    let key = sh(std::process::Command::new("openssl").args(["genrsa", "2048"]));
    let api = format!("https://{}/api/v3", repo.url.split('/').nth(2).unwrap());
    w.delete("Secret", "config");
    let app = json!({"url": repo.url, "githubAppID": "1", "githubAppInstallationID": "2", "githubAppPrivateKey": key, "githubAppEnterpriseBaseUrl": api});
    w.secret("config", Some("repository"), &app);
    Forge::start(repo, PLANTED)
}

#[test]
#[ignore = "needs the servers"]
fn an_apps_commits_are_made_through_the_api() {
    let (w, api) = (World::new(), ["--git-commit-method", "api"]);
    let (repo, web) = w.shop(&[]);
    w.once(&api).ends("shop updated newer-tag").says("is pushed with git");
    let forge = as_an_app(&w, &repo);
    repo.commit("main", &[("blog.yaml", &values(&web, "1.0.0"))]);
    w.ref_app("blog", &repo, &web, &[("pull-request", "github")]);
    for tag in ["1.3.0", "1.4.0"] {
        w.image("web", &[tag]);
        let report = w.once(&api).ends("blog pending newer-tag, shop updated newer-tag").report();
        assert_eq!(report["results"][1]["commit"], repo.head());
        let branch = head(&forge, 0);
        assert_eq!(
            [repo.read("shop.yaml"), repo.read(&format!("{branch}:blog.yaml"))],
            [(); 2].map(|()| values(&web, tag))
        );
        assert_eq!(
            repo.git(&["log", "--format=%cn: %s", &format!("main..{branch}")]),
            "GitHub: build: automatic update of blog"
        );
        assert_eq!(
            (repo.git(&["log", "-1", "--format=%cn"]).as_str(), repo.git(&["branch"]).lines().count()),
            ("GitHub", 2)
        );
    }
}
