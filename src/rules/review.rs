//! Changes that are proposed on a branch of their own, and that branch's name.

use std::sync::{Arc, LazyLock};

use gtmpl_ng::Value;
use quick_cache::sync::Cache;

use super::reader::Reader;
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

impl Review {
    /// The branch that takes these changes to `base`. A pull request's depends on no version, so that it is updated in place.
    pub fn head(&self, app: &AppId, base: &str, changes: &[Change]) -> Result<String, Problem> {
        let key = format!("{:.8}", hash(&format!("{app}|{base}")));
        let Self::SideBranch(template) = self else {
            let plain = |text: &str| text.replace(|letter: char| !letter.is_ascii_alphanumeric(), "-");
            return Ok(format!("tagwright/{}-{:.100}-{key}", plain(&app.namespace), plain(&app.name)));
        };
        let image = |change: &Change| {
            fields([
                ("Name", change.image.path().into()),
                ("Alias", change.alias.as_deref().unwrap_or_default().into()),
                ("OldTag", change.from.brief().into()),
                ("NewTag", change.to.brief().into()),
            ])
        };
        let line = |change: &Change| format!("{}-{}-{},", change.image.path(), change.from.brief(), change.to.brief());
        let rendered = template.render(fields([
            ("Images", Value::Array(changes.iter().map(image).collect())),
            ("SHA256", hash(&changes.iter().map(line).collect::<String>()).into()),
            ("AppName", (&*app.name).into()),
            ("AppNamespace", (&*app.namespace).into()),
            ("TargetKey", key.into()),
        ]));
        let unusable = |why: String| {
            Code::InvalidAnnotation.problem(format!("annotation `git-branch`: {why}"), "correct what follows the colon")
        };
        let mut name = rendered.map_err(|error| unusable(format!("its template fails: {error}")))?;
        name.truncate(name.floor_char_boundary(MAX_NAME_BYTES));
        if is_branch_name(&name) {
            Ok(name)
        } else {
            Err(unusable(format!("git refuses the branch name `{}`", name.escape_debug())))
        }
    }
}

impl Reader<'_> {
    /// The base branch, if one is named, and the review that changes to it are to get.
    pub(super) fn branches(&mut self) -> (Option<String>, Option<Box<Review>>) {
        let (key, value) = self.get("git-branch").unwrap_or_default();
        let (base, side) = value.split_once(':').map_or((value, None), |(base, side)| (base.trim(), Some(side.trim())));
        let base = Some(base.strip_prefix("refs/heads/").unwrap_or(base)).filter(|base| !base.is_empty());
        let review = match (self.pull_request(), side.filter(|side| !side.is_empty() && Some(*side) != base)) {
            (Some(_), Some(_)) => self.reject(key, "a pull request has a branch of its own", "name only the base"),
            (None, Some(side)) => self.side_branch(key, side),
            (request, None) => request,
        };
        (base.map(str::to_owned), review.map(Box::new))
    }

    fn side_branch(&mut self, key: &str, text: &str) -> Option<Review> {
        /// A fleet repeats a few templates thousands of times.
        static PARSED: LazyLock<Cache<String, Arc<GoTemplate>>> = LazyLock::new(|| Cache::new(256));
        let review = match PARSED.get_or_insert_with(text, || GoTemplate::parse(text).map(Arc::new)) {
            Ok(template) => Review::SideBranch(template),
            Err(why) => return self.reject(key, format!("its template is malformed: {why}"), "correct it"),
        };
        // With as many images as any template counts on, only what is wrong for all changes shows.
        let sample = AppId { namespace: "a".into(), name: "a".into() };
        let changes = Change::samples().into_iter().take(1).cycle().take(4);
        match review.head(&sample, "", &changes.collect::<Vec<_>>()) {
            Ok(_) => Some(review),
            Err(problem) => {
                self.errors.push(super::Finding { key: key.to_owned(), problem });
                None
            }
        }
    }

    fn pull_request(&mut self) -> Option<Review> {
        let forge =
            self.one_of("pull-request", "`github`, `gitlab` or `gitea`", |name| match &*name.to_ascii_lowercase() {
                "github" => Some(ForgeKind::GitHub),
                "gitlab" => Some(ForgeKind::GitLab),
                "gitea" | "forgejo" => Some(ForgeKind::Gitea),
                _ => None,
            });
        let mut labels: Vec<String> = self.list("pull-request-labels");
        labels.sort();
        labels.dedup();
        if let Some((key, _)) = self.get("pull-request-labels").filter(|_| self.get("pull-request").is_none()) {
            self.warn(key, "it has no effect without `pull-request`", "add that, or remove it");
        }
        Some(Review::PullRequest { forge: forge?, labels })
    }
}

#[cfg(test)]
#[test]
fn a_side_branch_is_named_as_the_incumbent_names_it() {
    let change = Change { image: "reg.example/acme/web".parse().unwrap(), ..Change::samples().remove(0) };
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
