//! The JSON patch for an edit of an Application's sources. It tests only what it changes and what identifies the source.
//!
//! The API server and Argo CD compare a tested value by its bytes, with those that Go writes. Go spells numbers and
//! escapes text in its own way, and a null inside a list fails, so only strings, booleans and absent keys are tested.

use json_patch::jsonptr::{Pointer, PointerBuf};
use json_patch::{AddOperation, PatchOperation, TestOperation};
use serde_json::Value;

use crate::model::{Problem, escape_like_go};
use crate::yaml::{KeyPath, Step};

const SOURCE_IDENTITY: [&str; 6] = ["repoURL", "path", "chart", "targetRevision", "ref", "name"];

pub(super) struct PatchError {
    pub problem: Problem,
    /// The server was not heard to refuse it.
    pub may_have_arrived: bool,
}

/// Whether `now` has every change from `before` to `after`, whatever else has changed.
pub(super) fn is_made(before: &Value, after: &Value, now: &Value) -> bool {
    match after {
        _ if before == after => true,
        Value::Object(fields) => fields.iter().all(|(key, after)| is_made(&before[key], after, &now[key])),
        Value::Array(items) => items.iter().enumerate().all(|(index, after)| {
            // Someone may have put another item before it.
            let is_it = |item: &&Value| *item == after || (after["name"].is_string() && item["name"] == after["name"]);
            let found = now.as_array().and_then(|items| items.iter().rfind(is_it));
            let unnamed = if after["name"].is_string() { &Value::Null } else { &now[index] };
            is_made(&before[index], after, found.unwrap_or(unnamed))
        }),
        _ => after == now,
    }
}

/// The patch from `before` to `after`, as the text to send. `sources` are the paths of the sources in both.
pub(super) fn between(before: &Value, after: &Value, sources: impl Iterator<Item = KeyPath>) -> String {
    let changes = json_patch::diff(before, after).0;
    let mut patch = Patch { before, operations: Vec::new() };
    for source in sources.map(|path| pointer(&path)) {
        if changes.iter().any(|change| change.path().starts_with(&source)) {
            for field in SOURCE_IDENTITY {
                patch.test_if_text(source.with_trailing_token(field));
            }
        }
    }
    for change in &changes {
        patch.test_what_is_replaced(change.path());
    }
    for change in changes {
        patch.push(change);
    }
    escape_like_go(&serde_json::json!(patch.operations).to_string())
}

struct Patch<'a> {
    before: &'a Value,
    operations: Vec<PatchOperation>,
}

impl Patch<'_> {
    fn test(&mut self, path: PointerBuf, value: Value) {
        let test = PatchOperation::Test(TestOperation { path, value });
        if !self.operations.contains(&test) {
            self.operations.push(test);
        }
    }

    fn test_if_text(&mut self, path: PointerBuf) {
        if let Some(text @ Value::String(_)) = self.before.pointer(path.as_str()) {
            self.test(path, text.clone());
        }
    }

    fn is_list_item(&self, path: &Pointer) -> bool {
        path.parent().and_then(|parent| self.before.pointer(parent.as_str())).is_some_and(Value::is_array)
    }

    fn test_what_is_replaced(&mut self, path: &Pointer) {
        // An index names another item once the list has changed.
        for parent in std::iter::successors(path.parent(), |path| path.parent()) {
            if self.is_list_item(parent) {
                self.test_if_text(parent.with_trailing_token("name"));
            }
        }
        match self.before.pointer(path.as_str()) {
            Some(old @ (Value::String(_) | Value::Bool(_))) => self.test(path.to_buf(), old.clone()),
            // Both servers take a missing key for null. Without this test, `add` would replace what someone has just put there.
            None if !self.is_list_item(path) => self.test(path.to_buf(), Value::Null),
            _ => {}
        }
    }

    /// A new item goes to the end of its list, and a test then shows that nobody else has added or removed one.
    fn push(&mut self, change: PatchOperation) {
        match change {
            PatchOperation::Add(AddOperation { path, value }) if self.is_list_item(&path) => {
                let end = path.parent().unwrap_or(Pointer::root()).with_trailing_token("-");
                self.operations.push(PatchOperation::Add(AddOperation { path: end, value: value.clone() }));
                match value.get("name") {
                    Some(name) => self.test(path.with_trailing_token("name"), name.clone()),
                    None => self.test(path, value),
                }
            }
            other => self.operations.push(other),
        }
    }
}

fn pointer(path: &KeyPath) -> PointerBuf {
    PointerBuf::from_tokens(path.steps().iter().map(|step| match step {
        Step::Key(key) => key.to_string(),
        Step::Index(index) => index.to_string(),
    }))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Each operation as `op path value`, with paths counted from the source.
    fn operations(before: &Value, change: &Value) -> Vec<String> {
        let mut after = before.clone();
        json_patch::merge(&mut after, change);
        let text = between(&json!({"s": before}), &json!({"s": after}), std::iter::once(KeyPath::of(["s"])));
        let line = |op: &Value| {
            format!("{} {} {}", op["op"].as_str().unwrap(), &op["path"].as_str().unwrap()[3..], op["value"])
        };
        serde_json::from_str::<Vec<Value>>(&text).unwrap().iter().map(line).collect()
    }

    #[test]
    fn only_the_changed_value_its_item_and_the_source_are_tested() {
        let helm =
            |tag: &str| json!({"parameters": [{"name": "tag", "value": tag}], "valuesObject": {"rate": 0.000_001}});
        assert_eq!(
            operations(&json!({"repoURL": "u", "chart": "c", "helm": helm("1")}), &json!({"helm": helm("2")})),
            [
                r#"test repoURL "u""#,
                r#"test chart "c""#,
                r#"test helm/parameters/0/name "tag""#,
                r#"test helm/parameters/0/value "1""#,
                r#"replace helm/parameters/0/value "2""#,
            ]
        );
    }

    #[test]
    fn a_new_key_must_still_be_absent_and_a_new_item_still_the_next() {
        let images = |images: &[&str]| json!({"kustomize": {"images": images}});
        assert_eq!(
            operations(&json!({}), &images(&["a:1"])),
            ["test kustomize null", r#"add kustomize {"images":["a:1"]}"#]
        );
        assert_eq!(
            operations(&images(&["a:1"]), &images(&["a:1", "b:2"])),
            [r#"add kustomize/images/- "b:2""#, r#"test kustomize/images/1 "b:2""#]
        );
    }

    #[test]
    fn a_change_is_recognised_among_those_of_others() {
        let (tag, other) = (|value: &str| json!({"name": "tag", "value": value}), json!({"name": "a", "value": "2"}));
        let after = json!({"chart": "c", "parameters": [tag("2")]});
        for before in [json!({"chart": "c"}), json!({"chart": "c", "parameters": [tag("1")]})] {
            assert!(is_made(&before, &after, &json!({"chart": "d", "parameters": [other, tag("2")]})));
            assert!(!is_made(&before, &after, &json!({"chart": "c", "parameters": [other, tag("3")]})));
            assert!(!is_made(&before, &after, &json!({"chart": "c", "parameters": [other]})));
            assert!(!is_made(&before, &after, &json!({"chart": "d"})));
        }
    }

    #[test]
    fn text_is_escaped_as_go_escapes_it() {
        let patch = between(&json!({"a": ">=1 & <2\u{2028}"}), &json!({"a": "2"}), std::iter::empty());
        assert!(patch.contains(r#""\u003e=1 \u0026 \u003c2\u2028""#), "{patch}");
    }
}
