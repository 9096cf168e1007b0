//! Sends notices in the background, in order for each receiver. No write waits for one.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use tokio::sync::Semaphore;
use tokio::time::Instant;

use super::message;
use super::news::Failures;
use super::receiver::{Receiver, Service};
use crate::model::{AppId, ProblemKind};
use crate::net::{Http, Profile, Reply, Tally, exchange, lock};
use crate::observe::report::Report;

const TIMEOUT: Duration = Duration::from_secs(10);
/// Before each further try.
const PAUSES: [Duration; 3] = [Duration::from_secs(1), Duration::from_secs(1), Duration::from_secs(2)];
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(30);
/// Slack takes one message a second.
const SPACING: Duration = Duration::from_secs(1);
/// For one receiver. Further ones count as failed.
const MAX_WAITING: u32 = 32;
const MAX_ANSWER: usize = 1 << 20;

struct Queue {
    receiver: Receiver,
    /// What the log calls it.
    name: String,
    http: Arc<Http>,
    places: Arc<Semaphore>,
    /// Held while a notice is sent.
    next_turn: tokio::sync::Mutex<Instant>,
    tally: Tally,
}

#[derive(Default)]
pub struct Notices {
    queues: Vec<Arc<Queue>>,
    failures: Mutex<Failures>,
}

impl Notices {
    pub fn new(receivers: Vec<Receiver>) -> Self {
        let http = Arc::new(Http::default());
        let queue = |(position, receiver): (usize, Receiver)| {
            Arc::new(Queue {
                name: format!("receiver {} ({})", position + 1, receiver.service),
                receiver,
                http: http.clone(),
                places: Arc::new(Semaphore::new(MAX_WAITING as usize)),
                next_turn: Instant::now().into(),
                tally: Tally::default(),
            })
        };
        Self { queues: receivers.into_iter().enumerate().map(queue).collect(), failures: Mutex::default() }
    }

    /// Returns at once.
    pub fn tell(&self, report: &Report) {
        if self.queues.is_empty() || report.dry_run {
            return;
        }
        let news = lock(&self.failures).news_in(report);
        if news.is_empty() {
            return;
        }
        for queue in self.queues.iter().cloned() {
            match (queue.places.clone().try_acquire_owned(), message::body(queue.receiver.service, &news)) {
                (Ok(place), Ok(body)) => drop(tokio::spawn(async move {
                    queue.count(queue.send(body.into()).await);
                    drop(place);
                })),
                (Err(_), _) => queue.count(Err(format!("{MAX_WAITING} earlier ones are still waiting"))),
                (_, Err(error)) => queue.count(Err(error.to_string())),
            }
        }
    }

    /// Waits until each notice has been sent or given up.
    pub async fn sent(&self) {
        for queue in &self.queues {
            drop(queue.places.acquire_many(MAX_WAITING).await);
        }
    }

    pub fn keep_only(&self, is_there: impl Fn(&AppId) -> bool) {
        lock(&self.failures).keep_only(is_there);
    }

    /// For each receiver, its service, and its notices and their failures since the last call.
    pub fn take_counts(&self) -> Vec<(String, (u64, u64))> {
        self.queues.iter().map(|queue| (queue.receiver.service.to_string(), queue.tally.take())).collect()
    }
}

impl Queue {
    fn count(&self, sent: Result<(), String>) {
        self.tally.count(sent.is_err());
        if let Err(why) = sent {
            tracing::warn!("a notice to {} of --notify was not sent: {why}; check its URL", self.name);
        }
    }

    async fn send(&self, body: Bytes) -> Result<(), String> {
        let (mut next_turn, mut pauses) = (self.next_turn.lock().await, PAUSES.into_iter());
        // A redirect would take the news, and perhaps the secret, to another address.
        let client = self
            .http
            .client(&Profile { no_redirects: true, ..Profile::default() })
            .map_err(|error| error.to_string())?;
        loop {
            tokio::time::sleep_until(*next_turn).await;
            let request =
                client.post(self.receiver.url.clone()).header("content-type", "application/json").body(body.clone());
            let answer = exchange(request, TIMEOUT, MAX_ANSWER).await;
            *next_turn = Instant::now() + SPACING;
            let (why, kind, asked) = match answer {
                Ok(reply) if reply.status.is_success() => return Ok(()),
                Ok(reply) => (self.refusal(&reply), ProblemKind::of_status(reply.status.as_u16()), reply.retry_after()),
                Err(error) => (error.to_string(), error.kind(), None),
            };
            let asked = asked.unwrap_or_default();
            match pauses.next() {
                Some(pause) if kind.is_temporary() && asked <= LONGEST_RETRY_AFTER => {
                    *next_turn = Instant::now() + pause.max(asked)
                }
                _ => return Err(why),
            }
        }
    }

    /// An answer may repeat the address, so only Slack's one word is shown.
    fn refusal(&self, reply: &Reply) -> String {
        let word = std::str::from_utf8(&reply.body).unwrap_or_default();
        let is_a_word =
            (1..40).contains(&word.len()) && word.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_');
        if self.receiver.service == Service::Slack && is_a_word && !self.receiver.url.as_str().contains(word) {
            format!("it answered {} ({word})", reply.status)
        } else {
            format!("it answered {}", reply.status)
        }
    }
}
