//! One thing that leads to no result.

use crate::model::{AppId, Problem};
use crate::rules::manifest_origin::ManifestOrigin;
use crate::yaml::KeyPath;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum IdleKind {
    /// A resource, or one of its references.
    SelectsNothing,
    /// A resource whose Applications this process does not list.
    UnwatchedNamespace,
    /// Rules come from annotations.
    ResourcePassedOver,
    /// Rules come from resources.
    AnnotationsPassedOver,
    /// Rules come from resources, there is none, and Applications list images.
    AllAnnotationsPassedOver,
    /// Rules come from resources, and there are no rules of either kind.
    NoResources,
    /// An Application with settings, and no images to apply them to.
    NoImages,
    /// In `--file`.
    ApplicationSet,
    /// In one path of `--file`.
    NoApplication,
}

#[derive(Debug, Clone)]
pub struct Idle {
    pub kind: IdleKind,
    /// The Application, ApplicationSet or resource, if it is about one.
    pub subject: Option<AppId>,
    pub origin: Option<ManifestOrigin>,
    /// Where in the subject's manifest it is shown.
    pub field: KeyPath,
    pub problem: Problem,
}

impl Idle {
    /// About the set-up as a whole.
    pub fn general(kind: IdleKind, problem: Problem) -> Self {
        Self { kind, subject: None, origin: None, field: KeyPath::default(), problem }
    }

    /// Whether it belongs in the status of this resource.
    pub fn is_about_resource(&self, id: &AppId) -> bool {
        matches!(self.kind, IdleKind::SelectsNothing | IdleKind::UnwatchedNamespace)
            && self.subject.as_ref() == Some(id)
    }
}
