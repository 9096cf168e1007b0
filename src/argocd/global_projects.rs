//! `globalProjects` of `argocd-cm`: which projects inherit from which.

use std::collections::{BTreeSet, HashMap};

use kube::core::{Expression, Selector, SelectorExt};

use super::project::Project;
use crate::yaml::{Document, Node};

struct Entry {
    project: String,
    /// `None` if it is malformed.
    selector: Option<Selector>,
}

#[derive(Default)]
pub(super) struct GlobalProjects(Vec<Entry>);

/// Argo CD reads field names in any case.
fn field<'a>(node: Node<'a>, name: &str) -> Option<Node<'a>> {
    let found = node.entries().into_iter().rfind(|(key, _)| key.eq_ignore_ascii_case(name));
    found.map(|(_, value)| value).filter(|value| !value.is_null())
}

fn text(node: Option<Node<'_>>) -> String {
    node.and_then(Node::text).unwrap_or_default().to_owned()
}

fn expression(node: Node<'_>) -> Option<Expression> {
    let key = text(field(node, "key"));
    let values: BTreeSet<_> = field(node, "values").into_iter().flat_map(Node::items).map(Some).map(text).collect();
    match (text(field(node, "operator")).as_str(), values.is_empty()) {
        _ if key.is_empty() => None,
        ("In", false) => Some(Expression::In(key, values)),
        ("NotIn", false) => Some(Expression::NotIn(key, values)),
        ("Exists", true) => Some(Expression::Exists(key)),
        ("DoesNotExist", true) => Some(Expression::DoesNotExist(key)),
        _ => None,
    }
}

/// An entry that has none is for all projects.
fn selector(entry: Node<'_>) -> Option<Selector> {
    let Some(node) = field(entry, "labelSelector") else { return Some(Selector::default()) };
    let (labels, expressions) = (field(node, "matchLabels"), field(node, "matchExpressions"));
    if !(node.is_map() && labels.is_none_or(Node::is_map) && expressions.is_none_or(Node::is_list)) {
        return None;
    }
    let labels = labels.into_iter().flat_map(Node::entries);
    let labels = labels.map(|(key, value)| Some(Expression::Equal(key.to_owned(), text(Some(value)))));
    labels.chain(expressions.into_iter().flat_map(Node::items).map(expression)).collect()
}

impl GlobalProjects {
    pub(super) fn parse(yaml: &str) -> Result<Self, String> {
        let document = Document::parse(yaml).map_err(|error| error.to_string())?;
        let Some(list) = document.root(0).filter(|root| !root.is_null()) else { return Ok(Self::default()) };
        if !list.is_list() {
            return Err("it is not a list".into());
        }
        let entry = |node| Entry { project: text(field(node, "projectName")), selector: selector(node) };
        Ok(Self(list.items().map(entry).collect()))
    }

    /// `project` with what it inherits. A global project passes on only what it lists itself.
    ///
    /// Like Argo CD, this stops at an entry that cannot be used. The text then says which.
    pub(super) fn apply(&self, project: &Project, all: &HashMap<String, Project>) -> (Project, Option<String>) {
        let mut whole = project.clone();
        for Entry { project: name, selector } in self.0.iter().filter(|entry| entry.project != project.name) {
            match (selector, all.get(name)) {
                (None, _) => return (whole, Some(format!("the `labelSelector` for {name} is malformed"))),
                (Some(selector), _) if !selector.matches(&project.labels) => {}
                (Some(_), Some(global)) => whole.inherit_from(global),
                (Some(_), None) => return (whole, Some(format!("there is no AppProject `{name}`"))),
            }
        }
        (whole, None)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Which of `a` and `b` the project `team` inherits from, and whether an entry was at fault.
    fn inherited(yaml: &str) -> (String, bool) {
        let project = |name: &str| {
            let metadata = json!({"name": name, "labels": {"tier": "prod", "shard": "1"}});
            let object = json!({"metadata": metadata, "spec": {"sourceRepos": [name], "sourceNamespaces": [name]}});
            (name.to_owned(), Project::from_value(&object).unwrap())
        };
        let all = HashMap::from(["team", "a", "b"].map(project));
        let (whole, fault) = GlobalProjects::parse(yaml).unwrap().apply(&all["team"], &all);
        assert!(whole.admit("a").is_err());
        (["a", "b"].into_iter().filter(|name| whole.permits(name)).collect(), fault.is_some())
    }

    #[test]
    fn a_project_inherits_from_each_entry_that_selects_it() {
        for (selector, wanted) in [
            ("{}", "ab"),
            ("null", "ab"),
            ("{matchLabels: {tier: prod, shard: 1}}", "ab"),
            ("{MatchLabels: {tier: dev}}", "b"),
            ("{matchExpressions: [{key: tier, operator: In, values: [dev, prod]}]}", "ab"),
            ("{matchExpressions: [{key: tier, operator: NotIn, values: [prod]}]}", "b"),
            ("{matchExpressions: [{key: tier, operator: Exists}, {key: team, operator: DoesNotExist}]}", "ab"),
            ("{matchLabels: {tier: prod}, matchExpressions: [{key: team, operator: Exists}]}", "b"),
        ] {
            let yaml = format!("- {{projectName: a, labelSelector: {selector}}}\n- projectname: b\n");
            assert_eq!(inherited(&yaml), (wanted.into(), false), "{selector}");
        }
        assert_eq!(inherited(""), (String::new(), false));
    }

    #[test]
    fn an_entry_that_cannot_be_used_ends_the_list() {
        for broken in [
            "{projectName: gone}",
            "{projectName: b, labelSelector: {matchExpressions: [{key: tier, operator: In}]}}",
            "{projectName: b, labelSelector: tier=prod}",
        ] {
            let yaml = format!("[{{projectName: a}}, {broken}, {{projectName: b}}]");
            assert_eq!(inherited(&yaml), ("a".into(), true), "{broken}");
        }
        assert!(GlobalProjects::parse("projectName: a").is_err() && GlobalProjects::parse("[a").is_err());
    }
}
