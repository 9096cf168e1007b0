//! A node as the JSON that `kubectl` or Argo CD would make of it, and back.

use serde_json::Value;

use super::limits::MAX_JSON_NODES;
use super::scalar::{Type, type_of};
use super::{Error, Node};

impl Node<'_> {
    /// For a node whose size nothing else bounds, such as one from a repository.
    pub fn try_to_json(self) -> Result<Value, Error> {
        let mut room = MAX_JSON_NODES;
        if self.fits(&mut room) {
            Ok(self.to_json())
        } else {
            Err(Error::Limit(format!("an object in it has more than {MAX_JSON_NODES} nodes")))
        }
    }

    fn fits(self, room: &mut usize) -> bool {
        let Some(left) = room.checked_sub(1) else { return false };
        *room = left;
        self.collection().is_none_or(|own| own.children.iter().all(|&child| self.with_id(child).fits(room)))
    }

    pub fn to_json(self) -> Value {
        let Some(scalar) = self.scalar() else {
            return if self.is_list() {
                self.items().map(Node::to_json).collect()
            } else {
                self.entries().into_iter().map(|(key, value)| (key, value.to_json())).collect()
            };
        };
        let text = scalar.text;
        match type_of(scalar) {
            Type::Null => Value::Null,
            Type::Bool(value) => value.into(),
            Type::Numeric => number(text).unwrap_or_else(|| text.into()),
            Type::String => text.into(),
        }
    }
}

impl From<&Value> for super::Value {
    fn from(json: &Value) -> Self {
        match json {
            Value::String(text) => Self::text(text),
            Value::Array(items) => Self::List(items.iter().map(Self::from).collect()),
            Value::Object(fields) => Self::map(fields.iter().map(|(key, value)| (key.as_str(), value.into()))),
            other => Self::Bare(other.to_string()),
        }
    }
}

fn number(text: &str) -> Option<Value> {
    let whole = text.parse::<i64>().ok().map(Value::from);
    whole.or_else(|| serde_json::Number::from_f64(text.parse().ok()?).map(Value::Number))
}
