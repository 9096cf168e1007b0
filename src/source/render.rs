//! One source as a job for `helm` or `kustomize`.

use serde_json::Value;

use super::render_files::{JobFiles, NoJob};
use super::resolved::ResolvedSource;
use super::view::View;
use super::{render_helm, render_kustomize};
use crate::model::{RenderJob, RenderSettings, SourceType};

pub struct SourceJob {
    pub job: RenderJob,
    /// How it differs from what Argo CD does.
    pub caveats: Vec<String>,
    /// The source does not say for which cluster it is rendered.
    pub is_cluster_guessed: bool,
    /// Nor does it give that cluster's version.
    pub is_version_guessed: bool,
}

pub fn render_job(view: &View<'_>, index: usize, settings: &RenderSettings) -> Result<SourceJob, NoJob> {
    let source = ResolvedSource::of(view, index)?;
    let mut files = JobFiles::default();
    let (job, is_cluster_guessed) = match source.kind {
        Some(SourceType::Helm) => {
            let block = Value::Object(source.block("helm"));
            let is_given = block.get("kubeversion").is_some() && block.get("apiversions").is_some();
            (render_helm::job(view, &source, &block, settings, &mut files)?, !is_given)
        }
        Some(SourceType::Kustomize) => {
            let job =
                render_kustomize::job(view, &source, &Value::Object(source.block("kustomize")), settings, &mut files)?;
            let needs_helm = job.needs_helm;
            (job, needs_helm)
        }
        Some(SourceType::Directory) => return Err(NoJob::PlainManifests),
        Some(SourceType::Plugin) => return Err(NoJob::Plugin),
        None => return Err(NoJob::because("the source's type is not known")),
    };
    let (files, caveats) = files.finish();
    let is_version_guessed = ["helm", "kustomize"].iter().all(|name| !source.block(name).contains_key("kubeversion"));
    Ok(SourceJob { job: RenderJob { files, ..job }, caveats, is_cluster_guessed, is_version_guessed })
}
