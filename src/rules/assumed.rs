//! The wildcards that are assumed for images and charts that have no rule, and the annotations that would make them real.

use std::sync::LazyLock;

use super::annotations;
use super::entry::RuleEntry;
use super::keys::LISTS;
use super::tracked::TrackedApp;
use crate::model::{Annotations, Kind, Unmanaged};

const METHOD: &str = "write-back-method";
const STRATEGY: &str = "update-strategy";
/// Of a suggested wildcard that needs a setting of its own.
const ALIAS: &str = "other-images";
/// What the whole Application says of logins and limits holds for its other images too.
const INHERITED: [&str; 3] = ["pull-secret", "platforms", "update-level"];

/// Under the method `git`, since only that reads every file which may set a tag. `None` if `inherited` has a fault.
fn wildcards(mut inherited: Annotations, namespace: &str) -> Option<Vec<RuleEntry>> {
    inherited.entry(METHOD.into()).or_insert_with(|| "git".into());
    inherited.extend(LISTS.map(|(_, list)| (list.to_owned(), "*".to_owned())));
    let mut entries = annotations::read(&inherited, namespace).0?.ok()?.into_vec();
    for entry in &mut entries {
        entry.rule.as_mut().ok()?.unmanaged = Some(Unmanaged::Settable);
    }
    Some(entries)
}

impl TrackedApp {
    /// With a wildcard for images and one for charts after its own entries. Gives their positions too.
    pub fn with_assumed_rules(&self) -> (Self, Vec<usize>) {
        static PLAIN: LazyLock<Vec<RuleEntry>> =
            LazyLock::new(|| wildcards(Annotations::new(), "").unwrap_or_default());
        let mut inherited = self.annotations();
        inherited.retain(|key, value| {
            INHERITED.contains(&key.as_str()) || (key == METHOD && value.starts_with("git:secret:"))
        });
        let own = if inherited.is_empty() { None } else { wildcards(inherited, &self.id.namespace) };
        let entries = [self.entries(), own.as_deref().unwrap_or(&PLAIN)].concat();
        let positions = (self.entries().len()..entries.len()).collect();
        (self.with_rules(entries), positions)
    }

    /// Whether a method can be chosen for it without changing how anything else is written.
    pub fn has_no_method(&self) -> bool {
        self.rules.is_none() && !self.annotations().contains_key(METHOD)
    }

    /// The annotations to set so that a wildcard takes all of these kinds. A list that it has gets longer.
    ///
    /// Those that an earlier suggestion may have set are repeated: a server-side apply removes what it leaves out.
    pub fn wildcard_annotations(&self, kinds: &[Kind], method: Option<&str>) -> Annotations {
        let (own, own_strategy) = (self.annotations(), format!("{ALIAS}.{STRATEGY}"));
        let mut added = own.clone();
        let may_be_ours =
            |key: &str| key == METHOD || key == own_strategy || LISTS.iter().any(|(_, list)| key == *list);
        added.retain(|key, _| !kinds.is_empty() && may_be_ours(key));
        for (kind, list) in LISTS.into_iter().filter(|(kind, _)| kinds.contains(kind)) {
            let mut entry = "*".to_owned();
            // The whole Application's strategy could take a version that no row has shown.
            if kind == Kind::Image && own.contains_key(STRATEGY) {
                entry = format!("{ALIAS}=*");
                added.insert(own_strategy.clone(), "compatible".into());
            }
            let listed = own.get(list).map_or("", |text| text.trim().trim_end_matches(','));
            added.insert(list.into(), if listed.is_empty() { entry } else { format!("{listed}, {entry}") });
        }
        added.extend(method.map(|method| (METHOD.to_owned(), method.to_owned())));
        added
    }

    /// As if it had no rules.
    #[must_use]
    pub fn without_rules(&self) -> Self {
        self.with_rules(Vec::new())
    }
}
