//! A cache of bounded size, whose entries also go when nothing uses them any more.

use std::hash::Hash;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, Instant};

use quick_cache::{UnitWeighter, Weighter};

/// Every cache of the process, so that none can be left out of [`forget_unused`].
static ALL: Mutex<Vec<Weak<dyn Expiring>>> = Mutex::new(Vec::new());

/// Drops from all caches what has not been used for this long.
pub fn forget_unused(lifetime: Duration) {
    let caches: Vec<_> = lock(&ALL).iter().filter_map(Weak::upgrade).collect();
    for cache in caches {
        cache.forget_unused(lifetime);
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

trait Expiring: Send + Sync {
    fn forget_unused(&self, lifetime: Duration);
}

struct Entry<V> {
    value: V,
    used: Mutex<Instant>,
}

impl<V: Clone> Entry<V> {
    fn new(value: V) -> Arc<Self> {
        Arc::new(Self { value, used: Mutex::new(Instant::now()) })
    }

    fn use_now(&self) -> V {
        *lock(&self.used) = Instant::now();
        self.value.clone()
    }
}

#[derive(Clone)]
struct ByValue<W>(W);

impl<K, V, W: Weighter<K, V>> Weighter<K, Arc<Entry<V>>> for ByValue<W> {
    fn weight(&self, key: &K, entry: &Arc<Entry<V>>) -> u64 {
        self.0.weight(key, &entry.value)
    }
}

type Entries<K, V, W> = quick_cache::sync::Cache<K, Arc<Entry<V>>, ByValue<W>>;

impl<K, V, W> Expiring for Entries<K, V, W>
where
    K: Eq + Hash + Send + Sync,
    V: Send + Sync,
    W: Weighter<K, V> + Clone + Send + Sync,
{
    fn forget_unused(&self, lifetime: Duration) {
        self.retain(|_, entry| lock(&entry.used).elapsed() < lifetime);
    }
}

/// Its methods are those of `quick_cache`.
pub struct Cache<K, V, W = UnitWeighter>(Arc<Entries<K, V, W>>);

impl<K, V> Cache<K, V>
where
    K: Eq + Hash + Clone + Send + Sync + 'static,
    V: Clone + Send + Sync + 'static,
{
    pub fn new(items: usize) -> Self {
        Self::with_weighter(items, items as u64, UnitWeighter)
    }
}

impl<K, V, W> Cache<K, V, W>
where
    K: Eq + Hash + Clone + Send + Sync + 'static,
    V: Clone + Send + Sync + 'static,
    W: Weighter<K, V> + Clone + Send + Sync + 'static,
{
    pub fn with_weighter(expected_items: usize, weight: u64, weighter: W) -> Self {
        let entries = Arc::new(Entries::with_weighter(expected_items, weight, ByValue(weighter)));
        let mut all = lock(&ALL);
        all.retain(|cache| cache.strong_count() > 0);
        all.push(Arc::<Entries<K, V, W>>::downgrade(&entries));
        Self(entries)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// This does not count as a use.
    pub fn entries(&self) -> impl Iterator<Item = (K, V)> {
        self.0.iter().map(|(key, entry)| (key, entry.value.clone()))
    }

    pub fn get(&self, key: &K) -> Option<V> {
        self.0.get(key).map(|entry| entry.use_now())
    }

    pub fn insert(&self, key: K, value: V) {
        self.0.insert(key, Entry::new(value));
    }

    pub fn remove(&self, key: &K) -> Option<V> {
        self.remove_if(key, |_| true)
    }

    pub fn remove_if(&self, key: &K, is_stale: impl FnOnce(&V) -> bool) -> Option<V> {
        self.0.remove_if(key, |entry| is_stale(&entry.value)).map(|(_, entry)| entry.value.clone())
    }

    pub fn get_or_insert_with<E>(&self, key: &K, make: impl FnOnce() -> Result<V, E>) -> Result<V, E> {
        Ok(self.0.get_or_insert_with(key, || make().map(Entry::new))?.use_now())
    }

    pub async fn get_or_insert_async<E>(&self, key: &K, make: impl Future<Output = Result<V, E>>) -> Result<V, E> {
        match self.0.get_value_or_guard_async(key).await {
            Ok(entry) => Ok(entry.use_now()),
            Err(guard) => make.await.inspect(|value| drop(guard.insert(Entry::new(value.clone())))),
        }
    }
}

#[cfg(test)]
#[test]
fn an_entry_stays_for_as_long_as_it_is_used() {
    let (cache, second) = (Cache::new(100), Duration::from_secs(1));
    for key in ["read", "asked for", "unused"] {
        cache.insert(key, 1);
        *lock(&cache.0.peek(key).unwrap().used) -= 20 * second;
    }
    assert_eq!((cache.get(&"read"), cache.get_or_insert_with(&"asked for", || Err(()))), (Some(1), Ok(1)));
    cache.0.forget_unused(15 * second);
    assert_eq!(["read", "asked for", "unused"].map(|key| cache.get(&key)), [Some(1), Some(1), None]);
}
