//! An Application's annotations into one rule for each of its images.

use std::fmt::Display;
use std::str::FromStr;

use super::image_list::{self, Entry};
use super::reader::{LIST, Reader, finding};
use super::{Finding, GitRule, Holds, Keys, Method, Rule, RuleEntry, Rules, WriteBackTarget, keys, policies};
use crate::model::{Annotations, CredentialSource, RepoUrl, SecretName, Transport};

/// What is said of the whole Application. It protects its files even if it lists no image, and in doubt it does.
pub(super) fn holds(annotations: &Annotations) -> Holds {
    let mut warnings = Vec::new();
    let mut reader = Reader::new(annotations, None, &mut warnings);
    let holds = reader.holds();
    Holds { paused: holds.paused || !reader.errors.is_empty(), ..holds }
}

/// Those of `image-list`, as they stand in keys.
pub(super) fn aliases(annotations: &Annotations) -> Vec<String> {
    let entries = annotations.get(LIST).into_iter().flat_map(|list| image_list::parse(list));
    entries.filter_map(|entry| entry.alias.as_deref().map(keys::alias_in_keys)).collect()
}

/// The rules, if there is an `image-list`, and the warnings.
pub(super) fn read(annotations: &Annotations, namespace: &str) -> (Option<Rules>, Vec<Finding>) {
    let entries = annotations.get(LIST).map(|list| image_list::parse(list));
    let aliases = aliases(annotations);
    let unknown = annotations.keys().filter(|key| !keys::is_known(key, &aliases));
    let mut warnings: Vec<_> = unknown
        .map(|key| {
            finding(key, "it is unknown and has no effect", format!("did you mean `{}`?", keys::nearest(key, &aliases)))
        })
        .collect();
    let rules = entries.map(|entries| {
        if entries.is_empty() {
            return Err(finding(
                LIST,
                "it lists no image",
                "add one, as in `web=registry.example/shop/web`, or remove it",
            ));
        }
        let listed = entries.into_iter().map(|entry| {
            let mut reader = Reader::new(annotations, entry.alias.as_deref(), &mut warnings);
            let (rule, group) =
                (reader.rule(&entry, namespace).filter(|_| reader.errors.is_empty()), reader.text("group"));
            RuleEntry {
                rule: rule.ok_or(reader.errors),
                group,
                resource: None,
                alias: entry.alias,
                spelled: entry.name,
            }
        });
        let mut images: Box<[_]> = listed.collect();
        policies::check_groups(&mut images);
        Ok(images)
    });
    (rules, warnings)
}

impl Reader<'_> {
    fn keys<K: FromStr<Err: Display>>(&mut self, tool: &str) -> Keys<K> {
        let [name, tag, spec] = ["name", "tag", "spec"].map(|part| self.parsed(&format!("{tool}.image-{part}")));
        if spec.is_some() { Keys { name: None, tag: None, spec } } else { Keys { name, tag, spec } }
    }

    /// Reads every annotation even after an error, so that `check` can list them all.
    fn rule(&mut self, entry: &Entry, namespace: &str) -> Option<Rule> {
        let image = self.parse(LIST, &entry.name);
        let (policy, holds, cosign_key) = (self.policy(entry), self.holds(), self.cosign_key());
        let (force, pull_secret) = (self.flag("force-update"), self.pull_secret());
        let (helm, plugin, git) = (self.keys("helm"), self.keys("plugin"), self.git(namespace));
        let kustomize_name = self.text("kustomize.image-name");
        Some(Rule {
            alias: entry.alias.clone(),
            image: image?,
            policy: policy?,
            holds,
            cosign_key,
            force,
            pull_secret,
            source: self.text("source"),
            helm,
            plugin,
            kustomize_name,
            method: git.map_or(Method::Spec, Method::Git),
        })
    }

    /// The value is not repeated in the message: it could be a password that was put here by mistake.
    fn pull_secret(&mut self) -> Option<Box<CredentialSource>> {
        let (key, value) = self.get("pull-secret")?;
        let remedy = format!("use {}; a cloud's identity is set in registries.conf", CredentialSource::FORMS);
        CredentialSource::parse(value)
            .map(Box::new)
            .or_else(|| self.reject(key, "it names no source of credentials", remedy))
    }

    fn git(&mut self, namespace: &str) -> Option<GitRule> {
        let forms = "`argocd`, `git`, `git:repocreds` or `git:secret:<namespace>/<name>`";
        let method = self.one_of("write-back-method", forms, |method| match method {
            "argocd" => Some(None),
            "git" | "git:repocreds" => Some(Some(None)),
            _ => SecretName::parse(method.strip_prefix("git:secret:")?, Some(namespace)).map(|name| Some(Some(name))),
        });
        let target = self.one_of("write-back-target", WriteBackTarget::FORMS, WriteBackTarget::parse);
        let Some(secret) = method.flatten() else {
            // To pass over it would deploy what was to be reviewed.
            if let Some((key, _)) = self.get("pull-request") {
                self.reject::<()>(key, "the method `argocd` makes no commit to review", "set `write-back-method: git`");
            }
            if let Some((key, _)) = self.get("write-back-target").filter(|_| self.errors.is_empty()) {
                self.warn(
                    key,
                    "it has no effect under the method `argocd`",
                    "set `write-back-method: git`, or remove it",
                );
            }
            return None;
        };
        let repository = self.get("git-repository").and_then(|(key, value)| match RepoUrl::new(value) {
            url if url.transport() == Transport::Other => {
                self.reject(key, format!("`{url}` is not a git URL"), "use an HTTPS or SSH URL")
            }
            url => Some(url),
        });
        if matches!(target, Some(WriteBackTarget::Application(_))) && self.get("git-repository").is_none() {
            let remedy = "add `git-repository` with the repository that holds this Application's manifest";
            self.reject::<()>(
                "write-back-target",
                "`application:` does not say in which repository the file is",
                remedy,
            );
        }
        let (branch, review) = self.branches();
        Some(GitRule { secret, repository, branch, review, target: target.unwrap_or(WriteBackTarget::Inferred) })
    }
}
