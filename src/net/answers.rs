//! A host's answers that can change, each with the time at which it was asked for.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use tokio::sync::OnceCell;

use super::memo::lock;

struct Entry<V> {
    asked: Instant,
    answer: Arc<OnceCell<V>>,
}

/// Like a [`crate::net::Memo`], but a caller can refuse an answer that is too old.
pub struct Answers<K, V>(Mutex<HashMap<K, Entry<V>>>);

impl<K, V> Default for Answers<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Hash + Eq, V: Clone> Answers<K, V> {
    /// An answer that was asked for before `since` is replaced, for later callers too.
    pub async fn get<F: Future<Output = V>>(&self, key: K, since: Option<Instant>, ask: impl FnOnce() -> F) -> V {
        let answer = {
            let new = || Entry { asked: Instant::now(), answer: Arc::default() };
            let mut entries = lock(&self.0);
            let entry = entries.entry(key).or_insert_with(new);
            if since.is_some_and(|since| entry.asked < since) {
                *entry = new();
            }
            entry.answer.clone()
        };
        answer.get_or_init(|| Box::pin(ask())).await.clone()
    }
}

#[cfg(test)]
#[tokio::test]
async fn only_an_answer_from_before_the_given_time_is_asked_for_again() {
    let (answers, before) = (Answers::default(), Instant::now());
    assert_eq!(answers.get((), None, || async { 1 }).await, 1);
    assert_eq!(answers.get((), Some(before), || async { 2 }).await, 1);
    let after = lock(&answers.0)[&()].asked + std::time::Duration::from_nanos(1);
    assert_eq!(answers.get((), Some(after), || async { 3 }).await, 3);
    assert_eq!(answers.get((), None, || async { 4 }).await, 3);
}
