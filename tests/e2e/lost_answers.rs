//! Whether a write was made, and by whom: answers that are lost, late or a proxy's, and a rival's equal write.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use crate::lab::{Forge, PASSWORD, Repo, Request, Response, Server, World, chart, values};
use crate::pull_requests::as_an_app;

const API: [&str; 2] = ["--git-commit-method", "api"];

/// How many events `shop` has for its updates, and whether it is to be refreshed.
fn announced(w: &World) -> (usize, bool) {
    let events = w.get("Event", "");
    let count = events["items"].as_array().unwrap().iter().filter(|event| event["reason"] == "ImagesUpdated").count();
    (count, w.get("Application", "shop")["metadata"]["annotations"]["argocd.argoproj.io/refresh"] == "normal")
}

/// Each push arrives, `commits` follow it on `branch`, and the answer is a gateway's error.
fn lose_answers(repo: &Repo, branch: &'static str, commits: usize) {
    let own = repo.clone();
    repo.intercept(move |kind, _, git| {
        let answer = git();
        if kind != "push" {
            return answer;
        }
        for number in 0..commits {
            own.commit(branch, &[("README", &number.to_string())]);
        }
        Response::new(502, "")
    });
}

#[test]
#[ignore = "needs the servers"]
fn a_push_is_found_below_the_commits_that_came_on_top() {
    for commits in [0, 1, 25] {
        let w = World::new();
        let (repo, _) = w.shop(&[]);
        lose_answers(&repo, "main", commits);
        let report = w.once(&[]).ends("shop updated newer-tag").report();
        assert_eq!(report["results"][0]["commit"], repo.git(&["rev-parse", &format!("main~{commits}")]));
        assert_eq!(announced(&w), (1, true));
    }
}

#[test]
#[ignore = "needs the servers"]
fn a_push_to_a_side_branch_is_found_too() {
    let w = World::new();
    let (repo, _) = w.shop(&[("git-branch", "main:side")]);
    lose_answers(&repo, "side", 1);
    w.once(&[]).ends("shop pending newer-tag");
    assert_eq!(announced(&w), (1, false));
}

#[test]
#[ignore = "needs the servers"]
fn a_pull_request_is_found_when_it_is_opened_and_when_it_is_rewritten() {
    let w = World::new();
    let (repo, _) = w.shop(&[("pull-request", "github")]);
    let forge = Forge::start(&repo, PASSWORD);
    repo.around_each_request(|request, host| {
        let answer = host();
        if request.path.starts_with("/api/") && request.method != "GET" { Response::new(502, "") } else { answer }
    });
    for tag in ["1.2.0", "1.3.0"] {
        w.image("web", &[tag]);
        w.once(&[]).ends("shop pending newer-tag").says("https://forge.example/1");
    }
    assert_eq!((forge.states().as_str(), announced(&w).0), ("opened", 2));
}

#[test]
#[ignore = "needs the servers"]
fn a_push_that_lands_after_the_first_look_is_found() {
    let w = World::new();
    let (repo, _) = w.shop(&[]);
    let (own, start, is_hidden) = (repo.clone(), repo.head(), AtomicBool::new(false));
    repo.intercept(move |kind, _, git| {
        let answer = git();
        if kind == "push" {
            own.git(&["update-ref", "refs/late", "main"]);
            own.git(&["update-ref", "refs/heads/main", &start]);
            is_hidden.store(true, Ordering::Relaxed);
            return Response::new(504, "");
        }
        if is_hidden.swap(false, Ordering::Relaxed) {
            own.git(&["update-ref", "refs/heads/main", "refs/late"]);
        }
        answer
    });
    w.once(&[]).ends("shop updated newer-tag");
    repo.assert_sound(1);
}

#[test]
#[ignore = "needs the servers"]
fn a_push_that_never_arrived_is_made_again_on_a_rivals_commit() {
    let w = World::new();
    let (repo, web) = w.shop(&[]);
    let (own, has_failed) = (repo.clone(), AtomicBool::new(false));
    repo.intercept(move |kind, _, git| {
        if kind == "push" && !has_failed.swap(true, Ordering::Relaxed) {
            own.commit("main", &[("README", "news")]);
            return Response::new(502, "");
        }
        git()
    });
    w.once(&[]).ends("shop updated newer-tag");
    assert_eq!((repo.read("shop.yaml"), repo.count("push")), (values(&web, "1.2.0"), 2));
}

#[test]
#[ignore = "needs the servers"]
fn the_very_same_commit_is_not_claimed_if_the_host_refused_ours() {
    let w = World::new();
    let (repo, _) = w.shop(&[]);
    // The first push stands for a rival's that was made in the same second.
    repo.intercept(|kind, _, git| {
        if kind == "push" {
            git();
        }
        git()
    });
    w.once(&[]).ends("shop current up-to-date");
    assert_eq!(announced(&w), (0, false));
}

/// `answer` gets a way to have the host make the commit.
fn api_commit(
    answer: impl Fn(&Repo, &dyn Fn() -> Response) -> Response + Send + Sync + 'static,
) -> (World, Repo, Forge) {
    let w = World::new();
    let (repo, _) = w.shop(&[]);
    let (forge, own) = (as_an_app(&w, &repo), repo.clone());
    repo.around_each_request(
        move |request, host| if request.path == "/api/graphql" { answer(&own, host) } else { host() },
    );
    (w, repo, forge)
}

#[test]
#[ignore = "needs the servers"]
fn a_commit_through_the_api_is_found_by_its_contents() {
    let (w, repo, _forge) = api_commit(|repo, host| {
        host();
        repo.commit("main", &[("README", "news")]);
        Response::new(502, "")
    });
    let report = w.once(&API).ends("shop updated newer-tag").report();
    assert_eq!(report["results"][0]["commit"], repo.git(&["rev-parse", "main~"]));
    assert_eq!(announced(&w), (1, true));
}

#[test]
#[ignore = "needs the servers"]
fn a_rivals_equal_commit_through_the_api_is_not_claimed() {
    let (w, _repo, _forge) = api_commit(|_, host| {
        host();
        host()
    });
    w.once(&API).ends("shop current up-to-date");
}

/// `shop` under the method `argocd`, behind a proxy. `answer` gets a way to pass a patch on.
fn patch_behind_a_proxy(answer: impl Fn(&dyn Fn() -> Response) -> Response + Send + Sync + 'static) -> (World, Server) {
    let w = World::new();
    let web = w.image("web", &["1.0.0", "1.2.0"]);
    let source = chart(&json!({"parameters": [{"name": "image.tag", "value": "1.0.0"}]}));
    w.app("shop", &source, &web, &[("write-back-method", "argocd")]);
    let config = w.read("kubeconfig");
    let url = serde_json::from_str::<Value>(&config).unwrap()["clusters"][0]["cluster"]["server"].take();
    let url: Arc<str> = url.as_str().unwrap().into();
    let inner = url.clone();
    let proxy = Server::start(move |request| {
        let forward = || Request { path: format!("{inner}{}", request.path), ..request.clone() }.send();
        match request.method.as_str() {
            _ if request.query("watch").is_some() => Response::new(403, ""),
            "PATCH" => answer(&forward),
            _ => forward(),
        }
    });
    w.file("kubeconfig", &config.replace(&*url, &format!("https://{}", proxy.host)));
    (w, proxy)
}

#[test]
#[ignore = "needs the servers"]
fn a_patch_whose_answer_is_lost_is_announced() {
    let (w, _proxy) = patch_behind_a_proxy(|forward| {
        forward();
        Response::new(502, "")
    });
    w.once(&[]).ends("shop updated newer-tag");
    assert_eq!(announced(&w).0, 1);
}

#[test]
#[ignore = "needs the servers"]
fn a_rivals_equal_patch_is_not_claimed() {
    let (w, _proxy) = patch_behind_a_proxy(|forward| {
        forward();
        forward()
    });
    w.once(&[]).ends("shop current up-to-date");
    assert_eq!(announced(&w).0, 0);
}

#[test]
#[ignore = "needs the servers"]
fn a_proxys_own_answer_passes_for_no_patch() {
    for (status, body) in [(200, "<html>Sign in</html>"), (200, r#"{"login": "/start"}"#), (302, "")] {
        let (w, _proxy) = patch_behind_a_proxy(move |_| Response::new(status, body));
        w.once(&[]).ends("shop failed cluster").says("sign-in page");
        assert_eq!(announced(&w).0, 0);
    }
}
