//! `kustomize edit` and `kustomize build`, as Argo CD runs them, and the files that a kustomization names.
//!
//! Kustomize follows any path or URL that it is given. So a source is rendered only if all of them stay in its repository.

use std::collections::{BTreeMap, HashSet};

use serde_json::Value;

use super::chart::ChartFolder;
use super::files::{Checkout, File};
use super::overlay::kustomization_in;
use super::render_files::{JobFiles, NoJob, below};
use super::render_helm::{cluster_flags, text};
use super::resolved::ResolvedSource;
use super::variables::Variables;
use super::view::{Tree, View};
use crate::model::{ChartAddress, Entry, RenderJob, RenderSettings, RepoPath, RepoUrl, Tool};
use crate::yaml::{Document, Node};

const MAX_NESTING: usize = 32;

/// The keys under which a kustomization, or the configuration of a built-in plugin, names files. In lower case.
const PATH_KEYS: [&str; 14] = [
    "resources",
    "bases",
    "components",
    "crds",
    "configurations",
    "patchesstrategicmerge",
    "patches",
    "path",
    "paths",
    "files",
    "envs",
    "env",
    "valuesfile",
    "additionalvaluesfiles",
];
/// Those that name configurations of plugins, or hold them as text.
const PLUGIN_KEYS: [&str; 3] = ["generators", "transformers", "validators"];
/// Below these, a `path` is a value or a field of an object.
const KEYS_WITHOUT_FILES: [&str; 8] =
    ["valuesinline", "fieldspecs", "fields", "metadata", "labels", "annotations", "commonlabels", "commonannotations"];
/// With these, Kustomize reads or runs what is not looked at here.
const KEYS_THAT_ESCAPE: [&str; 3] = ["helmchartinflationgenerator", "confighome", "targetfilepath"];

/// `block` is the source's `kustomize` block. The job's files are added to `files`.
pub(super) fn job(
    view: &View<'_>,
    source: &ResolvedSource<'_>,
    block: &Value,
    settings: &RenderSettings,
    files: &mut JobFiles,
) -> Result<RenderJob, NoJob> {
    let checkout = match &source.tree {
        Tree::Git(checkout) => checkout,
        Tree::Unread(unread) => return Err(NoJob::unread("the kustomization", unread.clone())),
    };
    let mut inputs = Inputs { view, checkout, settings, files, seen: HashSet::new(), needs_helm: false };
    inputs.add_kustomization(&source.folder, block, 0)?;
    let needs_helm = inputs.needs_helm;

    let revision = checkout.snapshot.commit();
    let variables = Variables { app: view.app, source: source.source, instance_name: view.instance_name, revision };
    let edit = |field: &str, values: Vec<String>| {
        ["edit", "set", field, "--"].map(String::from).into_iter().chain(values).collect()
    };
    let mut calls: Vec<Vec<String>> = Vec::new();
    for field in ["nameprefix", "namesuffix", "namespace"] {
        calls.extend(text(block, field).map(|value| edit(field, vec![value.to_owned()])));
    }
    let images: Vec<_> =
        items(&block["images"]).filter_map(Value::as_str).map(|image| variables.substitute(image)).collect();
    if !images.is_empty() {
        calls.push(edit("image", images));
    }
    let mut build = vec!["build".to_owned(), ".".to_owned()];
    if settings.is_load_unrestricted {
        build.push("--load-restrictor=LoadRestrictionsNone".to_owned());
    }
    if needs_helm {
        build.push("--enable-helm".to_owned());
        build.extend(cluster_flags(block, settings, "--helm-"));
    }
    calls.push(build);
    Ok(RenderJob { tool: Tool::Kustomize, needs_helm, files: BTreeMap::new(), folder: source.folder.clone(), calls })
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// Kustomize reads field names in any case, and to Go the long s is an s.
fn folded(key: &str) -> String {
    key.to_lowercase().replace('\u{17f}', "s")
}

/// The objects that stand where a path could. Kustomize tries such text as a path too, so it must not lead anywhere.
fn inline_objects(text: &str) -> Option<Document> {
    Document::parse(text).ok().filter(|document| {
        document.roots().any(Node::is_map) && !text.contains("/../") && !text.starts_with(['/', '.'])
    })
}

fn field<'a>(object: &'a Value, name: &str) -> &'a Value {
    let mut fields = object.as_object().into_iter().flatten();
    fields.rfind(|(key, _)| folded(key) == folded(name)).map_or(&Value::Null, |(_, value)| value)
}

struct Inputs<'a> {
    view: &'a View<'a>,
    checkout: &'a Checkout,
    settings: &'a RenderSettings,
    files: &'a mut JobFiles,
    seen: HashSet<RepoPath>,
    needs_helm: bool,
}

impl Inputs<'_> {
    /// Argo CD appends the `patches` and `components` of `block` to the source's own kustomization.
    fn add_kustomization(&mut self, folder: &RepoPath, block: &Value, depth: usize) -> Result<(), NoJob> {
        if depth > MAX_NESTING {
            return Err(NoJob::because(format!("it has more than {MAX_NESTING} nested kustomizations")));
        }
        if !self.seen.insert(folder.clone()) {
            return Ok(());
        }
        let Some(file) = kustomization_in(&self.checkout.find(folder, ".")?)? else { return Ok(()) };
        let kustomization = file.read()?.root(0).map(Node::try_to_json).transpose();
        let mut kustomization = kustomization.map_err(|error| file.unusable(error))?.unwrap_or_default();
        let Some(fields) = kustomization.as_object_mut() else {
            return Err(NoJob::because(format!("{} is no mapping", file.path)));
        };
        for key in ["patches", "components"].into_iter().filter(|key| items(&block[key]).next().is_some()) {
            let own = fields.get(key).cloned().unwrap_or_default();
            fields.insert(key.to_owned(), items(&own).chain(items(&block[key])).cloned().collect());
        }
        // As JSON, so that Kustomize reads exactly the paths that were looked at here.
        self.files.put(below(folder, "kustomization.yaml")?, kustomization.to_string().into_bytes());
        self.add_charts(folder, &kustomization)?;
        self.add_named(folder, "", &kustomization, depth)
    }

    /// `key` is the nearest key above `value`.
    fn add_named(&mut self, folder: &RepoPath, key: &str, value: &Value, depth: usize) -> Result<(), NoJob> {
        match value {
            Value::Array(list) => list.iter().try_for_each(|item| self.add_named(folder, key, item, depth)),
            Value::Object(fields) => {
                for (key, value) in fields {
                    let key = folded(key);
                    if KEYS_THAT_ESCAPE.contains(&&*key) {
                        return Err(NoJob::because(format!("a kustomization has `{key}`")));
                    }
                    if !KEYS_WITHOUT_FILES.contains(&&*key) {
                        self.add_named(folder, &key, value, depth)?;
                    }
                }
                Ok(())
            }
            Value::String(text) if PLUGIN_KEYS.contains(&key) => self.add_plugin(folder, text, depth),
            Value::String(text) if key.starts_with("patches") && inline_objects(text).is_some() => Ok(()),
            Value::String(text) if PATH_KEYS.contains(&key) => {
                let path = if key == "files" { text.rsplit('=').next().unwrap_or(text) } else { text };
                self.add_path(folder, path, depth).map(drop)
            }
            _ => Ok(()),
        }
    }

    /// The copy stands where the path says, since links are not written.
    fn add_path(&mut self, folder: &RepoPath, path: &str, depth: usize) -> Result<File, NoJob> {
        let is_remote = path.contains("://") || path.starts_with("git@") || path.starts_with("github.com/");
        let to = if is_remote || path.starts_with('/') { None } else { folder.join(path) };
        let Some(to) = to else {
            return Err(NoJob::because(format!("`{}` is outside the repository", path.escape_debug())));
        };
        let file =
            self.checkout.find(&RepoPath::root(), to.as_str()).map_err(|problem| NoJob::because(&*problem.cause))?;
        if file.entry == Some(Entry::Folder) {
            if file.path != to {
                return Err(NoJob::because(format!("{to} is a link to a folder")));
            }
            self.add_kustomization(&to, &Value::Null, depth + 1)?;
        } else if !self.files.has(&to) {
            self.files.copy_file(&file, to)?;
        }
        Ok(file)
    }

    /// A plugin's configuration can name files too.
    fn add_plugin(&mut self, folder: &RepoPath, text: &str, depth: usize) -> Result<(), NoJob> {
        let configuration = match inline_objects(text) {
            Some(document) => document.into(),
            None => match self.add_path(folder, text, depth)? {
                // What such a folder builds is known only to Kustomize. Its own restriction keeps that inside the job.
                file if file.entry == Some(Entry::Folder) && !self.settings.is_load_unrestricted => return Ok(()),
                file if file.entry == Some(Entry::Folder) => {
                    return Err(NoJob::because(format!("{} builds plugins", file.path)));
                }
                file => file.read()?,
            },
        };
        for plugin in configuration.roots().map(Node::try_to_json) {
            let plugin =
                plugin.map_err(|error| NoJob::because(format!("a plugin's settings cannot be read: {error}")))?;
            if plugin.to_string().contains("HelmChartInflationGenerator") || depth > MAX_NESTING {
                return Err(NoJob::because("a generator runs Helm"));
            }
            self.add_named(folder, "", &plugin, depth + 1)?;
        }
        Ok(())
    }

    /// Each chart is put where Kustomize looks before it would pull.
    fn add_charts(&mut self, folder: &RepoPath, kustomization: &Value) -> Result<(), NoJob> {
        let home = field(field(kustomization, "helmGlobals"), "chartHome").as_str().unwrap_or("charts");
        for chart in items(field(kustomization, "helmCharts")) {
            self.needs_helm = true;
            let mut words = chart.as_object().into_iter().flatten().filter_map(|(_, value)| value.as_str());
            // Kustomize hands them to Helm as arguments.
            let is_unsafe = home.starts_with('/') || words.any(|word| word.starts_with('-'));
            let home = if is_unsafe { None } else { folder.join(home) };
            let home = home
                .ok_or_else(|| NoJob::because("`helmCharts` has a value that could pass for a flag or another path"))?;
            let [name, version, repository] =
                ["name", "version", "repo"].map(|key| field(chart, key).as_str().unwrap_or_default());
            let is_versioned = !repository.is_empty() && !version.is_empty();
            let to = below(&home, &if is_versioned { format!("{name}-{version}/{name}") } else { name.to_owned() })?;
            let own = self.checkout.find(&RepoPath::root(), to.as_str())?;
            let chart = if own.entry == Some(Entry::Folder) || repository.is_empty() {
                ChartFolder { checkout: self.checkout.clone(), folder: own.path }
            } else {
                let (repository, version) = (RepoUrl::new(repository), version.to_owned());
                let address =
                    ChartAddress { repository, name: Some(name.to_owned()), version, pass_credentials: false };
                let checkout =
                    self.view.chart(address)?.map_err(|unread| NoJob::unread(&format!("the chart {name}"), unread))?;
                ChartFolder { checkout, folder: RepoPath::root() }
            };
            self.files.copy_chart(&chart, &to, true)?;
        }
        Ok(())
    }
}
