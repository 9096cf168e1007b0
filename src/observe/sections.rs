//! What `explain` and the page say of one subject, in labelled sections.

use super::rule_words::rule_in_words;
use crate::decide::{Explanation, Lost};
use crate::model::{Application, Code, Kind, Proof, SubjectResult, Tag, hide_logins};
use crate::rules::{Rule, Subject};

pub struct Section {
    pub label: String,
    pub lines: Vec<String>,
    /// Two columns below the lines, and whether the row wins.
    pub rows: Vec<(String, String, bool)>,
}

impl Section {
    pub fn of(label: impl Into<String>, text: impl ToString) -> Self {
        Self::of_lines(label, [text])
    }

    fn of_lines(label: impl Into<String>, lines: impl IntoIterator<Item: ToString>) -> Self {
        let lines = lines.into_iter().map(|line| hide_logins(&line.to_string())).collect();
        Self { label: label.into(), lines, rows: Vec::new() }
    }

    pub fn sources(app: &Application) -> Vec<Self> {
        let mut sections = Vec::new();
        for (index, source) in app.sources.iter().enumerate() {
            let revision = if source.revision.is_empty() { "HEAD" } else { &source.revision };
            let serves = source.ref_name.as_ref().map(|name| format!(", serving files as ${name}")).unwrap_or_default();
            sections.push(Self::of(format!("Source {index}"), format!("{source} at {revision}{serves}")));
        }
        sections
    }

    /// What led to the outcome: the rule, what runs, the layers and the versions that lost.
    pub fn grounds(subject: &Subject, result: &SubjectResult, explanation: Option<&Explanation>) -> Vec<Self> {
        let mut sections = Vec::new();
        if let (Some(wildcard), Some(_)) = (subject.listed(), &subject.matched) {
            sections.push(Self::of("Matched by", &wildcard.spelled));
        }
        sections.extend(result.resource.iter().map(|id| Self::of("From", format!("the ImageUpdater {id}"))));
        sections.extend(
            subject
                .rule()
                .map(|rule| Self::of_lines("Rules", rule_in_words(&result.application, rule, subject.group()))),
        );
        sections.extend(running(subject).map(|text| Self::of("Running", text)));
        if let Some(explanation) = explanation {
            let trace = &explanation.trace;
            sections
                .extend(trace.source.iter().map(|(source, why)| Self::of("Belongs to", format!("{source}: {why}"))));
            for table in &trace.tables {
                let rows =
                    table.rows.iter().map(|row| (row.layer.clone(), hide_logins(&row.value), row.wins)).collect();
                sections.push(Self {
                    rows,
                    ..Self::of("Layers", format!("{} ({}), weakest first", table.key, table.key_origin))
                });
            }
            sections.extend(explanation.marks.iter().map(|mark| Self::of("Mark", mark)));
            sections.extend(lost(explanation, result.kind));
        }
        sections
            .extend(result.latest.iter().map(|latest| Self::of("Latest", format!("{latest}, with no range or level"))));
        sections
    }

    /// What goes with the outcome: further faults, warnings, the proof and the target.
    pub fn remarks(subject: &Subject, result: &SubjectResult) -> Vec<Self> {
        let faults = subject.entry().and_then(|entry| entry.rule.as_ref().err()).into_iter().flatten();
        let mut sections: Vec<_> = faults.skip(1).map(|finding| Self::of("Also", &finding.problem)).collect();
        let warnings = result.warnings.iter().filter(|warning| warning.code != Code::NotLive);
        sections.extend(warnings.map(|warning| Self::of("Warning", warning)));
        sections.extend(result.proof.map(|proof| Self::of("Proof", proof_in_words(proof))));
        sections.extend(result.target.iter().map(|target| Self::of("Target", target)));
        sections.extend(result.code.help().map(|link| Self::of("Help", link)));
        sections
    }
}

fn proof_in_words(proof: Proof) -> &'static str {
    match proof {
        Proof::Render => "render: with this edit, helm or kustomize gives the new version",
        Proof::Live => "live: the target already gives the image that runs",
        Proof::Layers => "layers: no layer that was read overrides the target",
        Proof::None => "none: what the source makes of the target cannot be known",
    }
}

fn running(subject: &Subject) -> Option<String> {
    let (rule, app) = subject.rule().and_then(Rule::for_image).zip(subject.tracked.app.as_ref().ok())?;
    let live = app.live(rule.image);
    let shown: Vec<_> =
        live.iter().map(|version| if version.is_empty() { "latest".into() } else { version.to_string() }).collect();
    Some(match (&shown[..], &app.status) {
        ([], Some(_)) => "no Pod runs it".to_owned(),
        ([], None) => "unknown, since there is no status".to_owned(),
        _ => shown.join(", "),
    })
}

fn lost(explanation: &Explanation, kind: Option<Kind>) -> Option<Section> {
    let listed = explanation.tags_listed?;
    let (label, host) = if kind == Some(Kind::Chart) { ("Versions", "repository") } else { ("Tags", "registry") };
    let verdict = if explanation.lost.is_empty() { "none looks better" } else { "these look better, but lost" };
    let row = |lost: &Lost| {
        let tags = lost.tags.iter().map(Tag::as_str).collect::<Vec<_>>().join(", ");
        (if lost.more > 0 { format!("{tags} and {} more", lost.more) } else { tags }, lost.reason(), false)
    };
    Some(Section {
        rows: explanation.lost.iter().map(row).collect(),
        ..Section::of(label, format!("{listed} in the {host}; {verdict}"))
    })
}
