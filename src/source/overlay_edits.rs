//! What a strategic merge patch, a JSON patch and a replacement's path do to one object.

use serde_json::Value;

use super::overlay_fields::{field, text};
use crate::model::Pattern;
use crate::yaml::Node;

/// `merges_lists` is false for a kind that Kustomize has no schema of.
///
/// Of the lists that merge, only those that go by `name` matter to images, and others are replaced here.
pub(super) fn merge(value: &mut Value, patch: &Value, merges_lists: bool) {
    match patch {
        Value::Object(changes) => {
            if !value.is_object() || directive(patch) == "replace" {
                *value = Value::Object(serde_json::Map::new());
            }
            let Value::Object(fields) = value else { return };
            for (key, change) in changes.iter().filter(|(key, _)| !key.starts_with('$')) {
                if change.is_null() || directive(change) == "delete" {
                    fields.shift_remove(key);
                } else {
                    merge(fields.entry(key).or_insert(Value::Null), change, merges_lists);
                }
            }
        }
        Value::Array(changes) if merges_lists && is_merged_by_name(changes) => {
            let mut old = if let Value::Array(items) = value.take() { items } else { Vec::new() };
            if changes.iter().any(|change| change["name"].is_null() && !directive(change).is_empty()) {
                old.clear();
            }
            // The patch's items come first.
            let mut items = Vec::new();
            for change in changes.iter().filter(|change| !change["name"].is_null()) {
                let found = old.iter().position(|item| item["name"] == change["name"]);
                let mut item = found.map(|index| old.remove(index)).unwrap_or_default();
                if directive(change) != "delete" {
                    merge(&mut item, change, merges_lists);
                    items.push(item);
                }
            }
            items.append(&mut old);
            *value = Value::Array(items);
        }
        _ => value.clone_from(patch),
    }
}

pub(super) fn directive(patch: &Value) -> &str {
    patch["$patch"].as_str().unwrap_or_default()
}

fn is_merged_by_name(items: &[Value]) -> bool {
    items.iter().all(|item| !item["name"].is_null() || !directive(item).is_empty())
}

/// Applies one operation of a JSON patch. False if it does not fit the object.
pub(super) fn operate(value: &mut Value, operation: &Value) -> bool {
    let mut apply = |operation: Value| {
        serde_json::from_value(operation).is_ok_and(|operation| json_patch::patch(value, &[operation]).is_ok())
    };
    if apply(operation.clone()) {
        return true;
    }
    // Kustomize lets `replace` set a key that is missing.
    let mut addition = operation.clone();
    json_patch::merge(&mut addition, &serde_json::json!({"op": "add"}));
    operation["op"] == "replace" && apply(addition)
}

/// The steps of a replacement's field path. A dot stays in a step if it is escaped or in brackets.
pub(super) fn steps(path: &str) -> Vec<String> {
    let mut steps: Vec<String> = Vec::new();
    for part in path.strip_prefix('.').unwrap_or(path).split('.') {
        match steps.last_mut() {
            Some(last) if last.ends_with('\\') => *last = format!("{}.{part}", &last[..last.len() - 1]),
            Some(last) if last.starts_with('[') && !last.ends_with(']') => *last = format!("{last}.{part}"),
            _ => steps.push(part.to_owned()),
        }
    }
    let plain = |step: String| if step.contains('=') { step } else { step.trim_matches(['[', ']']).to_owned() };
    steps.into_iter().map(plain).collect()
}

/// The key and the value of a step such as `[name=web]`.
fn condition(step: &str) -> Option<(&str, &str)> {
    step.strip_prefix('[')?.strip_suffix(']')?.split_once('=')
}

pub(super) fn scalar_text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

/// The field that a replacement's source names.
pub(super) fn source_field<'a>(value: &'a Value, steps: &[String]) -> Option<&'a Value> {
    steps.iter().try_fold(value, |value, step| match (value, condition(step)) {
        (Value::Array(items), Some((key, wanted))) => {
            items.iter().find(|item| scalar_text(&item[key]).as_deref() == Some(wanted))
        }
        (Value::Array(items), None) if step == "-" => items.last(),
        (Value::Array(items), None) => items.get(step.parse::<usize>().ok()?),
        _ => value.get(step),
    })
}

/// The fields that a replacement's target names. Here the value in `[name=web]` is a regular expression.
pub(super) fn target_fields<'a>(value: &'a mut Value, steps: &[String], creates: bool) -> Vec<&'a mut Value> {
    let Some((step, rest)) = steps.split_first() else { return vec![value] };
    if creates && value.is_null() && condition(step).is_none() && step.parse::<usize>().is_err() {
        *value = Value::Object(serde_json::Map::new());
    }
    let next: Vec<_> = match (value, condition(step)) {
        (Value::Array(items), Some((key, wanted))) => {
            let Ok(pattern) = wanted.parse::<Pattern>() else { return Vec::new() };
            items.iter_mut().filter(|item| scalar_text(&item[key]).is_some_and(|text| pattern.matches(&text))).collect()
        }
        (Value::Array(items), None) => match step.parse::<usize>() {
            Ok(index) => items.get_mut(index).into_iter().collect(),
            Err(_) if step == "*" => items.iter_mut().collect(),
            Err(_) => Vec::new(),
        },
        (Value::Object(fields), None) => {
            if creates {
                fields.entry(step).or_insert(Value::Null);
            }
            fields.get_mut(step).into_iter().collect()
        }
        _ => Vec::new(),
    };
    next.into_iter().flat_map(|value| target_fields(value, rest, creates)).collect()
}

/// The `options` of a replacement's source or target.
pub(super) struct FieldOptions<'a> {
    delimiter: Option<&'a str>,
    index: i64,
    pub creates: bool,
}

impl<'a> FieldOptions<'a> {
    pub(super) fn of(map: Node<'a>) -> Self {
        let option = |name| text(field(map, "options")?, name);
        Self {
            delimiter: option("delimiter"),
            index: option("index").and_then(|index| index.parse().ok()).unwrap_or(0),
            creates: option("create") == Some("true"),
        }
    }

    pub(super) fn sets_a_part(&self) -> bool {
        self.delimiter.is_some()
    }

    /// The part of a source's field that is copied.
    pub(super) fn take(&self, value: &Value) -> Option<Value> {
        let Some(delimiter) = self.delimiter else { return Some(value.clone()) };
        Some(scalar_text(value)?.split(delimiter).nth(usize::try_from(self.index).ok()?)?.into())
    }

    pub(super) fn put(&self, target: &mut Value, value: &Value) {
        let Some(delimiter) = self.delimiter else { return target.clone_from(value) };
        let (old, new) = (scalar_text(target).unwrap_or_default(), scalar_text(value).unwrap_or_default());
        let mut parts: Vec<_> = old.split(delimiter).collect();
        match usize::try_from(self.index) {
            Ok(index) if index < parts.len() => parts[index] = &new,
            Ok(_) => parts.push(&new),
            Err(_) => parts.insert(0, &new),
        }
        *target = parts.join(delimiter).into();
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn containers_merge_by_name_unless_the_kind_is_custom() {
        let merged = |patch: Value, merges_lists| {
            let mut value = json!([{"name": "a", "image": "a:1"}, {"name": "b", "image": "b:1"}]);
            merge(&mut value, &patch, merges_lists);
            value
        };
        let patch = json!([{"name": "b", "image": "b:2"}]);
        assert_eq!(merged(patch.clone(), true), json!([patch[0], {"name": "a", "image": "a:1"}]));
        assert_eq!(merged(patch.clone(), false), patch);
        assert_eq!(merged(json!([patch[0], {"$patch": "replace"}]), true), patch);
        assert_eq!(merged(json!([{"name": "a", "$patch": "delete"}]), true), json!([{"name": "b", "image": "b:1"}]));
    }

    #[test]
    fn a_path_keeps_the_dots_in_brackets_and_after_a_backslash() {
        assert_eq!(steps(r"a.[name=b.c].[d.e].f\.g.0"), ["a", "[name=b.c]", "d.e", "f.g", "0"]);
    }
}
