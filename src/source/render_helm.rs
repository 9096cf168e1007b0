//! `helm template`, with the arguments that Argo CD gives it. Each is one word, so that no value can pass for a flag.

use std::collections::BTreeMap;

use serde_json::Value;

use super::chart::{ChartFolder, built_dependencies, own_chart};
use super::refs::referenced_source;
use super::render_files::{JobFiles, NoJob, below};
use super::resolved::ResolvedSource;
use super::value_files::{self, Content};
use super::variables::Variables;
use super::view::{Tree, View};
use crate::model::{RenderJob, RenderSettings, RepoPath, Tool};

/// A system limits the length of one argument.
const APIS_PER_FLAG: usize = 200;

pub(super) fn text<'a>(block: &'a Value, key: &str) -> Option<&'a str> {
    block[key].as_str().filter(|text| !text.is_empty())
}

/// The flags for the cluster's version and APIs, each after `prefix`.
pub(super) fn cluster_flags(block: &Value, settings: &RenderSettings, prefix: &str) -> Vec<String> {
    let mut flags = Vec::new();
    if let Some(version) = text(block, "kubeversion").or(settings.kube_version.as_deref()) {
        let numbers =
            version.trim_start_matches('v').split(|letter: char| !letter.is_ascii_digit() && letter != '.').next();
        flags.push(format!("{prefix}kube-version={}", numbers.unwrap_or(version)));
    }
    let mut apis: Vec<_> = block["apiversions"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
    if apis.is_empty() {
        apis = settings.api_versions.iter().map(String::as_str).collect();
    }
    flags.extend(apis.chunks(APIS_PER_FLAG).map(|apis| format!("{prefix}api-versions={}", apis.join(","))));
    flags
}

/// `block` is the source's `helm` block. The job's files are added to `files`.
pub(super) fn job(
    view: &View<'_>,
    source: &ResolvedSource<'_>,
    block: &Value,
    settings: &RenderSettings,
    files: &mut JobFiles,
) -> Result<RenderJob, NoJob> {
    let chart = own_chart(view, source)?.map_err(|unread| NoJob::unread("the chart", unread))?;
    copy_with_dependencies(view, &chart, files)?;
    let revision = match &source.tree {
        Tree::Git(checkout) => checkout.snapshot.commit(),
        Tree::Unread(_) => &source.source.revision,
    };
    let variables = Variables { app: view.app, source: source.source, instance_name: view.instance_name, revision };

    let mut call = vec!["template".to_owned(), "./chart".to_owned()];
    call.push(format!("--name-template={}", text(block, "releasename").unwrap_or(&view.app.id.name)));
    let namespace = text(block, "namespace").unwrap_or(&view.app.destination_namespace);
    if !namespace.is_empty() {
        call.push(format!("--namespace={namespace}"));
    }
    call.extend(cluster_flags(block, settings, "--"));
    for parameter in source.parameters().1.clone() {
        let flag = if parameter.force_string == Some(true) { "set-string" } else { "set" };
        let value = escape_commas(&variables.substitute(&parameter.value.unwrap_or_default()));
        call.push(format!("--{flag}={}={value}", parameter.name.unwrap_or_default()));
    }
    call.extend(file_parameters(view, source, &chart, &variables, files)?);
    call.extend(values(view, source, &chart, block, files)?);
    for (field, flag) in [("skipschemavalidation", "--skip-schema-validation"), ("skiptests", "--skip-tests")] {
        if block[field] == true {
            call.push(flag.to_owned());
        }
    }
    Ok(RenderJob {
        tool: Tool::Helm,
        needs_helm: false,
        files: BTreeMap::new(),
        folder: RepoPath::root(),
        calls: vec![call],
    })
}

fn copy_with_dependencies(view: &View<'_>, chart: &ChartFolder, files: &mut JobFiles) -> Result<(), NoJob> {
    let (top, dependencies) = (below(&RepoPath::root(), "chart")?, built_dependencies(view, chart)?);
    let mut copied: Vec<ChartFolder> = Vec::new();
    for (name, dependency) in dependencies {
        let dependency = dependency.map_err(|unread| NoJob::unread(&format!("the dependency {name}"), unread))?;
        // Two aliases may share one chart.
        let is_same =
            |other: &ChartFolder| other.folder == dependency.folder && other.checkout.is(&dependency.checkout);
        if !copied.iter().any(is_same) {
            copied.push(dependency);
        }
    }
    files.copy_chart(chart, &top, copied.is_empty())?;
    for (number, dependency) in copied.iter().enumerate() {
        files.copy_chart(dependency, &below(&top, &format!("charts/dependency-{number}"))?, true)?;
    }
    Ok(())
}

/// As Argo CD does, unless the value is one of Helm's lists.
fn escape_commas(value: &str) -> String {
    if value.starts_with('{') && value.ends_with('}') {
        return value.to_owned();
    }
    value.replace("\\,", ",").replace(',', "\\,")
}

fn file_parameters(
    view: &View<'_>,
    source: &ResolvedSource<'_>,
    chart: &ChartFolder,
    variables: &Variables<'_>,
    files: &mut JobFiles,
) -> Result<Vec<String>, NoJob> {
    let mut flags = Vec::new();
    for parameter in source.pairs(|settings| settings.helm.as_ref()?.file_parameters.as_ref()).1 {
        let (name, path) = (parameter.name.unwrap_or_default(), parameter.path.unwrap_or_default());
        // What follows an `=` would be a path on our own disk.
        if name.contains('=') {
            return Err(NoJob::because("the name of a file parameter holds `=`"));
        }
        let file = match referenced_source(view.app, &path)? {
            Some((owner, rest)) => match view.tree(owner)? {
                Tree::Git(checkout) => checkout.find(&RepoPath::root(), &variables.substitute(rest)),
                Tree::Unread(unread) => return Err(NoJob::unread("a file parameter", unread)),
            },
            None => chart.checkout.find(&source.folder_as_written(), &variables.substitute(&path)),
        };
        let file = file.map_err(|problem| NoJob::because(&*problem.cause))?;
        let to = below(&RepoPath::root(), &format!("parameters/{}", flags.len()))?;
        flags.push(format!("--set-file={name}={to}"));
        files.copy_file(&file, to)?;
    }
    Ok(flags)
}

/// The values files in order, and inline values last.
fn values(
    view: &View<'_>,
    source: &ResolvedSource<'_>,
    chart: &ChartFolder,
    block: &Value,
    files: &mut JobFiles,
) -> Result<Vec<String>, NoJob> {
    let mut flags = Vec::new();
    let mut next = || {
        let path = below(&RepoPath::root(), &format!("values/{}.yaml", flags.len()))?;
        flags.push(format!("--values={path}"));
        Ok::<_, NoJob>(path)
    };
    let in_archive = source.in_tree(Tree::Git(chart.checkout.clone()), &chart.folder);
    for input in value_files::inputs(view, if source.source.is_from_chart_repository() { &in_archive } else { source })?
    {
        match input.content {
            Content::File { file, .. } if file.entry.is_none() => {}
            Content::File { file, .. } => files.copy_file(&file, next()?)?,
            Content::Unread(unread) => return Err(NoJob::unread("a values file", unread)),
            Content::Broken(problem) => return Err(problem.into()),
        }
    }
    match (block.get("valuesobject"), text(block, "values")) {
        (Some(object), _) => files.put(next()?, object.to_string().into_bytes()),
        (None, Some(text)) => files.put(next()?, text.into()),
        (None, None) => {}
    }
    Ok(flags)
}
