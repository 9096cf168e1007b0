//! Results as log lines.

use super::report::Counts;
use crate::model::{AppId, Outcome, SubjectResult};

pub fn application_span(id: &AppId) -> tracing::Span {
    tracing::error_span!("application", id = %id)
}

/// The incumbent's line, which people have alerts on.
pub fn log_counts(counts: Counts) {
    let Counts {
        applications,
        images_considered,
        images_skipped,
        images_updated,
        errors,
        charts_considered,
        charts_updated,
    } = counts;
    tracing::info!(
        "Processing results: applications={applications} images_considered={images_considered} \
         images_skipped={images_skipped} images_updated={images_updated} errors={errors} \
         charts_considered={charts_considered} charts_updated={charts_updated}"
    );
}

/// One line for a result, and one for each of its warnings. What is simply up to date is logged at debug level.
pub fn log_result(result: &SubjectResult, dry_run: bool) {
    if result.outcome == Outcome::Current && result.warnings.is_empty() && !tracing::enabled!(tracing::Level::DEBUG) {
        return;
    }
    let _span = application_span(&result.application).entered();
    let (application, code) = (tracing::field::display(&result.application), result.code.as_str());
    let (image, chart) = if result.is_chart() { (None, result.label()) } else { (result.label(), None) };
    let subject = match (image, chart) {
        (Some(image), _) => format!("{} {image}", result.application),
        (_, Some(chart)) => format!("{} chart {chart}", result.application),
        (None, None) => result.application.to_string(),
    };
    let SubjectResult { from, to, reason, commit, .. } = result;
    match (result.outcome, &result.target) {
        (Outcome::Failed, _) => {
            tracing::error!(application, image, chart, code, help = result.code.help(), "{subject}: {reason}")
        }
        (_, Some(target)) if result.is_write() => {
            let verb = if dry_run { "would set" } else { "set" };
            let from = if from.is_empty() { "unset".into() } else { from.to_string() };
            let commit = commit.as_deref();
            tracing::info!(
                application,
                image,
                chart,
                code,
                commit,
                "{subject}: {verb} {target} from {from} to {to}: {reason}"
            );
        }
        (Outcome::Current, _) => {
            tracing::debug!(application, image, chart, code, "{subject}: current at {from}: {reason}")
        }
        (outcome, _) => tracing::info!(application, image, chart, code, "{subject}: {outcome}: {reason}"),
    }
    for warning in &result.warnings {
        let (code, help) = (warning.code.as_str(), warning.code.help());
        tracing::warn!(application, image, chart, code, help, "{subject}: {warning}");
    }
}
