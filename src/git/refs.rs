//! What a remote advertises, and which of it a `targetRevision` means.

use std::collections::BTreeMap;

use git2::Oid;

use crate::select::{Range, SemVer};

pub(super) const ALL_BRANCHES: &str = "refs/heads/*";

/// Argo CD shortens a ref's name by the first of these that it starts with.
const REF_PREFIXES: [&str; 4] = ["refs/heads/", "refs/tags/", "refs/remotes/", "refs/"];

#[derive(Debug, Default)]
pub(super) struct Refs {
    /// Full names, with annotated tags peeled.
    tips: BTreeMap<String, Oid>,
    /// The objects of annotated tags themselves.
    tags: BTreeMap<String, Oid>,
    /// The full name of the branch that `HEAD` names.
    pub default: Option<String>,
    /// What the host's side of the protocol can do.
    pub abilities: Vec<String>,
    /// A fetch can be sent with no new listing.
    pub is_reusable: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) enum Revision {
    /// By its full name.
    Ref(String),
    /// Hex digits, perhaps not all 40.
    Commit(String),
}

impl Revision {
    pub(super) fn ref_name(&self) -> Option<&str> {
        match self {
            Self::Ref(name) => Some(name),
            Self::Commit(_) => None,
        }
    }
}

/// One spelling for a `targetRevision` that has two.
pub(super) fn short_name(revision: &str) -> &str {
    if revision.is_empty() { "HEAD" } else { revision.trim_start_matches("refs/heads/") }
}

impl Refs {
    /// `default` is what the host says that `HEAD` names.
    pub(super) fn new(advertised: impl IntoIterator<Item = (String, Oid)>, default: Option<String>) -> Self {
        let mut refs = Self { default, ..Self::default() };
        for (name, oid) in advertised {
            match name.strip_suffix("^{}") {
                Some(tag) => refs.tags.extend(refs.tips.insert(tag.to_owned(), oid).map(|own| (tag.to_owned(), own))),
                None => drop(refs.tips.insert(name, oid)),
            }
        }
        // A host that does not say which branch `HEAD` is leaves no doubt if only one is at that commit.
        if refs.default.is_none() {
            let mut at_head = refs
                .tips
                .iter()
                .filter(|(name, oid)| name.starts_with("refs/heads/") && refs.tips.get("HEAD") == Some(oid));
            if let (Some((name, _)), None) = (at_head.next(), at_head.next()) {
                refs.default = Some(name.clone());
            }
        }
        refs
    }

    pub(super) fn tip(&self, name: &str) -> Option<Oid> {
        self.tips.get(name).copied()
    }

    pub(super) fn can(&self, ability: &str) -> bool {
        self.abilities.iter().any(|own| own == ability)
    }

    /// What to ask the host for, to get a ref by its full name, a commit by its id, or `ALL_BRANCHES`.
    pub(super) fn objects(&self, name: &str) -> Vec<Oid> {
        if name == ALL_BRANCHES {
            return self.tips.iter().filter(|(name, _)| name.starts_with("refs/heads/")).map(|(_, id)| *id).collect();
        }
        self.tags.get(name).copied().or(self.tip(name)).or(name.parse().ok()).into_iter().collect()
    }

    pub(super) fn is_default(&self, revision: &Revision) -> bool {
        self.default.is_some() && self.default.as_deref() == revision.ref_name()
    }

    /// The error completes "the revision …".
    pub(super) fn resolve(&self, revision: &str, tag_prefix: Option<&str>) -> Result<Revision, &'static str> {
        if matches!(revision, "" | "HEAD") {
            return self
                .default
                .clone()
                .filter(|name| self.tips.contains_key(name))
                .map(Revision::Ref)
                .ok_or("names no branch");
        }
        let is_hex = (7..=40).contains(&revision.len()) && revision.bytes().all(|byte| byte.is_ascii_hexdigit());
        if is_hex && revision.len() == 40 {
            return Ok(Revision::Commit(revision.to_ascii_lowercase()));
        }
        let prefix = tag_prefix.unwrap_or_default();
        if !prefix.is_empty() && SemVer::parse(revision).is_some() {
            let name = format!("refs/tags/{prefix}{revision}");
            return self.tip(&name).map(|_| Revision::Ref(name)).ok_or("is no tag under the source's `tagPrefix`");
        }
        if let Some(tag) = self.highest_tag(revision, prefix) {
            return Ok(Revision::Ref(tag.clone()));
        }
        match &self.named(revision)[..] {
            [name] => Ok(Revision::Ref(name.clone())),
            [] if is_hex => Ok(Revision::Commit(revision.to_ascii_lowercase())),
            [] => Err("does not exist"),
            _ => Err("names several refs, such as a branch and a tag, and Argo CD may follow any"),
        }
    }

    /// The refs with this full or short name.
    fn named(&self, revision: &str) -> Vec<String> {
        if revision.starts_with("refs/") {
            return self.tip(revision).map(|_| revision.to_owned()).into_iter().collect();
        }
        let is_shortened_so =
            |name: &String| REF_PREFIXES.iter().find_map(|own| name.strip_prefix(own)) == Some(revision);
        let names = REF_PREFIXES.iter().map(|prefix| format!("{prefix}{revision}"));
        names.filter(|name| self.tips.contains_key(name)).filter(is_shortened_so).collect()
    }

    /// A range means its highest tag. A plain version is never a range.
    fn highest_tag(&self, revision: &str, prefix: &str) -> Option<&String> {
        if SemVer::parse(revision).is_some() {
            return None;
        }
        let range: Range = revision.parse().ok()?;
        let version = |name: &str| SemVer::parse(name.strip_prefix("refs/tags/")?.strip_prefix(prefix)?);
        self.tips
            .keys()
            .filter_map(|name| Some((version(name).filter(|version| range.allows(version))?, name)))
            .max()
            .map(|(_, name)| name)
    }

    /// A ref whose tip is this commit, through which any host serves it.
    pub(super) fn pointing_at(&self, digits: &str) -> Option<&str> {
        self.tips
            .iter()
            .find(|(name, oid)| name.starts_with("refs/") && oid.to_string().starts_with(digits))
            .map(|(name, _)| name.as_str())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn revisions_resolve_as_in_argo_cd() {
        let names = [
            "HEAD",
            "refs/heads/trunk",
            "refs/heads/1.x",
            "refs/heads/2.x",
            "refs/heads/both",
            "refs/tags/both",
            "refs/tags/v1.4.0",
            "refs/tags/v1.10.0",
            "refs/tags/app/2.1.0",
            "refs/pull/7/head",
            "refs/remotes/origin/trunk",
            "refs/tags/0123456789012345678901234567890123456789",
        ];
        let refs = Refs::new(names.map(|name| (name.to_owned(), Oid::ZERO_SHA1)), Some("refs/heads/trunk".into()));
        let named = |name: &str| Ok(Revision::Ref(name.into()));
        assert_eq!(refs.resolve("", None), named("refs/heads/trunk"));
        assert_eq!(refs.resolve("refs/heads/trunk", None), named("refs/heads/trunk"));
        assert_eq!(refs.resolve("1.x", None), named("refs/tags/v1.10.0"));
        assert_eq!(refs.resolve("2.x", None), named("refs/heads/2.x"));
        assert_eq!(refs.resolve("2.x", Some("app/")), named("refs/tags/app/2.1.0"));
        assert_eq!(refs.resolve("0123ABC", None), Ok(Revision::Commit("0123abc".into())));
        assert_eq!(refs.resolve("1.4.0", None), Err("does not exist"));
        assert!(refs.resolve("both", None).is_err());

        assert_eq!(refs.resolve("2.1.0", Some("app/")), named("refs/tags/app/2.1.0"));
        assert_eq!(refs.resolve("trunk", Some("app/")), named("refs/heads/trunk"));
        assert_eq!(refs.resolve("v1.4.0", Some("app/")), Err("is no tag under the source's `tagPrefix`"));
        assert_eq!(refs.resolve("pull/7/head", None), named("refs/pull/7/head"));
        assert_eq!(refs.resolve("refs/pull/7/head", None), named("refs/pull/7/head"));
        assert_eq!(refs.resolve("origin/trunk", None), named("refs/remotes/origin/trunk"));
        assert_eq!(refs.resolve("heads/trunk", None), Err("does not exist"));
        let commit = "0123456789".repeat(4);
        assert_eq!(refs.resolve(&commit, Some("app/")), Ok(Revision::Commit(commit)));
    }
}
