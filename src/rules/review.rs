//! Changes that are proposed on a branch of their own, and that branch's name.

use std::sync::Arc;

use gtmpl_ng::Value;

use crate::model::{AppId, Change, Code, Digest, ForgeKind, GoTemplate, Problem, fields};

const MAX_NAME_BYTES: usize = 255;

#[derive(Debug, Clone)]
pub enum Review {
    SideBranch(Arc<GoTemplate>),
    PullRequest { forge: ForgeKind, labels: Vec<String> },
}

/// As `git check-ref-format --branch`.
fn is_branch_name(name: &str) -> bool {
    let is_part = |part: &str| !part.is_empty() && !part.starts_with('.') && part.strip_suffix(".lock").is_none();
    let is_odd = name.contains(|letter: char| letter.is_control() || " ~^:?*[\\".contains(letter))
        || name.contains("..")
        || name.contains("@{")
        || name.starts_with('-')
        || name.ends_with('.')
        || matches!(name, "@" | "HEAD");
    name.split('/').all(is_part) && !is_odd
}

fn hash(text: &str) -> String {
    Digest::of(text.as_bytes()).hex().to_owned()
}

/// The same for every change of one Application to one base.
fn target_key(app: &AppId, base: &str) -> String {
    format!("{:.8}", hash(&format!("{app}|{base}")))
}

/// The name that `template` gives, or why it gives none.
fn side_branch_name(template: &GoTemplate, app: &AppId, base: &str, changes: &[Change]) -> Result<String, String> {
    let image = |change: &Change| {
        fields([
            ("Name", change.name.path().into()),
            ("Alias", change.alias.as_deref().unwrap_or_default().into()),
            ("OldTag", change.from.brief().into()),
            ("NewTag", change.to.brief().into()),
        ])
    };
    let line = |change: &Change| format!("{}-{}-{},", change.name.path(), change.from.brief(), change.to.brief());
    let rendered = template.render(fields([
        ("Images", Value::Array(changes.iter().map(image).collect())),
        ("SHA256", hash(&changes.iter().map(line).collect::<String>()).into()),
        ("AppName", (&*app.name).into()),
        ("AppNamespace", (&*app.namespace).into()),
        ("TargetKey", target_key(app, base).into()),
    ]));
    let mut name = rendered.map_err(|error| format!("its template fails: {error}"))?;
    name.truncate(name.floor_char_boundary(MAX_NAME_BYTES));
    if is_branch_name(&name) { Ok(name) } else { Err(format!("git refuses the branch name `{}`", name.escape_debug())) }
}

impl Review {
    pub(super) const TEMPLATE_REMEDY: &str = "correct what follows the colon";

    /// Refuses a template that gives no branch name whatever the changes are.
    pub(super) fn side_branch(template: Arc<GoTemplate>) -> Result<Self, String> {
        // With as many images as any template counts on, only what is wrong for all changes shows.
        let app = AppId { namespace: "a".into(), name: "a".into() };
        let changes: Vec<_> = Change::samples().into_iter().take(1).cycle().take(4).collect();
        side_branch_name(&template, &app, "", &changes)?;
        Ok(Self::SideBranch(template))
    }

    /// The branch that takes these changes to `base`. A pull request's depends on no version, so that it is updated in place.
    pub fn head(&self, app: &AppId, base: &str, changes: &[Change]) -> Result<String, Problem> {
        match self {
            Self::SideBranch(template) => side_branch_name(template, app, base, changes).map_err(|why| {
                Code::InvalidAnnotation.problem(format!("annotation `git-branch`: {why}"), Self::TEMPLATE_REMEDY)
            }),
            Self::PullRequest { .. } => {
                let plain = |text: &str| text.replace(|letter: char| !letter.is_ascii_alphanumeric(), "-");
                Ok(format!("tagwright/{}-{:.100}-{}", plain(&app.namespace), plain(&app.name), target_key(app, base)))
            }
        }
    }
}

#[cfg(test)]
#[test]
fn a_side_branch_is_named_as_the_incumbent_names_it() {
    let change = Change {
        name: crate::model::Name::Image("reg.example/acme/web".parse().unwrap()),
        ..Change::samples().remove(0)
    };
    let app = AppId { namespace: "argocd".into(), name: "shop".into() };
    let name = |text: &str| {
        Review::SideBranch(GoTemplate::parse(text).unwrap().into())
            .head(&app, "main", std::slice::from_ref(&change))
            .ok()
    };
    assert_eq!(name("u{{range .Images}}-{{.Name}}-{{.OldTag}}-{{.NewTag}}{{end}}").unwrap(), "u-acme/web-1.0.0-1.0.1");
    assert_eq!(name("{{.SHA256}}"), Some(hash("acme/web-1.0.0-1.0.1,")));
    assert_eq!(name(&"é".repeat(200)).unwrap().len(), 254);
    for bad in ["a b", "a..b", "a/", "/a", "a.lock", "-a", "a/.b", "a:b", "a@{1", "HEAD", "{{.Nope}}", "{{/**/}}"] {
        assert_eq!(name(bad), None, "{bad}");
    }
}
