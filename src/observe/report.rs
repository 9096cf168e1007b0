//! A cycle's results, and their JSON form.

use std::borrow::Cow;
use std::sync::Arc;

use serde::Serialize;

use crate::decide::Finished;
use crate::model::{Code, Outcome, SubjectResult, Tool};

pub struct Report {
    pub dry_run: bool,
    pub applications: usize,
    /// Sorted by Application, and then as in `image-list`.
    pub finished: Vec<Finished>,
    /// Results that have no subject: of a manifest that does not parse, or of what has no rule.
    pub others: Vec<Arc<SubjectResult>>,
    /// One that `--prove always` needed.
    pub missing_tool: Option<Tool>,
}

#[derive(Debug, Clone, Copy, Serialize)]
pub struct Counts {
    pub applications: usize,
    pub images_considered: usize,
    pub images_skipped: usize,
    pub images_updated: usize,
    pub errors: usize,
    pub charts_considered: usize,
    pub charts_updated: usize,
}

impl Report {
    pub fn new(dry_run: bool, applications: usize, mut finished: Vec<Finished>) -> Self {
        finished.sort_by_cached_key(|finished| finished.subject.key());
        // What concerns a whole Application is said once, with its first image.
        for own in finished.chunk_by_mut(|a, b| a.subject.has_same_app(&b.subject)) {
            let Finished { subject, result, .. } = &mut own[0];
            result.warnings.extend(subject.tracked.warnings.iter().map(|finding| finding.problem.clone()));
        }
        Self { dry_run, applications, finished, others: Vec::new(), missing_tool: None }
    }

    pub fn results(&self) -> impl Iterator<Item = &SubjectResult> {
        self.finished.iter().map(|finished| &finished.result).chain(self.others.iter().map(Arc::as_ref))
    }

    /// By Application.
    pub fn into_results(self) -> Vec<Arc<SubjectResult>> {
        let mut results: Vec<_> =
            self.finished.into_iter().map(|finished| Arc::new(finished.result)).chain(self.others).collect();
        results.sort_by(|one, other| one.application.cmp(&other.application));
        results
    }

    pub fn counts(&self) -> Counts {
        let count = |test: fn(&SubjectResult) -> bool| self.results().filter(|result| test(result)).count();
        Counts {
            applications: self.applications,
            images_considered: count(|result| result.image.is_some() && result.code != Code::NotUsed),
            images_skipped: count(|result| !result.is_chart() && result.outcome == Outcome::Skipped),
            images_updated: count(|result| !result.is_chart() && result.is_write()),
            charts_considered: count(|result| result.is_chart() && result.code != Code::NotUsed),
            charts_updated: count(|result| result.is_chart() && result.is_write()),
            errors: count(|result| result.outcome == Outcome::Failed),
        }
    }
}

/// The report as JSON, with each result as `shown` gives it.
pub struct ReportJson<'a> {
    pub report: &'a Report,
    pub shown: fn(&SubjectResult) -> Cow<'_, SubjectResult>,
}

impl Serialize for ReportJson<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Json<'a> {
            dry_run: bool,
            #[serde(flatten)]
            counts: Counts,
            #[serde(serialize_with = "one_at_a_time")]
            results: &'a ReportJson<'a>,
        }
        fn one_at_a_time<S: serde::Serializer>(json: &ReportJson<'_>, serializer: S) -> Result<S::Ok, S::Error> {
            serializer.collect_seq(json.report.results().map(json.shown))
        }
        Json { dry_run: self.report.dry_run, counts: self.report.counts(), results: self }.serialize(serializer)
    }
}

impl Serialize for Report {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        ReportJson { report: self, shown: |result| Cow::Borrowed(result) }.serialize(serializer)
    }
}
