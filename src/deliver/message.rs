//! Commit messages, from a Go template as the incumbent's are.

use gtmpl_ng::Value;

use super::plain_name::plain_name;
use crate::git::Author;
use crate::model::{AppVersions, Change, GoTemplate, Kind, Purpose, fields};

const DEFAULT: &str = "build: automatic update of {{ .AppName }}\n\n\
    {{ range .AppChanges -}}\nupdates image {{ .Image }} tag '{{ .OldTag }}' to '{{ .NewTag }}'\n{{ end -}}\n";

/// What follows the message of a template that does not use `.ChartChanges`, as the default does not.
fn chart_line(change: &Change) -> String {
    let AppVersions { from, to } = &change.app_versions;
    let line = format!("updates chart {} version '{}' to '{}'", change.name, change.from, change.to);
    if from.is_none() && to.is_none() {
        return line;
    }
    format!("{line} (appVersion '{}' to '{}')", from.as_deref().unwrap_or_default(), to.as_deref().unwrap_or_default())
}

fn origin_line(change: &Change) -> Option<String> {
    Some(format!("{} '{}' is {}", change.name.path(), change.to.brief(), change.origin.as_ref()?))
}

/// The template is for updates. This must not start like a revert, which is a person's word.
fn going_back(part: &Part<'_>) -> String {
    let line = |change: &Change| {
        let (name, from, to) = (change.name.path(), change.from.brief(), change.to.brief());
        match change.purpose {
            Purpose::Update => format!("updates {name} '{from}' to '{to}'\n"),
            Purpose::Mark => format!("marks the version of {name} that a person took out\n"),
            Purpose::Rollback => format!("rolls back {name} '{from}' to '{to}'\n"),
            Purpose::AutomaticRollback => format!("rolls back {name} '{from}' to '{to}', by `rollback-after`\n"),
            Purpose::Resume => format!("removes the marks and holds of {name}\n"),
        }
    };
    let has = |wanted: fn(Purpose) -> bool| part.changes.iter().any(|change| wanted(change.purpose));
    let subject = if has(Purpose::goes_back) {
        "rollback of"
    } else if has(|purpose| purpose == Purpose::Resume) {
        "resume updates of"
    } else {
        "skip a version of"
    };
    format!(
        "build: {subject} {}\n\n{}",
        plain_name(part.application),
        part.changes.iter().map(line).collect::<String>()
    )
}

/// One Application's part of a commit.
pub(super) struct Part<'a> {
    pub application: &'a str,
    pub changes: Vec<Change>,
}

pub struct CommitTemplate(GoTemplate);

impl CommitTemplate {
    /// A blank text means the default. One that cannot render the sample is refused now, not at the first commit.
    pub fn parse(text: &str) -> Result<Self, String> {
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let template = Self(GoTemplate::parse(if text.trim().is_empty() { DEFAULT } else { &text })?);
        template.sample().map(|_| template)
    }

    pub(super) fn uses_labels(&self) -> bool {
        self.0.text().contains("Labels")
    }

    fn uses_charts(&self) -> bool {
        self.0.text().contains("ChartChanges")
    }

    /// The message for a made-up Application.
    pub fn sample(&self) -> Result<String, String> {
        let mut changes = Change::samples();
        if self.uses_charts() {
            changes.push(Change::chart_sample());
        }
        self.render(&Part { application: "example-app", changes })
    }

    fn render(&self, part: &Part<'_>) -> Result<String, String> {
        if part.changes.iter().any(|change| change.purpose != Purpose::Update) {
            return Ok(going_back(part));
        }
        let change = |change: &Change| {
            let labels = change.details.iter().flat_map(|details| &details.labels);
            fields([
                ("Image", change.name.path().into()),
                ("OldAppVersion", change.app_versions.from.as_deref().unwrap_or_default().into()),
                ("NewAppVersion", change.app_versions.to.as_deref().unwrap_or_default().into()),
                ("OldTag", change.from.brief().into()),
                ("NewTag", change.to.brief().into()),
                ("Labels", Value::Map(labels.map(|(key, value)| (key.clone(), value.as_str().into())).collect())),
            ])
        };
        let of_kind = |kind| part.changes.iter().filter(move |change| change.name.kind() == kind);
        let [images, charts] = [Kind::Image, Kind::Chart].map(|kind| Value::Array(of_kind(kind).map(change).collect()));
        let text = self.0.render(fields([
            ("AppName", plain_name(part.application).into()),
            ("AppChanges", images),
            ("ChartChanges", charts),
        ]))?;
        let mut lines: Vec<_> = of_kind(Kind::Chart).filter(|_| !self.uses_charts()).map(chart_line).collect();
        lines.extend(part.changes.iter().filter_map(origin_line));
        if lines.is_empty() {
            return Ok(text);
        }
        let text = text.trim_end();
        // The lines join those of the default's images, and stand apart from anything else.
        let gap = if self.0.text() == DEFAULT && text.contains('\n') { "\n" } else { "\n\n" };
        Ok(format!("{text}{gap}{}\n", lines.join("\n")))
    }

    /// Whether a commit with this subject may be an update of ours. A squash adds the pull request's number.
    pub(super) fn could_give(&self, subject: &str, application: &str, change: &Change) -> bool {
        let without_number = subject
            .strip_suffix(')')
            .and_then(|rest| rest.rsplit_once(" (#"))
            .filter(|(_, number)| number.parse::<u64>().is_ok());
        let subject = without_number.map_or(subject, |(subject, _)| subject);
        let count =
            subject.strip_prefix("build: automatic update of ").and_then(|rest| rest.strip_suffix(" applications"));
        let own = self.message(&[Part { application, changes: vec![change.clone()] }], None);
        own.lines().next() == Some(subject) || count.is_some_and(|count| count.parse::<usize>().is_ok())
    }

    /// Several Applications stand under one subject.
    pub(super) fn message(&self, parts: &[Part<'_>], sign_off: Option<&Author>) -> String {
        let own = |part: &Part<'_>| {
            let rendered = self
                .render(part)
                .inspect_err(|error| tracing::warn!("{}: the commit template failed: {error}", part.application));
            rendered.ok().filter(|text| !text.trim().is_empty()).map_or_else(
                || format!("build: update of application {}", plain_name(part.application)),
                |text| text.trim().to_owned(),
            )
        };
        let subject = (parts.len() > 1).then(|| format!("build: automatic update of {} applications", parts.len()));
        let trailer = sign_off.map(|author| format!("Signed-off-by: {} <{}>", author.name, author.email));
        subject.into_iter().chain(parts.iter().map(own)).chain(trailer).collect::<Vec<_>>().join("\n\n") + "\n"
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_template_renders_alike_however_it_was_saved() {
        let text = "{{ .AppName }}:\n{{ range $i, $c := .AppChanges }}{{ if not $i }}{{ $c.NewTag }}{{ index .Labels \"a\" }}{{ end }}{{ end }}\n";
        for saved in [text.to_owned(), format!("\u{feff}{}", text.replace('\n', "\r\n"))] {
            assert_eq!(CommitTemplate::parse(&saved).unwrap().sample().unwrap(), "example-app:\n1.0.1\n");
        }
    }

    #[test]
    fn a_name_adds_no_line_and_no_command() {
        let message = |text: &str, application| {
            CommitTemplate::parse(text).unwrap().message(&[Part { application, changes: Change::samples() }], None)
        };
        let odd = "é\n\nFixes: #1 @all `[skip ci]`";
        assert_eq!(message("{{ .AppName }}", "shop-1.eu"), "shop-1.eu\n");
        assert_eq!(message("{{ .AppName }}", odd), "é__Fixes___1__all___skip_ci__\n");
        assert_eq!(message("{{/**/}}", "a\nb"), "build: update of application a_b\n");
    }

    #[test]
    fn a_template_that_counts_on_the_usual_labels_is_accepted_and_a_bad_one_is_not() {
        let short =
            r#"{{ range .AppChanges }}{{ slice (index .Labels "org.opencontainers.image.revision") 0 7 }} {{ end }}"#;
        assert_eq!(CommitTemplate::parse(short).unwrap().sample().unwrap(), "0123456 0123456 ");
        for text in
            ["{{ .Nope }}", "{{ range .AppChanges }}", "{{ upper .AppName }}", "{{ index .AppChanges 9 }}", "{{ end }}"]
        {
            assert!(CommitTemplate::parse(text).is_err(), "{text}");
        }
    }
}
