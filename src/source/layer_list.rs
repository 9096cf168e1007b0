//! A source's layers in their order. Each parameter is a layer, and a look at one key passes over those of other keys.

use std::collections::BTreeMap;
use std::ops::Bound::{Included, Unbounded};
use std::ops::Deref;
use std::sync::OnceLock;

use super::layer::{Body, Layer};
use crate::yaml::{KeyPath, Step};

/// With fewer layers, to ask each is as quick as to search.
const MIN_INDEXED_LAYERS: usize = 16;

#[derive(Default)]
pub struct LayerList {
    layers: Vec<Layer>,
    index: OnceLock<Index>,
}

/// Positions of layers.
#[derive(Default)]
struct Index {
    assignments: BTreeMap<Vec<Step>, Vec<usize>>,
    others: Vec<usize>,
}

impl Deref for LayerList {
    type Target = [Layer];

    fn deref(&self) -> &[Layer] {
        &self.layers
    }
}

impl From<Vec<Layer>> for LayerList {
    fn from(layers: Vec<Layer>) -> Self {
        Self { layers, index: OnceLock::new() }
    }
}

impl<'a> IntoIterator for &'a LayerList {
    type Item = &'a Layer;
    type IntoIter = std::slice::Iter<'a, Layer>;

    fn into_iter(self) -> Self::IntoIter {
        self.layers.iter()
    }
}

impl LayerList {
    pub(super) fn edit(&mut self) -> &mut Vec<Layer> {
        self.index.take();
        &mut self.layers
    }

    /// The positions of all layers that could have something at `key`, weakest first.
    pub fn near(&self, key: &KeyPath) -> impl DoubleEndedIterator<Item = usize> + use<> {
        if self.layers.len() < MIN_INDEXED_LAYERS {
            return (0..self.layers.len()).chain(Vec::new());
        }
        let (index, steps) = (self.index.get_or_init(|| Index::of(&self.layers)), key.steps());
        let above = (0..steps.len()).filter_map(|depth| index.assignments.get(&steps[..depth]));
        let from_key = index.assignments.range::<[Step], _>((Included(steps), Unbounded));
        let at_or_below = from_key.take_while(|(path, _)| path.starts_with(steps)).map(|(_, positions)| positions);
        let mut positions: Vec<_> = above.chain(at_or_below).flatten().chain(&index.others).copied().collect();
        positions.sort_unstable();
        (0..0).chain(positions)
    }
}

impl Index {
    fn of(layers: &[Layer]) -> Self {
        let mut index = Self::default();
        for (position, layer) in layers.iter().enumerate() {
            match (&layer.body, &layer.mount) {
                (Body::Assignment(path, _), None) => {
                    index.assignments.entry(path.steps().to_vec()).or_default().push(position)
                }
                _ => index.others.push(position),
            }
        }
        index
    }
}

#[cfg(test)]
#[test]
fn only_layers_with_nothing_at_a_key_are_passed_over() {
    use super::layer::{LayerValue, Rank};
    let keys = ["a", "a.b", "a.b.c", "a.bb", "a[0]", "a[0].b", "b.a", "ab"].map(|key| key.parse::<KeyPath>().unwrap());
    let layer =
        |key: &KeyPath| Layer::new(Rank::FileParameter, String::new(), Body::Assignment(key.clone(), Some("x".into())));
    let list = LayerList::from(keys.iter().cycle().take(2 * MIN_INDEXED_LAYERS).map(layer).collect::<Vec<_>>());
    for key in &keys {
        let concerned = (0..list.len()).filter(|&position| list[position].value_at(key) != LayerValue::Nothing);
        assert_eq!(list.near(key).collect::<Vec<_>>(), concerned.collect::<Vec<_>>(), "{key}");
    }
}
