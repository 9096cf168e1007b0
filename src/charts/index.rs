//! A repository's `index.yaml`, in YAML or JSON. It is read as a stream, and only a few fields of each version are kept.

use std::collections::HashMap;
use std::fmt;
use std::io::{self, BufRead, Read};

use flate2::bufread::ZlibDecoder;
use granit_parser::{Event, Parser};
use serde::de::{DeserializeSeed, Error as _, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Serialize};

use super::index_lines::IndexLines;
use crate::model::deflate;
use crate::select::SemVer;

const MAX_CHARTS: usize = 50_000;
const MAX_VERSIONS_OF_A_CHART: usize = 100_000;
/// Of a name, a version or an address. An entry with a longer one is dropped.
const MAX_FIELD_BYTES: usize = 4096;
/// Of all that is kept, before it is compressed.
const MAX_KEPT_BYTES: usize = 64 << 20;
/// After this much YAML, only the `KEPT_FIELDS` of each entry are parsed.
const WHOLLY_PARSED_BYTES: usize = 2 << 20;
const KEPT_FIELDS: &[&str] = &["version", "urls", "created", "appVersion", "deprecated", "removed"];

/// What is kept of one entry. A further field needs an arm in `Reader::scalar`, and a place in `KEPT_FIELDS`.
#[derive(Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct ChartVersion {
    pub version: String,
    /// The first of `urls`, since Helm tries no other.
    pub url: Option<String>,
    /// In seconds since 1970.
    pub created: Option<i64>,
    pub app_version: Option<String>,
    pub is_deprecated: bool,
    pub is_removed: bool,
}

/// Every chart is kept, since it is not known who will ask next. Each one's versions are compressed until then.
#[derive(Default)]
pub(super) struct Index(HashMap<String, Box<[u8]>>);

impl Index {
    /// `open` gives the text from its start. The error completes "its index …".
    pub(super) fn read<R: BufRead>(open: impl Fn() -> io::Result<R>) -> Result<Self, String> {
        let open = || open().map_err(|error| format!("cannot be read: {error}"));
        // What is not JSON, even if it starts like it, may still be YAML.
        let mut reader = Reader::default();
        if (&mut reader).deserialize(&mut serde_json::Deserializer::from_reader(open()?)).is_err() {
            // A kept field may be an alias of one that was passed over.
            reader = read_yaml(open()?, WHOLLY_PARSED_BYTES).or_else(|_| read_yaml(open()?, usize::MAX))?;
        }
        if reader.is_an_index { Ok(reader.index) } else { Err("has no `entries`".into()) }
    }

    /// In the index's order, which means nothing.
    pub(super) fn versions(&self, chart: &str) -> Vec<ChartVersion> {
        let unpack = |packed: &[u8]| {
            let mut json = Vec::new();
            ZlibDecoder::new(packed).read_to_end(&mut json).ok()?;
            serde_json::from_slice(&json).ok()
        };
        self.0.get(chart).and_then(|packed| unpack(packed)).unwrap_or_default()
    }

    /// About how many bytes of memory it takes.
    pub(super) fn weight(&self) -> usize {
        const PER_CHART: usize = 80;
        self.0.iter().map(|(name, packed)| name.len() + packed.len() + PER_CHART).sum()
    }
}

/// A collection that has begun and not ended.
enum Open {
    /// With the key whose value comes next.
    Map(Option<String>),
    List,
}

/// Takes the nodes of either syntax in their order. Both parsers bound the depth.
#[derive(Default)]
struct Reader {
    open: Vec<Open>,
    index: Index,
    is_an_index: bool,
    /// Of the chart that is being read.
    versions: Vec<ChartVersion>,
    entry: ChartVersion,
    kept_bytes: usize,
}

impl Reader {
    /// The chart's name and the way from its list of versions, if the next node is the value of a chart or lies in one.
    fn in_chart(open: &[Open]) -> Option<(&str, &[Open])> {
        match open {
            [Open::Map(Some(top)), Open::Map(Some(chart)), rest @ ..] if top == "entries" => Some((chart, rest)),
            _ => None,
        }
    }

    /// An empty text also stands for whatever is of no use, such as `null` or an alias.
    fn scalar(&mut self, text: &str) {
        let text = if text.len() > MAX_FIELD_BYTES { "" } else { text };
        match Self::in_chart(&self.open).map(|(_, way)| way) {
            Some([Open::List, Open::Map(Some(key))]) => match key.as_str() {
                "version" => text.clone_into(&mut self.entry.version),
                "created" => self.entry.created = text.parse().ok().map(jiff::Timestamp::as_second),
                "appVersion" => self.entry.app_version = Some(text.to_owned()),
                "deprecated" => self.entry.is_deprecated = text.eq_ignore_ascii_case("true"),
                "removed" => self.entry.is_removed = text.eq_ignore_ascii_case("true"),
                _ => {}
            },
            Some([Open::List, Open::Map(Some(key)), Open::List]) if key == "urls" => {
                self.entry.url.get_or_insert_with(|| text.to_owned());
            }
            _ => {}
        }
        self.is_an_index |= matches!(self.open[..], [Open::Map(None)]) && matches!(text, "entries" | "apiVersion");
        self.pass_node(text);
    }

    /// In a map, keys and values take turns.
    fn pass_node(&mut self, text: &str) {
        if let Some(Open::Map(key)) = self.open.last_mut() {
            *key = if key.is_none() { Some(text.to_owned()) } else { None };
        }
    }

    fn close(&mut self) -> Result<(), String> {
        self.open.pop();
        match Self::in_chart(&self.open) {
            Some((_, [Open::List])) => {
                // Helm too drops an invalid entry and keeps the rest.
                let entry = std::mem::take(&mut self.entry);
                if SemVer::parse(&entry.version).is_some() {
                    self.kept_bytes += entry.version.len()
                        + entry.url.iter().chain(&entry.app_version).map(String::len).sum::<usize>();
                    self.versions.push(entry);
                }
            }
            Some((chart, [])) => {
                let json = serde_json::to_vec(&std::mem::take(&mut self.versions)).map_err(io::Error::from);
                let packed =
                    json.and_then(|json| deflate(&json)).map_err(|error| format!("cannot be kept: {error}"))?;
                self.kept_bytes += chart.len();
                self.index.0.insert(chart.to_owned(), packed.as_slice().into());
            }
            _ => {}
        }
        if self.index.0.len() > MAX_CHARTS
            || self.versions.len() > MAX_VERSIONS_OF_A_CHART
            || self.kept_bytes > MAX_KEPT_BYTES
        {
            return Err(format!(
                "is past the limit of {MAX_CHARTS} charts, {MAX_VERSIONS_OF_A_CHART} versions of one, or {} MiB of addresses",
                MAX_KEPT_BYTES >> 20
            ));
        }
        self.pass_node("");
        Ok(())
    }
}

/// The parser's words are left out, since they may quote what a host has sent.
fn read_yaml(text: impl BufRead, whole_bytes: usize) -> Result<Reader, String> {
    let mut reader = Reader::default();
    let options = granit_parser::options! { emit_comments: false };
    for event in Parser::new_from_fallible_iter_with_options(IndexLines::new(text, whole_bytes, KEPT_FIELDS), options) {
        let (event, _) = event.map_err(|error| format!("is not valid YAML at line {}", error.marker().line()))?;
        match event {
            Event::Scalar { value, .. } => reader.scalar(&value),
            Event::Alias { .. } => reader.scalar(""),
            Event::MappingStart { .. } => reader.open.push(Open::Map(None)),
            Event::SequenceStart { .. } => reader.open.push(Open::List),
            Event::MappingEnd { .. } | Event::SequenceEnd { .. } => reader.close()?,
            Event::DocumentEnd { .. } => break,
            _ => {}
        }
    }
    Ok(reader)
}

impl<'de> DeserializeSeed<'de> for &mut Reader {
    type Value = ();

    fn deserialize<D: serde::Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        json.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &mut Reader {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any JSON")
    }

    fn visit_str<E: serde::de::Error>(self, text: &str) -> Result<(), E> {
        self.scalar(text);
        Ok(())
    }

    fn visit_unit<E: serde::de::Error>(self) -> Result<(), E> {
        self.visit_str("")
    }

    fn visit_bool<E: serde::de::Error>(self, value: bool) -> Result<(), E> {
        self.visit_str(&value.to_string())
    }

    fn visit_u64<E: serde::de::Error>(self, number: u64) -> Result<(), E> {
        self.visit_str(&number.to_string())
    }

    fn visit_i64<E: serde::de::Error>(self, number: i64) -> Result<(), E> {
        self.visit_str(&number.to_string())
    }

    fn visit_f64<E: serde::de::Error>(self, number: f64) -> Result<(), E> {
        self.visit_str(&number.to_string())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        self.open.push(Open::List);
        while items.next_element_seed(&mut *self)?.is_some() {}
        self.close().map_err(A::Error::custom)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        self.open.push(Open::Map(None));
        while entries.next_key_seed(&mut *self)?.is_some() {
            entries.next_value_seed(&mut *self)?;
        }
        self.close().map_err(A::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<Index, String> {
        Index::read(|| Ok(text.as_bytes()))
    }

    #[test]
    fn yaml_and_json_give_the_same_versions() {
        let yaml = "\u{feff}apiVersion: v1
entries:
  cache:
  - {version: 9.0.0, urls: [cache.tgz], maintainers: &all [{name: é}]}
  db:
  - dependencies: [{name: x, version: 7.0.0, urls: [other.tgz]}]
    maintainers: *all
    urls:
    - db-1.tgz
    - mirror.tgz
    version: 1.0.0
  - null
  - {version: junk, urls: [junk.tgz]}
  - version: v2.0.0
serverInfo: {db: [{version: 3.0.0}]}
";
        let json = r#"{"entries": {"db": [{"annotations": {"version": "7.0.0"}, "deprecated": true, "size": -1.5,
            "urls": ["db-1.tgz", "mirror.tgz"], "version": "1.0.0"}, null, {"version": "v2.0.0", "urls": null}]}}"#;
        let flow = "{entries: {db: [{version: 1.0.0, urls: [db-1.tgz]}, {version: v2.0.0}]}}";
        let wanted = [("1.0.0".to_owned(), Some("db-1.tgz".to_owned())), ("v2.0.0".to_owned(), None)];
        for text in [yaml, json, flow] {
            let index = read(text).unwrap();
            assert_eq!(
                index.versions("db").into_iter().map(|entry| (entry.version, entry.url)).collect::<Vec<_>>(),
                wanted,
                "{text}"
            );
            assert_eq!(index.versions("other"), []);
        }
    }

    #[test]
    fn what_is_no_whole_index_is_refused() {
        let deep = format!("{{\"entries\": {}", "[".repeat(100_000));
        for text in ["", "<html>Sign in</html>", "[]", "entries: {db: [", "{\"entries\": {\"db\": [", "a: b\n", &deep] {
            assert!(read(text).is_err(), "{text:.30}");
        }
        assert!(Index::read(|| Ok(&b"entries: \xff"[..])).is_err());
    }

    #[test]
    fn an_entry_reads_the_same_late_in_a_large_index() {
        let filler = format!("  filler:\n  - description: {}\n", "x".repeat(WHOLLY_PARSED_BYTES));
        let chart = "  db:
  - apiVersion: v2
    appVersion: '7'
    created: 2024-05-01T10:11:12Z
    dependencies:
    - version: &shared 9.0.0
    deprecated: true
    removed: true
    urls:
    - db.tgz
    version: 1.0.0
";
        for chart in [chart.to_owned(), chart.replace("'7'", "x").replace("db.tgz", "*shared")] {
            let [small, large] =
                ["", &filler].map(|filler| read(&format!("entries:\n{filler}{chart}")).unwrap().versions("db"));
            assert!(small.len() == 1 && small == large, "{small:?} {large:?}");
        }
    }

    #[test]
    fn little_is_kept_of_a_large_index() {
        let entry = |number| {
            format!(
                "  - description: {}\n    urls: [https://charts.example/db-1.0.{number}.tgz]\n    version: 1.0.{number}\n",
                "x".repeat(500)
            )
        };
        let text = format!("entries:\n  db:\n{}", (0..1000).map(entry).collect::<String>());
        let index = read(&text).unwrap();
        assert!(index.versions("db").len() == 1000 && index.weight() < text.len() / 20);
    }
}
