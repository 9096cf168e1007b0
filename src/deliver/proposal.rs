//! A pull request's text. Its last line says which versions it proposes, and the one before which labels have been set.
//! Nothing else is remembered of it.

use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::plain_name::plain_name;
use crate::forge::Text;
use crate::model::{AppId, AppVersions, Change, Digest, Kind, Name, Tag, Version};

const MARK: &str = "<!-- tagwright proposes:";
const LABELS_MARK: &str = "<!-- tagwright labelled:";
const MAX_TITLE: usize = 255;
const MAX_QUOTE: usize = 30_000;

/// It stands before a chart's name in the last line. No image's name starts like this.
const CHART: &str = "chart=";

/// One move, as the last line has it: `name,from,to`.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Proposed {
    pub image: String,
    from: String,
    pub to: String,
}

impl Proposed {
    pub(super) fn of(change: &Change) -> Self {
        let prefix = if change.name.kind() == Kind::Chart { CHART } else { "" };
        Self { image: format!("{prefix}{}", change.name), from: change.from.to_string(), to: change.to.to_string() }
    }

    pub(super) fn change(&self) -> Option<Change> {
        let (name, from, to) = match self.image.strip_prefix(CHART) {
            Some(chart) => {
                let version = |text: &str| Some(Version::new(Tag::of_chart(text)?, None));
                (Name::of_chart(chart)?, version(&self.from)?, version(&self.to)?)
            }
            None => (Name::Image(self.image.parse().ok()?), self.from.parse().ok()?, self.to.parse().ok()?),
        };
        Some(Change::new(None, name, from, to))
    }

    /// A person may have edited the text, and a host may have changed its line ends.
    pub(super) fn all_in(body: &str) -> Vec<Self> {
        let line = body.lines().rev().find_map(|line| line.strip_prefix(MARK)).unwrap_or_default();
        let read = |entry: &str| {
            let [image, from, to] = entry.split(',').collect::<Vec<_>>()[..] else { return None };
            Some(Self { image: image.into(), from: from.into(), to: to.into() })
        };
        line.split_whitespace().filter_map(read).collect()
    }
}

/// The labels that have been set once. `None` if the body does not say, as those of the first release do not.
pub(super) fn labelled(body: &str) -> Option<Vec<String>> {
    let line = body.lines().rev().find_map(|line| line.strip_prefix(LABELS_MARK))?;
    let names = line.split_whitespace().take_while(|word| *word != "-->");
    Some(names.map(|name| percent_decode_str(name).decode_utf8_lossy().into_owned()).collect())
}

fn labels_line(labels: &[String]) -> String {
    let names: String =
        labels.iter().flat_map(|name| utf8_percent_encode(name, NON_ALPHANUMERIC).chain([" "])).collect();
    format!("{LABELS_MARK} {names}-->")
}

/// `body`, with these as the labels that have been set. All other lines stay as they are.
pub(super) fn with_labelled(body: &str, labels: &[String]) -> String {
    let new_line = labels_line(labels);
    let mut text = String::new();
    for line in body.split_inclusive('\n') {
        if line.starts_with(LABELS_MARK) {
            text.extend([&new_line, &line[line.trim_end().len()..]]);
        } else {
            text.push_str(line);
        }
    }
    text
}

/// It proposes nothing any more, so closing it declines nothing.
pub(super) fn withdrawn(body: &str) -> String {
    let kept: Vec<_> = body.lines().filter(|line| !line.starts_with(MARK)).collect();
    format!("Closed, since there is nothing left to update.\n\n{}", kept.join("\n"))
}

/// Names, tags and digests fit grammars that have no markup. Nothing else from a registry gets in unchecked.
fn row(change: &Change) -> String {
    let version = |version: &Version, digest: Option<&Digest>| {
        let tag = version.tag.as_ref().map(|tag| format!("`{tag}`"));
        let digest = version.digest.as_ref().or(digest).map(|digest| format!("`{digest}`"));
        tag.into_iter().chain(digest).collect::<Vec<_>>().join("<br>")
    };
    let details = change.details.as_deref().cloned().unwrap_or_default();
    let is_plain_link = |link: &&String| {
        (link.starts_with("https://") || link.starts_with("http://"))
            && link.len() <= 500
            && link.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._~:/%".contains(&byte))
    };
    let source = details.labels.get("org.opencontainers.image.source").filter(is_plain_link);
    format!(
        "| `{}` | {} | {} | {} |\n",
        change.name,
        version(&change.from, details.old_digest.as_ref()),
        version(&change.to, details.new_digest.as_ref()),
        source.map(|link| format!("<{link}>")).unwrap_or_default()
    )
}

fn chart_row(change: &Change) -> String {
    let AppVersions { from, to } = &change.app_versions;
    let [old, new] = [from, to].map(|text| text.as_ref().map_or_else(|| "none".to_owned(), |text| format!("`{text}`")));
    format!("| `{}` | `{}` | `{}` | {old} to {new} |\n", change.name, change.from, change.to)
}

fn tables(changes: &[Change]) -> String {
    let table = |kind, head: &str, row: fn(&Change) -> String| {
        let rows: String = changes.iter().filter(|change| change.name.kind() == kind).map(row).collect();
        if rows.is_empty() { rows } else { format!("{head}\n|---|---|---|---|\n{rows}\n") }
    };
    table(Kind::Image, "| Image | From | To | Source |", row)
        + &table(Kind::Chart, "| Chart | From | To | appVersion |", chart_row)
}

/// `message` is the commit's. It may hold an image's labels, so it is quoted as code: no link, mention or command acts there.
pub(super) fn text(app: &AppId, message: &str, changes: &[Change], labelled: &[String]) -> Text {
    let (subject, rest) = message.split_once('\n').unwrap_or((message, ""));
    let rest: String = rest.trim().chars().take(MAX_QUOTE).collect();
    let quote: String = rest.split(['\n', '\r']).flat_map(|line| ["    ", line, "\n"]).collect();
    let entry = |Proposed { image, from, to }: Proposed| format!("{image},{from},{to}");
    let entries: Vec<_> = changes.iter().map(Proposed::of).map(entry).collect();
    let app = AppId { namespace: plain_name(&app.namespace).into(), name: plain_name(&app.name).into() };
    let body = format!(
        "Updates the Application `{app}`.\n\n{}If you close this, these versions are not proposed again.\n\n{quote}\n{}\n{MARK} {} -->",
        tables(changes),
        labels_line(labelled),
        entries.join(" ")
    );
    Text { title: subject.chars().filter(|letter| !letter.is_control()).take(MAX_TITLE).collect(), body }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Details;

    #[test]
    fn what_a_registry_says_stays_text() {
        let hostile = format!("https://x.example/](y) @team\r/merge\n{MARK} a,1,2 -->");
        let labels = [("org.opencontainers.image.source".to_owned(), hostile.clone())].into();
        let mut changes = Change::samples();
        changes[1].details = Some(Details { labels, ..Details::default() }.into());
        let app = AppId { namespace: "argocd".into(), name: "shop".into() };
        let body = text(&app, &format!("subject\n\n{hostile}"), &changes, &[]).body;
        let outside_the_quote: String = body.lines().filter(|line| !line.starts_with("    ")).collect();
        assert!(
            ["x.example", "@team", "/merge", "a,1,2"].iter().all(|word| !outside_the_quote.contains(word)),
            "{body}"
        );
        assert!(outside_the_quote.contains("<https://git.example/example>"));
        assert_eq!(Proposed::all_in(&body), changes.iter().map(Proposed::of).collect::<Vec<_>>());
        assert_eq!(Proposed::all_in(&withdrawn(&body)), []);
    }

    #[test]
    fn any_label_is_noted_beside_the_last_line_and_changes_no_other() {
        let (app, changes) = (AppId { namespace: "argocd".into(), name: "shop".into() }, Change::samples());
        let first = text(&app, &format!("subject\n\n{LABELS_MARK} forged -->"), &changes, &[]).body;
        assert_eq!(labelled(&first), Some(Vec::new()));
        let labels = ["needs review", "-->", "ü%41", &format!("\n{MARK} a,1,2 -->")].map(String::from);
        let edited = format!("{}\r\nThanks!", first.replace('\n', "\r\n"));
        let noted = with_labelled(&edited, &labels);
        assert_eq!((labelled(&noted).unwrap(), Proposed::all_in(&noted)), (labels.into(), Proposed::all_in(&first)));
        assert_eq!(with_labelled(&noted, &[]), edited);
        assert_eq!(labelled("<!-- tagwright labelled: a b%20c -->").unwrap(), ["a", "b c"]);
        assert_eq!(labelled("<!-- tagwright proposes: job,1,2 -->"), None);
    }

    /// Closed pull requests keep this line for good, so every release must read it.
    #[test]
    fn the_last_line_is_read_as_it_was_first_written() {
        let read = Proposed::all_in("text\r\n<!-- tagwright proposes: r.example/web,,1.2.0 job,1,2 -->\r\nThanks!");
        let versions: Vec<_> = read.iter().map(|proposed| (&*proposed.image, &*proposed.to)).collect();
        assert_eq!(versions, [("r.example/web", "1.2.0"), ("job", "2")]);
    }
}
