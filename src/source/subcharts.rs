//! The layers that charts supply: an archive's own files, and the defaults of each enabled subchart.

use super::chart::{self, ChartFolder};
use super::chart_yaml::{ChartYaml, Dependency};
use super::layer::{Body, Layer, LayerValue, Mount, Rank};
use super::layers::{Stack, StackedChart};
use super::resolved::ResolvedSource;
use super::view::{Halt, Tree, Unread, View};
use crate::model::{Code, Problem};
use crate::yaml::{KeyPath, Node};

/// How deep subcharts may nest. A link or a `file://` can make a chart its own subchart.
const MAX_DEPTH: usize = 10;
/// Subcharts of one source, at all depths.
const MAX_SUBCHARTS: usize = 500;
/// Layers of one source. Each `import-values` repeats those of a subchart.
const MAX_LAYERS: usize = 5000;

impl Stack {
    /// All of a Helm source's layers. This may fetch its chart and that chart's dependencies.
    ///
    /// With `keys`, a dependency is fetched only if it could have a default for one of them.
    pub fn with_charts(view: &View<'_>, resolved: &ResolvedSource<'_>, keys: Option<&[KeyPath]>) -> Result<Self, Halt> {
        let chart = match chart::own_chart(view, resolved)? {
            Ok(chart) => chart,
            Err(unread) => return Self::load(view, &resolved.in_tree(Tree::Unread(unread), &resolved.folder)),
        };
        let mut stack = if resolved.source.is_from_chart_repository() {
            let tree = Tree::Git(chart.checkout.clone());
            let mut stack = Self::load(view, &resolved.in_tree(tree, &chart.folder))?;
            for layer in stack.layers.edit() {
                if layer.file.take_if(|file| file.checkout.source.is_none()).is_some() {
                    layer.label = format!("the chart's {}", layer.label);
                    layer.is_from_chart = true;
                }
            }
            stack
        } else {
            Self::load(view, resolved)?
        };
        let mut subcharts = Subcharts { view, stack: &mut stack, keys };
        let top = KeyPath::default();
        let added = chart.yaml().map_err(Halt::from).and_then(|yaml| subcharts.add_below(&chart, &yaml, &top));
        match added {
            Ok(()) => {}
            Err(Halt::Failed(problem)) => subcharts.add_unread(&top, Unread::Failed(problem)),
            Err(needs) => return Err(needs),
        }
        Ok(stack)
    }
}

struct Subcharts<'a> {
    view: &'a View<'a>,
    stack: &'a mut Stack,
    keys: Option<&'a [KeyPath]>,
}

impl Subcharts<'_> {
    /// Adds the subcharts of the chart whose values are at `path`, and are the weakest layers so far.
    fn add_below(&mut self, parent: &ChartFolder, yaml: &ChartYaml, path: &KeyPath) -> Result<(), Halt> {
        self.check_limits(yaml, path)?;
        let values = if path.steps().is_empty() { None } else { Some(parent.values()?) };
        self.stack.charts.push(StackedChart { path: path.clone(), app_version: yaml.app_version.clone(), values });
        let from_parent_up = self.stack.layers.len();
        let (mut vendored, submodules) = parent.vendored()?;
        // Only the source's own chart is built.
        let builds = path.steps().is_empty() && chart::needs_build(yaml, &vendored, &submodules);
        if builds {
            vendored.retain(|chart| !chart.is_archive);
        }
        let mut imports = Vec::new();
        for dependency in &yaml.dependencies {
            let own_path = path.key(dependency.key());
            if let Some(registry) = dependency.repository.strip_prefix("oci://") {
                self.stack.oci_charts.push(format!("{}/{}", registry.trim_end_matches('/'), dependency.name));
            }
            // What the stronger layers say of the first condition is final, so the chart need not be fetched.
            if dependency.conditions.first().and_then(|key| self.boolean(&path.then(key.steps()))) == Some(false) {
                self.stack.disabled.push(own_path);
                continue;
            }
            let chart = match vendored.iter().find(|chart| dependency.means(&chart.yaml)) {
                Some(found) => Ok(found.chart.clone()),
                None if submodules.contains(&dependency.name) => Err(Unread::Opaque("in a submodule")),
                None if !builds || dependency.repository.is_empty() => continue,
                None if self.is_wanted(dependency, &own_path) => {
                    chart::built_dependency(self.view, parent, dependency)?
                }
                None => Err(Unread::Opaque("not needed")),
            };
            if self.add(chart, Some(dependency), path, &own_path)? {
                imports.extend(dependency.imports.iter().map(|import| (own_path.clone(), import)));
            }
        }
        // A chart that no dependency means renders under its own name, also if only its version does not fit.
        for unlisted in &vendored {
            let own_path = path.key(&unlisted.yaml.name);
            let is_listed = yaml.dependencies.iter().any(|dependency| dependency.means(&unlisted.yaml));
            if !is_listed && !self.stack.charts.iter().any(|known| known.path == own_path) {
                let by_name = yaml.dependencies.iter().find(|dependency| dependency.key() == unlisted.yaml.name);
                self.add(Ok(unlisted.chart.clone()), by_name, path, &own_path)?;
            }
        }
        // Of two imports the first wins, and the parent's own values beat both.
        let position = self.stack.layers.len() - from_parent_up;
        for (child, import) in imports {
            let (from, to) = (child.then(import.child.steps()), path.then(import.parent.steps()));
            let defaults = self.stack.layers.iter().filter(|layer| layer.rank.is_defaults());
            let copies: Vec<_> = defaults.filter_map(|layer| imported(layer, &from, &to)).collect();
            self.stack.layers.edit().splice(position..position, copies);
            self.check_limits(yaml, path)?;
        }
        Ok(())
    }

    fn check_limits(&self, yaml: &ChartYaml, path: &KeyPath) -> Result<(), Problem> {
        let excess = if path.steps().len() > MAX_DEPTH {
            format!("subcharts nest more than {MAX_DEPTH} deep")
        } else if self.stack.charts.len() + self.stack.disabled.len() > MAX_SUBCHARTS {
            format!("there are more than {MAX_SUBCHARTS} subcharts")
        } else if self.stack.layers.len() > MAX_LAYERS {
            format!("subcharts and their `import-values` give more than {MAX_LAYERS} layers")
        } else {
            return Ok(());
        };
        let cause = format!("at the chart `{}`, {excess}", yaml.name.escape_debug());
        Err(Code::CannotRender.problem(cause, "see that no chart is its own dependency"))
    }

    fn is_wanted(&self, dependency: &Dependency, path: &KeyPath) -> bool {
        let Some(keys) = self.keys else { return true };
        let is_in_git = dependency.repository.starts_with("file://");
        is_in_git || !dependency.imports.is_empty() || keys.iter().any(|key| key.steps().starts_with(path.steps()))
    }

    /// Adds one subchart and those below it, and says whether it is enabled.
    fn add(
        &mut self,
        chart: Result<ChartFolder, Unread>,
        dependency: Option<&Dependency>,
        parent_path: &KeyPath,
        path: &KeyPath,
    ) -> Result<bool, Halt> {
        let before = self.stack.layers.len();
        let read = chart.and_then(|chart| self.add_defaults(chart, path).map_err(Unread::Failed));
        if !dependency.is_none_or(|dependency| self.is_enabled(dependency, parent_path)) {
            let added = self.stack.layers.len() - before;
            self.stack.layers.edit().drain(..added);
            self.stack.disabled.push(path.clone());
            return Ok(false);
        }
        match read {
            Ok((chart, yaml)) => self.add_below(&chart, &yaml, path)?,
            Err(unread) => {
                self.stack.charts.push(StackedChart { path: path.clone(), app_version: None, values: None });
                self.add_unread(path, unread);
            }
        }
        Ok(true)
    }

    fn add_defaults(&mut self, chart: ChartFolder, path: &KeyPath) -> Result<(ChartFolder, ChartYaml), Problem> {
        let (yaml, file) = (chart.yaml()?, chart.values()?);
        let mut own = Stack::default();
        own.add_yaml(Rank::Subchart, &label(path), &file.read()?).map_err(|why| file.unusable(why))?;
        self.stack.layers.edit().splice(..0, own.layers.iter().cloned().map(|layer| mounted(layer, path)));
        Ok((chart, yaml))
    }

    fn add_unread(&mut self, path: &KeyPath, unread: Unread) {
        self.stack
            .layers
            .edit()
            .insert(0, mounted(Layer::new(Rank::Subchart, label(path), Body::Unread(unread)), path));
    }

    /// The first condition that holds a boolean decides. Else it is off if one of its tags is false and none true.
    fn is_enabled(&self, dependency: &Dependency, parent_path: &KeyPath) -> bool {
        if let Some(on) = dependency.conditions.iter().find_map(|key| self.boolean(&parent_path.then(key.steps()))) {
            return on;
        }
        let tags: Vec<_> = dependency.tags.iter().filter_map(|tag| self.boolean(&KeyPath::of(["tags", tag]))).collect();
        tags.is_empty() || tags.contains(&true)
    }

    fn boolean(&self, key: &KeyPath) -> Option<bool> {
        let key = self.stack.key_in_force(key);
        let (position, LayerValue::Text(text)) = self.stack.winner(&key)? else { return None };
        let layer = &self.stack.layers[position];
        match layer.body {
            Body::Assignment(..) if layer.is_string => None,
            Body::Assignment(..) => text.to_ascii_lowercase().parse().ok(),
            _ => layer.node_at(&key).map(Node::to_json)?.as_bool(),
        }
    }
}

fn label(path: &KeyPath) -> String {
    if path.steps().is_empty() { "the subcharts".to_owned() } else { format!("values.yaml of the subchart `{path}`") }
}

fn mounted(layer: Layer, path: &KeyPath) -> Layer {
    Layer { mount: Some(Mount { at: path.clone(), from: KeyPath::default() }), is_from_chart: true, ..layer }
}

/// What a layer has at `from`, as a layer at `to`.
fn imported(layer: &Layer, from: &KeyPath, to: &KeyPath) -> Option<Layer> {
    let label = format!("`{from}`, imported from {}", layer.label);
    let copy = Layer { rank: Rank::Subchart, label, file: None, is_from_chart: true, ..layer.moved(from, to)? };
    (matches!(copy.body, Body::Unread(_)) || copy.top().is_some_and(Node::is_map)).then_some(copy)
}
