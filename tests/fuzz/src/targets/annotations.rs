//! Each line of an input is an annotation: its key without the prefix, a space, and its value, with `|` for a line end.

use serde_json::{Map, Value, json};

use crate::model::{ANNOTATION_PREFIX, Change};
use crate::rules::TrackedApp;

pub fn check(input: &str) {
    let mut annotations: Map<String, Value> = Map::new();
    for (key, value) in input.lines().filter_map(|line| line.split_once(' ')) {
        annotations.insert(format!("{ANNOTATION_PREFIX}{key}"), value.replace('|', "\n").into());
    }
    let tracked = read(&annotations);
    assert_eq!(
        tracked.rules.is_some(),
        ["image-list", "chart-list"].iter().any(|list| annotations.contains_key(&format!("{ANNOTATION_PREFIX}{list}")))
    );
    let mut findings: Vec<_> = tracked.warnings.iter().collect();
    for entry in tracked.entries() {
        match &entry.rule {
            Ok(rule) => {
                assert!(rule.one_name().map_or(entry.is_wildcard(), |name| entry.names(name) && entry.covers(name)));
                rule.holds.at(jiff::Timestamp::UNIX_EPOCH);
                if let Some(Ok(head)) = rule.review().map(|review| review.head(&tracked.id, "main", &Change::samples()))
                {
                    assert!(git2::Reference::is_valid_name(&format!("refs/heads/{head}")), "{head:?}");
                }
            }
            Err(errors) => {
                assert!(!errors.is_empty(), "an image fails for no reason");
                findings.extend(errors);
            }
        }
    }
    for finding in findings {
        assert!(!finding.problem.cause.is_empty() && !finding.problem.remedy.is_empty(), "{finding:?}");
    }

    // An unknown key is one more warning, and a pause holds whatever else is said. Neither fails or mends an image.
    let is_new = annotations.insert(format!("{ANNOTATION_PREFIX}no such key"), "x".into()).is_none();
    let with_unknown = read(&annotations);
    let verdicts = |tracked: &TrackedApp| tracked.entries().iter().map(|entry| entry.rule.is_ok()).collect::<Vec<_>>();
    assert_eq!(verdicts(&with_unknown), verdicts(&tracked));
    assert_eq!(with_unknown.warnings.len(), tracked.warnings.len() + usize::from(is_new));
    annotations.insert(format!("{ANNOTATION_PREFIX}paused"), "true".into());
    assert!(read(&annotations).holds.paused);
}

fn read(annotations: &Map<String, Value>) -> TrackedApp {
    let source = json!({"repoURL": "https://git.example/config.git", "path": "shop"});
    let object = json!({"metadata": {"name": "shop", "annotations": annotations}, "spec": {"source": source}});
    TrackedApp::from_json(&object.to_string(), "argocd").expect("no annotation hides an Application")
}
