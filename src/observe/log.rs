//! Results as log lines.

use super::report::Counts;
use crate::model::{AppId, Outcome, SubjectResult};

pub fn application_span(id: &AppId) -> tracing::Span {
    tracing::error_span!("application", id = %id)
}

/// The incumbent's line, which people have alerts on.
pub fn log_counts(counts: Counts) {
    let Counts { applications, images_considered, images_skipped, images_updated, errors } = counts;
    tracing::info!(
        "Processing results: applications={applications} images_considered={images_considered} \
         images_skipped={images_skipped} images_updated={images_updated} errors={errors}"
    );
}

/// One line for a result, and one for each of its warnings. What is simply up to date is logged at debug level.
pub fn log_result(result: &SubjectResult, dry_run: bool) {
    let _span = application_span(&result.application).entered();
    let (application, image, code) =
        (tracing::field::display(&result.application), result.label(), result.code.as_str());
    let subject = match image {
        Some(image) => format!("{} {image}", result.application),
        None => result.application.to_string(),
    };
    let SubjectResult { from, to, reason, commit, .. } = result;
    match (result.outcome, &result.target) {
        (Outcome::Failed, _) => tracing::error!(application, image, code, "{subject}: {reason}"),
        (_, Some(target)) if result.is_write() => {
            let verb = if dry_run { "would set" } else { "set" };
            let from = if from.is_empty() { "unset".into() } else { from.to_string() };
            let commit = commit.as_deref();
            tracing::info!(
                application,
                image,
                code,
                commit,
                "{subject}: {verb} {target} from {from} to {to}: {reason}"
            );
        }
        (Outcome::Current, _) => tracing::debug!(application, image, code, "{subject}: current at {from}: {reason}"),
        (outcome, _) => tracing::info!(application, image, code, "{subject}: {outcome}: {reason}"),
    }
    for warning in &result.warnings {
        tracing::warn!(application, image, code = warning.code.as_str(), "{subject}: {warning}");
    }
}
