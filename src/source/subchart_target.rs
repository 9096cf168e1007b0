//! A Helm source's layers as one of its subcharts sees them, for a target that is that subchart's own `values.yaml`.

use super::files::File;
use super::layer::{Body, Layer, Rank};
use super::layers::{Stack, StackedChart};
use super::resolved::ResolvedSource;
use super::view::{Halt, View};
use crate::yaml::KeyPath;

impl Stack {
    /// Keys count from the top of `file`, as the annotations name them. `None` if no enabled subchart has that file.
    pub fn of_subchart(view: &View<'_>, resolved: &ResolvedSource<'_>, file: &File) -> Result<Option<Self>, Halt> {
        if resolved.source.is_from_chart_repository() || file.path.segments().last() != Some("values.yaml") {
            return Ok(None);
        }
        let whole = Self::with_charts(view, resolved, Some(&[]))?;
        let has_file = |chart: &&StackedChart| chart.values.as_ref().is_some_and(|values| values.is(file));
        let Some(chart) = whole.charts.iter().find(has_file) else { return Ok(None) };
        let (top, global) = (KeyPath::default(), KeyPath::of(["global"]));
        let is_own = |layer: &Layer| {
            layer.mount.as_ref().is_some_and(|mount| mount.at == chart.path && mount.from == top)
                && matches!(layer.body, Body::Yaml(..))
        };
        let mut layers = Vec::new();
        for layer in &whole.layers {
            let Some(moved) = layer.moved(&chart.path, &top) else { continue };
            layers.push(if is_own(layer) {
                let (label, file) = (file.path.to_string(), Some(file.clone()));
                Layer { rank: Rank::Defaults, label, file, is_from_chart: false, mount: None, ..moved }
            } else {
                moved
            });
        }
        // Each parent's `global` is copied down, and the topmost wins.
        for depth in (0..chart.path.steps().len()).rev() {
            let parents = KeyPath::from(&chart.path.steps()[..depth]).key("global");
            layers.extend(whole.layers.iter().filter_map(|layer| layer.moved(&parents, &global)));
        }
        let own = StackedChart { path: top, app_version: chart.app_version.clone(), values: None };
        Ok(Some(Self { layers: layers.into(), charts: vec![own], ..Self::default() }))
    }
}
