//! A group goes by one order of tags, so its members must agree on it.

use super::entry::RuleEntry;
use super::finding::{Finding, ValueOrigin};
use crate::select::Strategy;

pub(super) fn fail_mixed_strategies(entries: &mut [RuleEntry]) {
    let findings: Vec<_> = entries.iter().map(|entry| disagreement(entry, entries)).collect();
    for (entry, finding) in entries.iter_mut().zip(findings) {
        if let Some(finding) = finding {
            entry.rule = Err(vec![finding]);
        }
    }
}

fn disagreement(entry: &RuleEntry, all: &[RuleEntry]) -> Option<Finding> {
    let group = entry.group.as_ref()?;
    let own = strategy(entry)?;
    let members = all.iter().filter(|other| other.group == entry.group);
    let other = members.filter_map(strategy).find(|other| !own.ranks_like(other))?;
    let cause = format!("the group `{}` mixes `{own}` and `{other}`", group.escape_debug());
    Some(ValueOrigin::Annotation("group").finding(cause, "give its images one `update-strategy`"))
}

fn strategy(entry: &RuleEntry) -> Option<&Strategy> {
    entry.rule.as_ref().ok().map(|rule| &rule.policy.strategy)
}
