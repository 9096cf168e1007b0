//! A cycle's results, and their JSON form.

use serde::Serialize;

use crate::decide::Finished;
use crate::model::{Code, Outcome, SubjectResult, Tool};

pub struct Report {
    pub dry_run: bool,
    pub applications: usize,
    /// Sorted by Application, and then as in `image-list`.
    pub finished: Vec<Finished>,
    /// Results that have no subject, such as that of a manifest which does not parse.
    pub others: Vec<SubjectResult>,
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
        self.finished.iter().map(|finished| &finished.result).chain(&self.others)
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

impl Serialize for Report {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Json<'a> {
            dry_run: bool,
            #[serde(flatten)]
            counts: Counts,
            results: Vec<&'a SubjectResult>,
        }
        Json { dry_run: self.dry_run, counts: self.counts(), results: self.results().collect() }.serialize(serializer)
    }
}
