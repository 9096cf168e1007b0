//! The marks with which a version is held or skipped. They are stored in users' files and Applications, so every release
//! must go on reading these forms.

use std::collections::BTreeMap;
use std::fmt;

use jiff::Timestamp;

use super::invalid::Invalid;
use super::version::{Tag, Version};

/// The annotation `skip: ALIAS=VERSION, …`.
pub const SKIP: &str = "skip";
/// The annotation `last-update: TIME, ALIAS=FROM>TO, …`.
pub const LAST_UPDATE: &str = "last-update";

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Directive {
    Hold,
    /// With no versions if they are not understood.
    Skip(Vec<Version>),
}

/// A tag, a chart's version, a digest, or a tag with its digest.
pub fn marked_version(text: &str) -> Option<Version> {
    let of_chart = || Some(Version::new(Tag::of_chart(text)?, None));
    let bare_digest = || Some(Version { tag: None, digest: Some(text.parse().ok()?) });
    text.parse().ok().or_else(of_chart).or_else(bare_digest).filter(|version| !version.is_empty())
}

/// The versions at the start of `text`, and how long their list is.
fn listed_versions(text: &str) -> (Vec<Version>, usize) {
    let (mut versions, mut length, mut rest) = (Vec::new(), 0, text);
    loop {
        rest = rest.trim_start();
        let word = rest.split([' ', '\t', ',', ';', '#']).next().unwrap_or_default();
        let Some(version) = marked_version(word.trim_matches(['"', '\'', '`']).trim_end_matches(['.', ':'])) else {
            break;
        };
        versions.push(version);
        length = text.len() - rest.len() + word.len();
        let Some(next) = text[length..].trim_start().strip_prefix(',') else { break };
        rest = next;
    }
    (versions, length)
}

impl Directive {
    /// Those in a comment, each with its words as they are spelt there.
    pub fn all_in(comment: &str) -> Vec<(Self, &str)> {
        let lower = comment.to_ascii_lowercase();
        let read = |(start, name): (usize, &str)| {
            let words = lower[start + name.len()..].trim_start().strip_prefix(':')?.trim_start();
            let after = ["hold", "skip"].iter().find_map(|word| words.strip_prefix(word))?;
            let end = comment.len() - after.len();
            if after.starts_with(char::is_alphanumeric) {
                return None;
            }
            if words.starts_with("hold") {
                return Some((Self::Hold, &comment[start..end]));
            }
            let (versions, length) = listed_versions(&comment[end..]);
            Some((Self::Skip(versions), &comment[start..end + length]))
        };
        lower.match_indices("tagwright").filter_map(read).collect()
    }
}

impl fmt::Display for Directive {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Hold => f.write_str("tagwright: hold"),
            Self::Skip(versions) => {
                write!(f, "tagwright: skip {}", versions.iter().map(ToString::to_string).collect::<Vec<_>>().join(", "))
            }
        }
    }
}

fn items(text: &str) -> impl Iterator<Item = &str> {
    text.split([',', '\n']).map(str::trim).filter(|item| !item.is_empty())
}

/// The value of the annotation `skip`: each alias or name with a version.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct SkipList(pub Vec<(String, Version)>);

impl std::str::FromStr for SkipList {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let read = |item: &str| {
            let pair = item
                .split_once('=')
                .and_then(|(label, version)| Some((label.trim().to_owned(), marked_version(version.trim())?)));
            pair.ok_or_else(|| Invalid::new(item, "is not `ALIAS=VERSION`"))
        };
        items(text).map(read).collect::<Result<_, _>>().map(Self)
    }
}

impl fmt::Display for SkipList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(|(label, version)| format!("{label}={version}")).collect::<Vec<_>>().join(", "))
    }
}

/// The value of the annotation `last-update`: when a patch was made, and what it changed.
#[derive(Debug, PartialEq, Eq)]
pub struct LastUpdate {
    pub at: Timestamp,
    pub changes: BTreeMap<String, [Version; 2]>,
}

impl LastUpdate {
    pub fn parse(text: &str) -> Option<Self> {
        let mut items = items(text);
        let at = items.next()?.parse().ok()?;
        let read = |item: &str| {
            let (label, versions) = item.split_once('=')?;
            let (from, to) = versions.split_once('>')?;
            Some((label.to_owned(), [marked_version(from)?, marked_version(to)?]))
        };
        Some(Self { at, changes: items.filter_map(read).collect() })
    }
}

impl fmt::Display for LastUpdate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.0}", self.at)?;
        self.changes.iter().try_for_each(|(label, [from, to])| write!(f, ", {label}={from}>{to}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn versions(texts: &[&str]) -> Vec<Version> {
        texts.iter().map(|text| marked_version(text).unwrap()).collect()
    }

    /// These texts are in users' repositories and clusters. They must never be changed.
    #[test]
    fn the_first_form_of_each_mark_is_read_and_written() {
        let pinned = format!("main@sha256:{}", "a".repeat(64));
        let words = format!("tagwright: skip 1.2.0, v2.0.0+build.1, {pinned}");
        let skip = Directive::Skip(versions(&["1.2.0", "v2.0.0+build.1", &pinned]));
        assert_eq!(skip.to_string(), words);
        assert_eq!(
            Directive::all_in(&format!("# why # {words} # tagwright: hold")),
            [(skip, &*words), (Directive::Hold, "tagwright: hold")]
        );
        let list = format!("web=1.2.0, reg.example:5000/job={pinned}");
        let read: SkipList = list.parse().unwrap();
        assert_eq!((read.0[1].0.as_str(), read.to_string()), ("reg.example:5000/job", list));
        let last = "2026-01-02T03:04:05Z, job=1.0>1.1, web=1.0.0>1.2.0";
        let read = LastUpdate::parse(last).unwrap();
        assert_eq!((read.changes["web"].to_vec(), read.to_string()), (versions(&["1.0.0", "1.2.0"]), last.to_owned()));
    }

    #[test]
    fn people_may_spell_a_comment_loosely() {
        let cases: [(&str, &[&str]); 5] = [
            ("#Tagwright :  SKIP 1.2.0-RC1 ,1.3.0 since it leaks", &["1.2.0-RC1", "1.3.0"]),
            ("# é tagwright: skip \"1.2.0\"; ask first", &["1.2.0"]),
            ("# tagwright: skip 1.2.0.", &["1.2.0"]),
            ("# tagwright: skip", &[]),
            ("# tagwright: skip >=1.2", &[]),
        ];
        for (comment, wanted) in cases {
            assert_eq!(Directive::all_in(comment).remove(0).0, Directive::Skip(versions(wanted)), "{comment}");
        }
        assert_eq!(Directive::all_in("# tagwright: skipped 1.2.0; tagwright holds"), []);
    }
}
