//! The indexes that have been read, each asked for again with its `ETag`.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;
use std::sync::{Arc, Mutex};

use flate2::bufread::GzDecoder;
use http::header::{ACCEPT_ENCODING, IF_NONE_MATCH};
use http::{HeaderMap, HeaderValue};
use quick_cache::Weighter;
use url::Url;

use super::download::{Download, Downloader};
use super::feed;
use super::index::Index;
use super::miss::Miss;
use crate::credentials::{ChartAccess, Fingerprint};
use crate::model::{Code, ProblemKind, TagList};
use crate::net::lock;
use crate::runtime::{Cache, compute};

/// As it is sent, and once it is unpacked.
const MAX_INDEX_BYTES: usize = 128 << 20;
/// Memory for what is kept of all indexes.
const CACHE_BYTES: u64 = 8 << 20;

/// A repository as one login sees it.
pub(super) type IndexKey = (Url, Fingerprint);

type Tagged = (HeaderValue, Arc<KnownIndex>);

pub(super) struct KnownIndex {
    pub index: Index,
    /// Of the charts that rules have asked for. Their rankings last for as long as the index stays the same.
    feeds: Mutex<HashMap<String, Arc<TagList>>>,
}

impl KnownIndex {
    pub(super) fn feed(&self, chart: &str) -> Arc<TagList> {
        lock(&self.feeds)
            .entry(chart.to_owned())
            .or_insert_with(|| Arc::new(feed::of_entries(self.index.versions(chart))))
            .clone()
    }
}

#[derive(Clone)]
struct ByWeight;

impl Weighter<IndexKey, Tagged> for ByWeight {
    fn weight(&self, _: &IndexKey, (_, index): &Tagged) -> u64 {
        const PER_INDEX: u64 = 512;
        index.index.weight() as u64 + PER_INDEX
    }
}

pub(super) struct Indexes(Cache<IndexKey, Tagged, ByWeight>);

impl Default for Indexes {
    fn default() -> Self {
        // Few enough items for one shard, so that one index may take most of the room.
        Self(Cache::with_weighter(32, CACHE_BYTES, ByWeight))
    }
}

impl Indexes {
    pub(super) async fn fetch(
        &self,
        downloader: &Downloader,
        repository: &Url,
        access: &ChartAccess,
    ) -> Result<Arc<KnownIndex>, Miss> {
        let key = (repository.clone(), access.fingerprint);
        let known = self.0.get(&key);
        let mut headers = HeaderMap::from_iter([(ACCEPT_ENCODING, HeaderValue::from_static("gzip"))]);
        headers.extend(known.iter().map(|(etag, _)| (IF_NONE_MATCH, etag.clone())));
        let mut url = repository.clone();
        url.set_path(&format!("{}index.yaml", repository.path()));
        let download = Download {
            what: "its index",
            url,
            headers,
            max_bytes: MAX_INDEX_BYTES,
            access,
            home: repository.origin(),
            pass_credentials: false,
        };
        let Some(downloaded) = downloader.get(&download).await? else {
            return known.map(|(_, index)| index).ok_or_else(|| Miss::unavailable("its index was not sent"));
        };
        let index = match compute(|| read(&downloaded.file)).await {
            Ok(index) => Arc::new(KnownIndex { index, feeds: Mutex::default() }),
            Err(_) if downloaded.is_other_page => return Err(Miss::denied("its index is redirected to a web page")),
            Err(why) => {
                let problem =
                    Code::Chart.problem(format!("its index {why}"), "check the repository, and any proxy on the way");
                return Err(Miss::Failed(problem.of_kind(ProblemKind::Unavailable)));
            }
        };
        match downloaded.etag {
            Some(etag) => self.0.insert(key, (etag, index.clone())),
            None => drop(self.0.remove(&key)),
        }
        Ok(index)
    }
}

fn read(file: &Path) -> Result<Index, String> {
    let size = open(file).and_then(|text| io::copy(&mut text.take(MAX_INDEX_BYTES as u64 + 1), &mut io::sink()));
    if size.map_err(|error| format!("cannot be unpacked: {error}"))? > MAX_INDEX_BYTES as u64 {
        return Err(format!("is larger than {} MiB", MAX_INDEX_BYTES >> 20));
    }
    Index::read(|| open(file).map(BufReader::new))
}

fn open(file: &Path) -> io::Result<Box<dyn Read>> {
    let mut bytes = BufReader::new(File::open(file)?);
    let is_gzip = bytes.fill_buf()?.starts_with(&[0x1f, 0x8b]);
    Ok(if is_gzip { Box::new(GzDecoder::new(bytes)) } else { Box::new(bytes) })
}
