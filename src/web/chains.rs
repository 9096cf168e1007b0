//! The Applications that `promote-from` connects, in stages.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::AppId;

/// From an upstream to one that promotes from it.
pub(super) type Edge = (AppId, AppId);

/// Each stage is sorted. An Application stands one stage after the last of its upstreams.
pub(super) type Chain<'a> = Vec<Vec<&'a AppId>>;

#[derive(Default)]
struct Links<'a> {
    upstreams: Vec<&'a AppId>,
    downstreams: Vec<&'a AppId>,
}

/// Sorted by the first name in each.
pub(super) fn chains(edges: &[Edge]) -> Vec<Chain<'_>> {
    let mut links = BTreeMap::<_, Links<'_>>::new();
    for (upstream, downstream) in edges {
        links.entry(upstream).or_default().downstreams.push(downstream);
        links.entry(downstream).or_default().upstreams.push(upstream);
    }
    let mut chains = Vec::new();
    while let Some((&first, _)) = links.first_key_value() {
        let (mut members, mut open) = (BTreeMap::new(), vec![first]);
        while let Some(id) = open.pop() {
            if let Some(own) = links.remove(id) {
                open.extend(own.upstreams.iter().chain(&own.downstreams));
                members.insert(id, own);
            }
        }
        chains.push(stages(&members));
    }
    chains
}

fn stages<'a>(members: &BTreeMap<&'a AppId, Links<'a>>) -> Chain<'a> {
    let mut awaited: BTreeMap<_, _> = members.iter().map(|(&id, own)| (id, own.upstreams.len())).collect();
    let mut ready: BTreeSet<_> = awaited.iter().filter(|(_, count)| **count == 0).map(|(&id, _)| id).collect();
    let mut stages = Vec::new();
    while let Some((&first, _)) = awaited.first_key_value() {
        // In a circle none is ready, so it is entered at its first name.
        let stage = if ready.is_empty() { vec![first] } else { Vec::from_iter(std::mem::take(&mut ready)) };
        for id in &stage {
            awaited.remove(id);
        }
        for &downstream in stage.iter().filter_map(|id| members.get(id)).flat_map(|own| &own.downstreams) {
            if let Some(count) = awaited.get_mut(downstream) {
                *count -= 1;
                ready.extend((*count == 0).then_some(downstream));
            }
        }
        stages.push(stage);
    }
    stages
}

#[cfg(test)]
#[test]
fn each_application_follows_its_last_upstream() {
    let shown = |text: &str| {
        let id = |name: &str| AppId { namespace: "".into(), name: name.into() };
        let edges: Vec<_> = text.split(' ').map(|edge| (id(&edge[..1]), id(&edge[1..]))).collect();
        let stage = |stage: &Vec<&AppId>| stage.iter().map(|id| &*id.name).collect::<String>();
        chains(&edges)
            .iter()
            .map(|chain| chain.iter().map(stage).collect::<Vec<_>>().join(">"))
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(shown("sp ds xy"), "d>s>p x>y");
    assert_eq!(shown("ab ac bd cd ad"), "a>bc>d");
    assert_eq!(shown("ab ba bc zz"), "a>b>c z");
}
