//! A cycle's results, as JSON and as log lines.

use serde::Serialize;

use super::case::Case;
use crate::model::{Code, Outcome, SubjectResult};

pub struct Report {
    pub dry_run: bool,
    pub applications: usize,
    /// Sorted by Application, and then as in `image-list`.
    pub cases: Vec<Case>,
    /// Results that have no case, such as that of a manifest which does not parse.
    pub others: Vec<SubjectResult>,
}

#[derive(Debug, Clone, Copy, Serialize)]
pub struct Counts {
    pub applications: usize,
    pub images_considered: usize,
    pub images_skipped: usize,
    pub images_updated: usize,
    pub errors: usize,
}

impl Counts {
    /// The incumbent's line, which people have alerts on.
    pub fn log(self) {
        let Self { applications, images_considered, images_skipped, images_updated, errors } = self;
        tracing::info!(
            "Processing results: applications={applications} images_considered={images_considered} \
             images_skipped={images_skipped} images_updated={images_updated} errors={errors}"
        );
    }
}

impl Report {
    pub(super) fn new(dry_run: bool, applications: usize, mut cases: Vec<Case>) -> Self {
        cases.sort_unstable_by(|a, b| (&a.tracked.id, a.id()).cmp(&(&b.tracked.id, b.id())));
        // A site holds its snapshot, and so its mirror, alive.
        for case in &mut cases {
            case.binding = None;
        }
        for own in cases.chunk_by_mut(|a, b| a.tracked.key() == b.tracked.key()) {
            let warnings: Vec<_> = own[0].tracked.warnings.iter().map(|finding| finding.problem.clone()).collect();
            own[0].result.warnings.extend(warnings);
        }
        Self { dry_run, applications, cases, others: Vec::new() }
    }

    pub fn empty(dry_run: bool) -> Self {
        Self::new(dry_run, 0, Vec::new())
    }

    pub fn results(&self) -> impl Iterator<Item = &SubjectResult> {
        self.cases.iter().map(|case| &case.result).chain(&self.others)
    }

    pub fn counts(&self) -> Counts {
        let count = |test: fn(&SubjectResult) -> bool| self.results().filter(|result| test(result)).count();
        Counts {
            applications: self.applications,
            images_considered: count(|result| result.image.is_some() && result.code != Code::NotUsed),
            images_skipped: count(|result| result.outcome == Outcome::Skipped),
            images_updated: count(SubjectResult::is_write),
            errors: count(|result| result.outcome == Outcome::Failed),
        }
    }

    /// One line for a result, and one for each of its warnings. What is simply up to date is logged at debug level.
    pub fn log(&self, result: &SubjectResult) {
        let (application, image, code) =
            (tracing::field::display(&result.application), result.label(), result.code.as_str());
        let subject = result
            .label()
            .map_or_else(|| result.application.to_string(), |image| format!("{} {image}", result.application));
        let (commit, reason) = (result.commit.as_deref(), &result.reason);
        match (result.outcome, &result.target) {
            (Outcome::Failed, _) => tracing::error!(application, image, code, "{subject}: {reason}"),
            (_, Some(target)) if result.is_write() => {
                let (verb, from) = (
                    if self.dry_run { "would set" } else { "set" },
                    if result.from.is_empty() { "unset".into() } else { result.from.to_string() },
                );
                tracing::info!(
                    application,
                    image,
                    code,
                    commit,
                    "{subject}: {verb} {target} from {from} to {}: {reason}",
                    result.to
                );
            }
            (Outcome::Current, _) => {
                tracing::debug!(application, image, code, "{subject}: current at {}: {reason}", result.from)
            }
            (outcome, _) => tracing::info!(application, image, code, "{subject}: {outcome}: {reason}"),
        }
        for warning in &result.warnings {
            tracing::warn!(application, image, code = warning.code.as_str(), "{subject}: {warning}");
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
