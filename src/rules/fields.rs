//! The settings for one image as a user gave them, each with where it came from.
//!
//! Text is left only where every source gives text. All of it is borrowed, and none outlasts the making of the rule.

use std::fmt::Display;
use std::str::FromStr;

use super::finding::{Findings, ValueOrigin};
use crate::model::{CredentialSource, ForgeKind};
use crate::select::expression_in;

#[derive(Debug, Clone, Copy)]
pub(super) struct Field<'a, T> {
    pub value: T,
    pub origin: ValueOrigin<'a>,
}

/// Trimmed, and not empty.
pub(super) type Text<'a> = Field<'a, &'a str>;
/// Items that are trimmed, and not empty. There is at least one.
pub(super) type List<'a> = Field<'a, Vec<&'a str>>;
/// A value, or the cause for which there is none. That is an error only if no other value replaces this one.
pub(super) type Typed<'a, T> = Field<'a, Result<T, String>>;

/// `None` stands for a setting that is absent or empty.
#[derive(Debug, Default)]
pub(super) struct RuleFields<'a> {
    pub update_strategy: Option<Text<'a>>,
    pub update_level: Option<Text<'a>>,
    pub allow_tags: Option<Text<'a>>,
    /// The old name of `allow_tags`, which beats it.
    pub tag_match: Option<Text<'a>>,
    pub extract: Option<Text<'a>>,
    pub ignore_tags: Option<List<'a>>,
    pub platforms: Option<List<'a>>,
    pub pin_digest: Option<Typed<'a, bool>>,
    pub min_age: Option<Text<'a>>,
    pub cosign_key: Option<Typed<'a, CredentialSource>>,
    pub group: Option<Text<'a>>,
    pub promote_from: Option<List<'a>>,
    pub soak: Option<Text<'a>>,
    pub rollback_after: Option<Text<'a>>,
    pub rollback_window: Option<Text<'a>>,
    pub rollback_on: Option<List<'a>>,
    pub skip: Option<Text<'a>>,
    pub last_update: Option<Text<'a>>,

    pub paused: Option<Typed<'a, bool>>,
    pub update_window: Option<Text<'a>>,
    pub update_window_timezone: Option<Text<'a>>,

    pub force_update: Option<Typed<'a, bool>>,
    pub pull_secret: Option<Text<'a>>,
    pub source: Option<Text<'a>>,
    pub helm: KeyFields<'a>,
    pub plugin: KeyFields<'a>,
    pub kustomize_name: Option<Text<'a>>,
    pub chart_version: Option<Text<'a>>,

    pub write_back_method: Option<Text<'a>>,
    pub write_back_target: Option<Text<'a>>,
    pub git_repository: Option<Text<'a>>,
    pub git_branch: Option<Text<'a>>,
    pub pull_request: Option<Typed<'a, ForgeKind>>,
    pub pull_request_labels: Option<List<'a>>,
    pub pull_request_automerge: Option<Text<'a>>,
}

#[derive(Debug, Default)]
pub(super) struct KeyFields<'a> {
    pub name: Option<Text<'a>>,
    pub tag: Option<Text<'a>>,
    pub spec: Option<Text<'a>>,
}

/// The cause for text that has none of the forms that it may have.
pub(super) fn not_understood(text: &str) -> String {
    format!("`{}` is not understood", text.escape_debug())
}

/// The cause for a cosign key that is none. It leaves out the value, which could be a private key.
pub(super) const NO_PUBLIC_KEY: &str = "it names no public key";

impl<'a> Text<'a> {
    pub(super) fn text(value: &'a str, origin: ValueOrigin<'a>) -> Option<Self> {
        let value = value.trim();
        (!value.is_empty()).then_some(Self { value, origin })
    }

    pub(super) fn parse<T: FromStr<Err: Display>>(self, findings: &mut Findings) -> Option<T> {
        findings.accept(self.origin, self.value.parse(), "correct it")
    }

    /// For text that must have one of a few `forms`.
    pub(super) fn one_of<T>(
        self,
        forms: &str,
        parse: impl FnOnce(&str) -> Option<T>,
        findings: &mut Findings,
    ) -> Option<T> {
        let parsed = parse(self.value);
        if parsed.is_none() {
            findings.reject(self.origin, not_understood(self.value), format!("use {forms}"));
        }
        parsed
    }
}

impl<'a> List<'a> {
    pub(super) fn list(items: impl Iterator<Item = &'a str>, origin: ValueOrigin<'a>) -> Option<Self> {
        let value: Vec<_> = items.map(str::trim).filter(|item| !item.is_empty()).collect();
        (!value.is_empty()).then_some(Self { value, origin })
    }

    /// For annotations and flags, where commas and line ends separate the items.
    pub(super) fn separated(texts: impl IntoIterator<Item = &'a str>, origin: ValueOrigin<'a>) -> Option<Self> {
        Self::list(texts.into_iter().flat_map(|text| text.split([',', '\n'])), origin)
    }

    /// As [`Self::separated`], but a comma within the braces or brackets of a `regexp:` item is part of that item.
    pub(super) fn filters(texts: impl IntoIterator<Item = &'a str>, origin: ValueOrigin<'a>) -> Option<Self> {
        let mut items = Vec::new();
        for mut line in texts.into_iter().flat_map(str::lines) {
            while !line.is_empty() {
                let (item, rest) = line.split_at(first_filter_length(line));
                items.push(item);
                line = rest.strip_prefix(',').unwrap_or(rest);
            }
        }
        Self::list(items.into_iter(), origin)
    }

    pub(super) fn parse_each<T: FromStr<Err: Display>>(&self, findings: &mut Findings) -> Vec<T> {
        self.value.iter().filter_map(|&value| Field { value, origin: self.origin }.parse(findings)).collect()
    }
}

/// No tag holds a comma, so an expression has a use for one only in a count, as in `{1,3}`, or in a class.
fn first_filter_length(line: &str) -> usize {
    let before_comma = line.split(',').next().unwrap_or(line);
    if expression_in(before_comma.trim_start()).is_none() {
        return before_comma.len();
    }
    let (mut open_brackets, mut in_count, mut is_escaped) = (0_usize, false, false);
    for (position, character) in line.char_indices() {
        match character {
            _ if is_escaped => {}
            ',' if open_brackets == 0 && !in_count => return position,
            '[' => open_brackets += 1,
            ']' => open_brackets = open_brackets.saturating_sub(1),
            _ => {}
        }
        in_count = !is_escaped && (character == '{' || in_count && character.is_ascii_digit());
        is_escaped = !is_escaped && character == '\\';
    }
    line.len()
}

impl<T: Clone> Typed<'_, T> {
    pub(super) fn accept(&self, remedy: &str, findings: &mut Findings) -> Option<T> {
        findings.accept(self.origin, self.value.as_ref(), remedy).cloned()
    }
}

/// False if it is absent or unusable.
pub(super) fn is_true(field: Option<&Typed<bool>>, findings: &mut Findings) -> bool {
    field.and_then(|field| field.accept("use `true` or `false`", findings)).unwrap_or(false)
}
