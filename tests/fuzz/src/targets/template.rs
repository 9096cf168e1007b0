//! An input is a Go template, for a commit's message and for a side branch's name.

use std::sync::Arc;

use gtmpl_ng::Value;

use crate::model::{AppId, Change, GoTemplate, fields};
use crate::rules::Review;

const MAX_OUTPUT: usize = 256 << 10;

pub fn check(input: &str) {
    let Ok(template) = GoTemplate::parse(input) else {
        return assert!(input.contains("{{"), "plain text is refused");
    };
    let labels = Value::Map([("version".to_owned(), "1.2.0".into())].into_iter().collect());
    let change =
        fields([("Image", "shop/web".into()), ("OldTag", "1.0".into()), ("NewTag", "é".into()), ("Labels", labels)]);
    let data = fields([("AppName", "shop".into()), ("AppChanges", Value::Array(vec![change.clone(), change]))]);
    let message = template.render(data);
    if let Ok(message) = &message {
        assert!(message.len() <= MAX_OUTPUT && !message.contains('\0'));
    }
    if !input.contains("{{") && !input.contains(['<', '\0']) {
        assert_eq!(message.as_deref(), Ok(input));
    }
    let app = AppId { namespace: "argocd".into(), name: "shop".into() };
    if let Ok(head) = Review::SideBranch(Arc::new(template)).head(&app, "main", &Change::samples()) {
        assert!(head.len() <= 255 && git2::Reference::is_valid_name(&format!("refs/heads/{head}")), "{head:?}");
    }
}
