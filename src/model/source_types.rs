//! Which type Argo CD's status gives each of an Application's sources.

use super::source::{Shape, Source, SourceType};
use super::wire::{self, compared_sources, strings};

/// A source that only serves files has none. A hydrator's are those of its output, so they are left out.
pub(super) fn reported_types(status: &wire::Status<'_>, shape: Shape) -> Vec<Option<SourceType>> {
    let single = status.source_type.as_str().filter(|text| !text.is_empty());
    let listed: Vec<_> = strings(&status.source_types).map(SourceType::from_status).collect();
    match (shape, single) {
        (Shape::Hydrator, _) => Vec::new(),
        (_, Some(single)) if shape == Shape::Single || listed.is_empty() => vec![SourceType::from_status(single)],
        _ => listed,
    }
}

/// Only the status shows a plugin that Argo CD has discovered, and a `helm` or `kustomize` block would end that for good.
/// So where `Plugin` cannot be placed, it counts for each source that it may be about.
pub(super) fn keep_discovered_plugins(
    status: &wire::Status<'_>,
    types: &[Option<SourceType>],
    describes_spec: bool,
    sources: &mut [Source],
) {
    let plugin = Some(SourceType::Plugin);
    if !types.contains(&plugin) || (describes_spec && sources.iter().any(|source| source.declared_type() == plugin)) {
        return;
    }
    let compared = compared_sources(status);
    let mut earlier = Vec::new();
    if compared.len() == types.len() {
        earlier.extend(
            compared.iter().zip(types).filter_map(|(json, &kind)| Some((Source::from_json(json).ok()?, kind?))),
        );
    }
    for source in sources.iter_mut().filter(|source| source.renders() && source.reported_type.is_none()) {
        let own: Vec<_> = earlier.iter().filter(|(old, _)| old.is_at_place_of(source)).map(|(_, kind)| *kind).collect();
        if own.is_empty() || own.contains(&SourceType::Plugin) {
            source.reported_type = plugin;
        }
    }
}

pub(super) fn adopt_types(types: &[Option<SourceType>], sources: &mut [Source]) {
    if types.len() == sources.len() {
        sources.iter_mut().zip(types).for_each(|(source, &kind)| source.reported_type = kind);
    } else if types.len() < sources.len() {
        // Early multi-source releases report one type for all. It can only be placed by elimination.
        let mut untyped = sources.iter_mut().filter(|source| source.renders() && source.declared_type().is_none());
        let mut reported: Vec<_> = types.iter().copied().flatten().collect();
        reported.dedup();
        if let (Some(source), None, [kind]) = (untyped.next(), untyped.next(), &reported[..]) {
            source.reported_type = Some(*kind);
        }
    }
}
