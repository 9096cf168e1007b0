//! The tokens of one login for one repository. Most registries need one; some name a scope for each kind of request.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use url::{Origin, Url};

use super::auth::Token;
use super::host::MAX_OTHER_HOSTS;
use super::scope::Scope;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum RequestKind {
    Tags,
    Manifest,
    Blob,
    Referrers,
}

impl RequestKind {
    pub(super) fn of(url: &Url) -> Self {
        match url.path().rsplit('/').nth(1) {
            Some("manifests") => Self::Manifest,
            Some("blobs") => Self::Blob,
            Some("referrers") => Self::Referrers,
            _ => Self::Tags,
        }
    }
}

pub(super) type TokenSlot = Arc<tokio::sync::Mutex<Tokens>>;

#[derive(Default)]
pub(super) struct Tokens {
    usual: Option<Token>,
    /// What challenges have named, where the usual scope does not cover it.
    scopes: BTreeMap<RequestKind, Scope>,
    by_scope: BTreeMap<Scope, Token>,
    others: HashMap<Origin, TokenSlot>,
}

impl Tokens {
    /// The anonymous tokens for a host that the registry redirects to.
    pub(super) fn of_other_host(&mut self, url: &Url) -> TokenSlot {
        if self.others.len() >= MAX_OTHER_HOSTS && !self.others.contains_key(&url.origin()) {
            self.others.clear();
        }
        self.others.entry(url.origin()).or_default().clone()
    }

    /// `None` stands for the usual one.
    pub(super) fn scope(&self, kind: RequestKind) -> Option<&Scope> {
        self.scopes.get(&kind)
    }

    pub(super) fn set_scope(&mut self, kind: RequestKind, scope: Option<Scope>) {
        match scope {
            Some(scope) => self.scopes.insert(kind, scope),
            None => self.scopes.remove(&kind),
        };
        self.by_scope.retain(|scope, _| self.scopes.values().any(|used| used == scope));
    }

    pub(super) fn get(&self, kind: RequestKind) -> Option<&Token> {
        self.scope(kind).map_or(self.usual.as_ref(), |scope| self.by_scope.get(scope))
    }

    pub(super) fn insert(&mut self, kind: RequestKind, token: Token) {
        match self.scopes.get(&kind) {
            Some(scope) => self.by_scope.insert(scope.clone(), token),
            None => self.usual.replace(token),
        };
    }
}
