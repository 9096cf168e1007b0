//! The marks that say who created an Application, and which Applications and ApplicationSets it has created.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::app_id::AppId;

pub(super) const TRACKING_ANNOTATION: &str = "argocd.argoproj.io/tracking-id";
/// Argo CD's default, and the one that its manual suggests instead.
pub(super) const TRACKING_LABELS: [&str; 2] = ["argocd.argoproj.io/instance", "app.kubernetes.io/instance"];

/// What a parent's files can hold of an Application.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Child {
    Application(AppId),
    ApplicationSet(AppId),
}

impl Child {
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Application(_) => "Application",
            Self::ApplicationSet(_) => "ApplicationSet",
        }
    }

    pub fn id(&self) -> &AppId {
        let (Self::Application(id) | Self::ApplicationSet(id)) = self;
        id
    }

    /// Those among an Application's `status.resources`. A list that is odd has none.
    pub(super) fn all_in(resources: &RawValue) -> Box<[Self]> {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Resource<'a> {
            #[serde(borrow)]
            group: Cow<'a, str>,
            #[serde(borrow)]
            kind: Cow<'a, str>,
            #[serde(borrow)]
            namespace: Cow<'a, str>,
            #[serde(borrow)]
            name: Cow<'a, str>,
        }
        // Most Applications have none, and long lists.
        if !resources.get().contains("\"Application") {
            return Box::default();
        }
        let child = |resource: Resource<'_>| {
            let id = AppId { namespace: resource.namespace.into(), name: resource.name.into() };
            match (&*resource.group, &*resource.kind) {
                ("argoproj.io", "Application") => Some(Self::Application(id)),
                ("argoproj.io", "ApplicationSet") => Some(Self::ApplicationSet(id)),
                _ => None,
            }
        };
        let listed: Vec<Resource<'_>> = serde_json::from_str(resources.get()).unwrap_or_default();
        listed.into_iter().filter_map(child).collect()
    }
}

impl fmt::Display for Child {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the {} {}", self.kind(), self.id())
    }
}

/// The instance name of the parent, as an object's own metadata gives it.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum ParentMark {
    Annotation(Arc<str>),
    /// Charts set this label too.
    Label(Arc<str>),
}

impl ParentMark {
    /// An annotation that is about another object has been copied, and does not count.
    pub(super) fn of(object: &Child, annotation: Option<&str>, label: Option<&str>) -> Option<Self> {
        let own = format!(":argoproj.io/{}:{}", object.kind(), object.id());
        match annotation.and_then(|text| text.strip_suffix(&own)) {
            Some(parent) => Some(Self::Annotation(parent.into())),
            None => label.map(|parent| Self::Label(parent.into())),
        }
    }

    pub fn parent(&self) -> &str {
        let (Self::Annotation(parent) | Self::Label(parent)) = self;
        parent
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Creator {
    Parent(ParentMark),
    /// Its name. It is in the Application's own namespace.
    ApplicationSet(Arc<str>),
}
