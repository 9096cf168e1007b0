//! JSON that is read where it lies. A `serde_json::Value` can take thirty times the bytes of its text, and this takes none.

use std::borrow::Cow;
use std::fmt;

use serde::Deserializer as _;
use serde::de::{MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

/// The text of one value. Each question reads it again, and one that does not fit its type finds nothing.
#[derive(Debug, Clone, Copy, Default)]
pub struct RawJson<'a>(&'a str);

impl<'a> RawJson<'a> {
    /// Nothing is checked yet.
    pub fn new(bytes: &'a [u8]) -> Self {
        Self(std::str::from_utf8(bytes).unwrap_or_default().trim_ascii())
    }

    pub fn is_valid(self) -> bool {
        serde_json::from_str::<&RawValue>(self.0).is_ok()
    }

    pub fn is_true(self) -> bool {
        self.0.trim() == "true"
    }

    pub fn is_null(self) -> bool {
        self.0 == "null"
    }

    /// A field that is not there.
    pub fn is_absent(self) -> bool {
        self.0.is_empty()
    }

    pub fn text(self) -> Option<Cow<'a, str>> {
        let inner = self.0.strip_prefix('"')?.strip_suffix('"')?;
        if inner.contains(['\\', '"']) { serde_json::from_str(self.0).ok().map(Cow::Owned) } else { Some(inner.into()) }
    }

    pub fn is(self, text: &str) -> bool {
        self.text().is_some_and(|own| own == text)
    }

    pub fn integer(self) -> Option<i64> {
        self.0.parse().ok()
    }

    /// These fields, in one pass. `None` unless it is a well-formed object.
    pub fn fields<const N: usize>(self, names: [&str; N]) -> Option<[Self; N]> {
        let mut found = [Self::default(); N];
        let is_object = self.each_member(|key, value| {
            if let Some(position) = key.text().and_then(|key| names.iter().position(|name| *name == key)) {
                found[position] = value;
            }
        });
        is_object.then_some(found)
    }

    pub fn get(self, name: &str) -> Self {
        self.fields([name]).map_or_else(Self::default, |[value]| value)
    }

    /// The first item of a list.
    pub fn first(self) -> Self {
        let mut first = None;
        self.each_item(|item| first = first.or(Some(item)));
        first.unwrap_or_default()
    }

    /// Visits each key and value, and says whether it is a well-formed object.
    pub fn each_member(self, visit: impl FnMut(Self, Self)) -> bool {
        let mut reader = serde_json::Deserializer::from_str(self.0);
        self.0.starts_with('{') && reader.deserialize_map(Members(visit)).is_ok() && reader.end().is_ok()
    }

    /// Visits each item, and says whether it is a well-formed list.
    pub fn each_item(self, visit: impl FnMut(Self)) -> bool {
        let mut reader = serde_json::Deserializer::from_str(self.0);
        self.0.starts_with('[') && reader.deserialize_seq(Items(visit)).is_ok() && reader.end().is_ok()
    }

    /// No more than `limit` items. To learn whether there are too many, ask for one more.
    pub fn items(self, limit: usize) -> Option<Vec<Self>> {
        let mut items = Vec::new();
        let is_list = self.each_item(|item| {
            if items.len() < limit {
                items.push(item);
            }
        });
        is_list.then_some(items)
    }
}

struct Members<F>(F);

impl<'a, F: FnMut(RawJson<'a>, RawJson<'a>)> Visitor<'a> for Members<F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut members: A) -> Result<(), A::Error> {
        while let Some((key, value)) = members.next_entry::<&RawValue, &RawValue>()? {
            (self.0)(RawJson(key.get()), RawJson(value.get()));
        }
        Ok(())
    }
}

struct Items<F>(F);

impl<'a, F: FnMut(RawJson<'a>)> Visitor<'a> for Items<F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'a>>(mut self, mut items: A) -> Result<(), A::Error> {
        while let Some(item) = items.next_element::<&RawValue>()? {
            (self.0)(RawJson(item.get()));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_found_whatever_their_spelling() {
        let json = RawJson::new(br#" {"a" : [ {"b\u0063": "x\/y"}, 2 ], "n": 1, "n": -7, "z": null } "#);
        assert!(json.get("a").first().get("bc").is("x/y"));
        assert_eq!(json.get("n").integer(), Some(-7));
        assert_eq!([1, 5].map(|limit| json.get("a").items(limit).unwrap().len()), [1, 2]);
        assert!(json.get("z").is_null() && !json.get("z").is_absent() && json.get("y").is_absent());
    }

    #[test]
    fn another_type_or_broken_text_holds_nothing() {
        for text in [&b"[1]"[..], b"\"a\"", b"{\"a\": 1", b"{\"a\": 1} x", b"{\"a\": \"\xff\"}", b""] {
            assert!(RawJson::new(text).fields(["a"]).is_none(), "{text:?}");
        }
        assert!(RawJson::new(b"{}").items(1).is_none() && RawJson::new(b"1").text().is_none());
        assert!(RawJson::new(b"1").is_valid() && !RawJson::new(b"<html>").is_valid());
    }

    #[test]
    fn deep_nesting_beside_a_field_is_passed_over() {
        let text = format!(r#"{{"deep": {}{}, "a": 1}}"#, "[".repeat(100_000), "]".repeat(100_000));
        assert_eq!(RawJson::new(text.as_bytes()).get("a").integer(), Some(1));
    }
}
