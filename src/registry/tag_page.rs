//! One page of a tag list, as bytes.

use std::collections::HashMap;

use jiff::Timestamp;

use crate::model::{RawJson, Tag};

/// Of a whole list, and so of each page.
pub(super) const MAX_TAGS: usize = 500_000;

#[derive(Default)]
pub(super) struct Page {
    /// Past the limit, no more are kept.
    pub tags: Vec<Tag>,
    /// With the names that are no tags.
    pub size: usize,
    pub last: Option<String>,
    pub pushed: HashMap<Tag, Timestamp>,
}

impl Page {
    /// `None` if it is no tag list. Its `tags` may be null, but not missing.
    pub(super) fn parse(body: &[u8]) -> Option<Self> {
        let [tags, images] = RawJson::new(body).fields(["tags", "manifest"])?;
        let mut page = Self { pushed: push_times(images), ..Self::default() };
        let (mut last, mut all_are_text) = (None, true);
        let is_list = tags.each_item(|name| {
            page.size += 1;
            if page.size <= MAX_TAGS {
                last = name.text();
                all_are_text &= last.is_some();
                page.tags.extend(last.as_deref().and_then(tag));
            }
        });
        page.last = last.filter(|name| name.len() <= MAX_NAME).map(String::from);
        (tags.is_null() || is_list && all_are_text).then_some(page)
    }
}

/// No longer name is copied, be it into a URL or an error. A tag has at most 128 bytes.
const MAX_NAME: usize = 1024;

fn tag(name: &str) -> Option<Tag> {
    if name.len() <= MAX_NAME { name.parse().ok() } else { None }
}

/// Google's registries say, by digest, when each image was pushed.
fn push_times(images: RawJson<'_>) -> HashMap<Tag, Timestamp> {
    let (mut pushed, mut seen) = (HashMap::new(), 0);
    images.each_member(|_, image| {
        let Some([millis, names]) = image.fields(["timeUploadedMs", "tag"]) else { return };
        let millis = millis.integer().or_else(|| millis.text()?.parse().ok());
        let Some(time) = millis.and_then(|millis| Timestamp::from_millisecond(millis).ok()) else { return };
        names.each_item(|name| {
            seen += 1;
            if seen <= MAX_TAGS {
                pushed.extend(name.text().as_deref().and_then(tag).map(|tag| (tag, time)));
            }
        });
    });
    pushed
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn push_times_are_read_and_any_other_field_is_passed_over() {
        let text = r#"{"tags": ["a", "no tag"], "child": [[1]], "manifest": {
            "sha256:0": {"timeUploadedMs": "2000", "tag": ["a", 7]}, "sha256:1": {"timeUploadedMs": 3000, "tag": ["b"]}, "odd": 1}}"#;
        let page = Page::parse(text.as_bytes()).unwrap();
        assert_eq!((page.tags.len(), page.size, page.last.as_deref()), (1, 2, Some("no tag")));
        assert_eq!(["a", "b"].map(|name| page.pushed[&tag(name).unwrap()].as_second()), [2, 3]);
        assert!(Page::parse(br#"{"tags": null, "manifest": [1, 1]}"#).unwrap().pushed.is_empty());
    }

    #[test]
    fn an_answer_without_a_list_of_names_is_no_page() {
        for text in ["{}", r#"{"tags": "a"}"#, r#"{"tags": ["a", 1]}"#, r#"[["a"]]"#, r#"{"tags": ["a"]"#] {
            assert!(Page::parse(text.as_bytes()).is_none(), "{text}");
        }
    }

    #[test]
    fn names_past_the_limit_are_counted_and_not_kept() {
        let page = Page::parse(format!(r#"{{"tags": [{}"a"]}}"#, r#""a","#.repeat(MAX_TAGS + 9)).as_bytes()).unwrap();
        assert_eq!((page.tags.len(), page.size), (MAX_TAGS, MAX_TAGS + 10));
    }
}
