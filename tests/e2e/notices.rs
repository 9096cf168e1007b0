//! Notices, against a server that stands for Slack, Teams and a JSON endpoint.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::lab::{Latch, PLANTED, Response, Server, World, wait_for};

struct Chat {
    server: Server,
    posts: Arc<Mutex<Vec<Value>>>,
}

impl Chat {
    /// `answer` gets the number of the post, from 0.
    fn start(answer: impl Fn(usize) -> Response + Send + Sync + 'static) -> Self {
        let posts = Arc::<Mutex<Vec<Value>>>::default();
        let log = posts.clone();
        let server = Server::start(move |request| {
            assert_eq!(request.header("content-type"), "application/json");
            log.lock().unwrap().push(serde_json::from_slice(&request.body).unwrap());
            let count = log.lock().unwrap().len();
            answer(count - 1)
        });
        Self { server, posts }
    }

    fn accepting() -> Self {
        Self::start(|_| Response::new(200, "ok"))
    }

    fn flag(&self, service: &str) -> String {
        format!("--notify={service}=https://{}/hooks/{PLANTED}?sig={PLANTED}", self.server.host)
    }

    fn posts(&self) -> Vec<Value> {
        self.posts.lock().unwrap().clone()
    }

    /// Slack's headlines so far, once there are this many.
    fn headlines(&self, count: usize) -> String {
        wait_for("a notice", || self.posts().len() >= count);
        self.posts()
            .iter()
            .map(|post| post["text"].as_str().unwrap().trim_start_matches("tagwright: ").to_owned())
            .collect::<Vec<_>>()
            .join("; ")
    }
}

#[test]
#[ignore = "needs the servers"]
fn the_daemon_tells_of_an_update_a_failure_and_its_recovery_once_each() {
    let (w, chat) = (World::new(), Chat::accepting());
    let (_repo, web) = w.shop(&[]);
    let daemon = w.daemon(&["--interval", "1s", &chat.flag("slack")]);
    assert_eq!(chat.headlines(1), "1 updated");
    for list in ["", " , "] {
        w.annotate("Application", "shop", "image-list", &json!(list));
        daemon.cycles(3);
    }
    w.annotate("Application", "shop", "image-list", &json!(web));
    daemon.cycles(3);
    assert_eq!(chat.headlines(3), "1 updated; 1 failed; 1 recovered");
    wait_for("the count", || daemon.get("/metrics").text().contains("notices_total{service=\"slack\"} 3"));
}

#[test]
#[ignore = "needs the servers"]
fn each_service_gets_its_form_and_a_hosts_words_stay_text() {
    const WORDS: &str = "ask <!channel> [here](https://e.example)";
    let (mut w, [slack, teams, plain]) = (World::new(), [(); 3].map(|()| Chat::accepting()));
    let (repo, _) = w.shop(&[]);
    let receivers = [slack.flag("slack"), teams.flag("teams"), plain.flag("json")].join(",").replace("--notify=", "");
    w.set(&[("TAGWRIGHT_NOTIFY", &receivers)]);
    repo.hook(&format!("echo '{WORDS}'; exit 1"));
    w.once(&["--dry-run"]);
    let report = w.once(&[]).ends("shop failed push-refused").report();
    assert_eq!(plain.posts(), [json!({"results": report["results"]})]);
    let text = &slack.posts()[0]["blocks"][1]["text"];
    assert!(text["type"] == "plain_text" && text["text"].as_str().unwrap().contains("&lt;!channel&gt;"), "{text}");
    let card = &teams.posts()[0]["attachments"][0]["content"];
    let run = &card["body"][1]["inlines"][0];
    assert!(
        card["type"] == "AdaptiveCard" && run["type"] == "TextRun" && run["text"].as_str().unwrap().contains(WORDS),
        "{card}"
    );
    repo.hook("exit 0");
    w.once(&[]).ends("shop updated newer-tag");
    w.once(&[]);
    w.order(&["rollback", "shop"]);
    assert_eq!(slack.headlines(3), "1 failed; 1 updated; 1 rolled back");
}

#[test]
#[ignore = "needs the servers"]
fn a_notice_is_tried_again_only_where_that_may_help_and_fails_no_run() {
    let w = World::new();
    let _shop = w.shop(&[]);
    let busy =
        Chat::start(
            |number| if number == 0 { Response::new(429, "").with("retry-after", "1") } else { Response::new(202, "") },
        );
    let down = Chat::start(|_| Response::new(500, format!("cannot POST /hooks/{PLANTED}")));
    let gone = Chat::start(|_| Response::new(410, "channel_is_archived"));
    let target = format!("https://{}/", busy.server.host);
    let moved = Chat::start(move |_| Response::new(307, "").with("location", &target));
    let closed = format!("--notify=json=https://127.0.0.1:1/{PLANTED}");
    w.once(&[&busy.flag("teams"), &down.flag("slack"), &gone.flag("slack"), &moved.flag("json"), &closed])
        .ends("shop updated newer-tag")
        .says("receiver 2 (slack) of --notify was not sent: it answered 500")
        .says("(channel_is_archived)")
        .says("receiver 5 (json)");
    assert_eq!([busy, down, gone, moved].map(|chat| chat.posts().len()), [2, 4, 1, 1]);
    assert_eq!(w.once(&[&format!("--notify=https://chat.example/{PLANTED}")]).says("names no service").code, 2);
    assert_eq!(w.once(&["--notify", "slack", &format!("https://chat.example/{PLANTED}")]).says("[a URL]").code, 2);
}

#[test]
#[ignore = "needs the servers"]
fn a_receiver_that_hangs_delays_no_write() {
    let (w, (latch, hold)) = (World::new(), Latch::closed());
    let chat = Chat::start(move |_| {
        hold.pass();
        Response::new(200, "")
    });
    let (repo, _) = w.shop(&[]);
    let _daemon = w.daemon(&["--interval", "1s", &chat.flag("json")]);
    latch.wait_for_a_caller();
    w.image("web", &["1.3.0"]);
    repo.wait_for_tag("shop.yaml", "1.3.0");
    assert!(chat.posts().iter().all(|post| post["results"][0]["to"] == "1.2.0"));
}

#[test]
#[ignore = "needs the servers"]
fn a_failure_that_is_paused_or_moves_in_its_list_has_not_recovered() {
    let (w, chat) = (World::new(), Chat::accepting());
    let (repo, web) = w.shop(&[]);
    repo.hook("exit 1");
    let daemon = w.daemon(&["--interval", "200ms", &chat.flag("slack")]);
    assert_eq!(chat.headlines(1), "1 failed");
    let longer = format!("job={}, web={web}", w.image("job", &["1.0.0"]));
    for (key, value) in [("paused", "true"), ("image-list", &longer), ("paused", "false")] {
        w.annotate("Application", "shop", key, &json!(value));
        daemon.cycles(3);
    }
    assert!(!chat.headlines(1).contains("recovered"), "{}", chat.headlines(1));
}

#[test]
#[ignore = "needs the servers"]
fn a_resource_that_cannot_be_used_is_told_of_once_and_shown() {
    let (w, chat) = (World::new(), Chat::accepting());
    let reference = json!({"namePattern": "[", "images": [{"alias": "web", "imageName": w.image("web", &["1.0.0"])}]});
    w.create("ImageUpdater", "broken", &json!({"spec": {"applicationRefs": [reference]}}));
    let daemon = w.daemon(&["--interval=200ms", "--rules-from=resources", "--ui-address=0", &chat.flag("slack")]);
    daemon.cycles(4);
    assert_eq!(chat.headlines(1), "1 failed");
    assert!(daemon.visit("/").text().contains("/broken cannot be used"));
    assert_eq!(daemon.visit("/api/report").json()["errors"], 1);
}
