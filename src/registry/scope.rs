//! The rights that a token is asked for.

/// Entries such as `repository:shop/web:pull`, with one space between them.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Scope(String);

fn is_for_writing(action: &str) -> bool {
    action == "push" || action.ends_with("delete") || action.ends_with("write")
}

impl Scope {
    /// What is asked for until a challenge names more.
    pub(super) fn usual(host: &str, repository: &str) -> Self {
        // ACR lists tags only with the metadata right.
        let actions = if host.contains(".azurecr.") { "pull,metadata_read" } else { "pull" };
        Self(format!("repository:{repository}:{actions}"))
    }

    /// What a challenge names, less the rights to write. An entry of another form, such as `aws`, stays as it is.
    pub(super) fn for_reading(named: &str) -> Option<Self> {
        let entry = |entry: &str| {
            let Some((resource, actions)) = entry.rsplit_once(':') else { return Some(entry.to_owned()) };
            let actions: Vec<_> = actions.split(',').filter(|action| !is_for_writing(action)).collect();
            (!actions.is_empty()).then(|| format!("{resource}:{}", actions.join(",")))
        };
        let entries: Vec<_> = named.split_whitespace().filter_map(entry).collect();
        (!entries.is_empty()).then(|| Self(entries.join(" ")))
    }

    pub(super) fn as_str(&self) -> &str {
        &self.0
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = &str> {
        self.0.split(' ')
    }

    /// Each resource with each of its actions.
    fn rights(&self) -> impl Iterator<Item = (&str, &str)> {
        self.entries().flat_map(|entry| {
            let (resource, actions) = entry.rsplit_once(':').unwrap_or((entry, ""));
            actions.split(',').map(move |action| (resource, action))
        })
    }

    pub(super) fn covers(&self, other: &Self) -> bool {
        other.rights().all(|right| self.rights().any(|own| own == right))
    }
}

#[cfg(test)]
#[test]
fn a_named_scope_loses_its_rights_to_write_and_may_be_covered_by_the_usual_one() {
    let (usual, of_acr) = (Scope::usual("reg.example", "a/b"), Scope::usual("shop.azurecr.io", "a/b"));
    for (named, asked, is_covered) in [
        ("repository:a/b:pull", "repository:a/b:pull", [true, true]),
        ("repository:a/b:push,pull", "repository:a/b:pull", [true, true]),
        ("repository:a/b:metadata_read,metadata_write", "repository:a/b:metadata_read", [false, true]),
        ("repository:b:pull", "repository:b:pull", [false, false]),
        ("repository:a/b:pull  repository:c:delete aws", "repository:a/b:pull aws", [false, false]),
    ] {
        let scope = Scope::for_reading(named).unwrap();
        assert_eq!((scope.as_str(), [usual.covers(&scope), of_acr.covers(&scope)]), (asked, is_covered));
    }
    assert_eq!([Scope::for_reading(""), Scope::for_reading("repository:a/b:push")], [None, None]);
}
