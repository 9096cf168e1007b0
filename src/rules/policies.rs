//! The annotations that say which tag is taken, and when.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use jiff::tz::TimeZone;
use quick_cache::sync::Cache;

use super::image_list::Entry;
use super::reader::{LIST, Reader, finding};
use super::{Holds, RuleEntry};
use crate::model::{CredentialSource, Crontab, Pattern};
use crate::select::{Extract, Policy, Strategy};

impl Reader<'_> {
    pub(super) fn policy(&mut self, entry: &Entry) -> Option<Policy> {
        let (strategy, allow) = (self.strategy(entry), self.allow());
        let extract = self.extract(strategy.as_ref(), allow.as_ref());
        let (ignore, platforms, pin) = (self.list("ignore-tags"), self.list("platforms"), self.flag("pin-digest"));
        let min_age = self.one_of("min-age", "a duration with its unit, such as `90m`, `24h` or `7d`", |text| {
            // To the library `M` is a month, and to people as often a minute.
            humantime::parse_duration(text).ok().filter(|_| !text.contains('M'))
        });
        let (min_age, signed) = (min_age.filter(|age| *age > Duration::ZERO), self.get("verify.cosign-key").is_some());
        Some(Policy { strategy: strategy?, allow, extract, ignore, platforms, pin, min_age, signed })
    }

    fn strategy(&mut self, entry: &Entry) -> Option<Strategy> {
        let (key, name) = self.get("update-strategy").unwrap_or((LIST, "semver"));
        let strategy = match (name.to_ascii_lowercase().as_str(), entry.constraint.as_deref()) {
            ("semver", None) => return Some(Strategy::Semver(None)),
            ("semver", Some(range)) => {
                let remedy = "correct it or, to follow one tag, set `update-strategy: digest`";
                return range.parse().map_or_else(
                    |error| self.reject(LIST, error, remedy),
                    |range| Some(Strategy::Semver(Some(range))),
                );
            }
            ("digest", Some(tag)) => return self.parse(LIST, tag).map(Strategy::Digest),
            ("digest", None) => {
                return self.reject(
                    LIST,
                    "the strategy `digest` needs a tag to follow",
                    format!("name one, as in `{}:latest`", entry.name),
                );
            }
            ("newest-build" | "latest", _) => Strategy::NewestBuild,
            ("alphabetical" | "name", _) => Strategy::Alphabetical,
            ("numeric", _) => Strategy::Numeric,
            _ => {
                let remedy = "use `semver`, `newest-build`, `alphabetical`, `numeric` or `digest`";
                return self.reject(key, format!("`{}` is not a strategy", name.escape_debug()), remedy);
            }
        };
        if !name.eq_ignore_ascii_case(&strategy.to_string()) {
            self.warn(key, format!("`{name}` is an old name"), format!("write `{strategy}`"));
        }
        if let Some(constraint) = &entry.constraint {
            let cause = format!("`:{constraint}` after {} has no effect under `{strategy}`", entry.name);
            self.warn(LIST, cause, "remove it, and narrow the tags with `allow-tags`");
        }
        Some(strategy)
    }

    fn allow(&mut self) -> Option<Pattern> {
        let (key, value) = self.get("allow-tags").or_else(|| self.get("tag-match"))?;
        match value.split_once(':') {
            Some((keyword, pattern)) if keyword.eq_ignore_ascii_case("regexp") => self.parse(key, pattern),
            None if value.eq_ignore_ascii_case("any") => None,
            _ => self.reject(
                key,
                format!("`{}` lacks the prefix `regexp:`", value.escape_debug()),
                "use `regexp:<expression>` or `any`",
            ),
        }
    }

    fn extract(&mut self, strategy: Option<&Strategy>, allow: Option<&Pattern>) -> Option<Box<Extract>> {
        let (key, template) = self.get("extract")?;
        if let Some(strategy) = strategy.filter(|strategy| !strategy.goes_by_text()) {
            self.warn(key, format!("it has no effect under the strategy `{strategy}`"), "remove it");
            return None;
        }
        let remedy = "put the part to order by in parentheses in `allow-tags: regexp:…`, and name it as `${1}`";
        let Some(pattern) = allow else { return self.reject(key, "there is no expression to extract from", remedy) };
        Extract::new(pattern, template)
            .map_or_else(|error| self.reject(key, error, remedy), |extract| Some(extract.into()))
    }

    /// The value is not repeated in the message: it could be a private key that was put here by mistake.
    pub(super) fn cosign_key(&mut self) -> Option<Box<CredentialSource>> {
        let (key, value) = self.get("verify.cosign-key")?;
        let source = CredentialSource::parse(value);
        source
            .filter(|source| matches!(source, CredentialSource::Secret(..) | CredentialSource::Env(_)))
            .map(Box::new)
            .or_else(|| {
                self.reject(key, "it names no public key", "use `secret:<namespace>/<name>#<key>` or `env:<VARIABLE>`")
            })
    }

    pub(super) fn holds(&mut self) -> Holds {
        /// A fleet repeats a few windows thousands of times.
        static WINDOWS: LazyLock<Cache<[String; 2], Arc<Crontab>>> = LazyLock::new(|| Cache::new(256));
        let paused = self.flag("paused");
        let zone =
            self.one_of("update-window-timezone", "a name such as `Europe/Berlin`", |name| TimeZone::get(name).ok());
        let Some((key, expression)) = self.get("update-window") else {
            return Holds { paused, window: None };
        };
        let name = [expression.to_owned(), self.text("update-window-timezone").unwrap_or_default()];
        let window =
            WINDOWS.get_or_insert_with(&name, || Crontab::new(expression, zone.unwrap_or(TimeZone::UTC)).map(Arc::new));
        let remedy = "name the minutes in which writes may happen, as in `* 9-16 * * 1-5`";
        Holds { paused, window: window.map_or_else(|why| self.reject(key, why, remedy), Some) }
    }
}

/// A group goes by one order of tags, so its members must agree on it.
pub(super) fn check_groups(images: &mut [RuleEntry]) {
    fn strategy(listed: &RuleEntry) -> Option<(&String, &Strategy)> {
        listed.group.as_ref().zip(listed.rule.as_ref().ok().map(|rule| &rule.policy.strategy))
    }
    let at_odds = |listed: &RuleEntry| {
        let (group, own) = strategy(listed)?;
        let (_, other) =
            images.iter().filter_map(strategy).find(|(name, other)| *name == group && !own.ranks_like(other))?;
        let cause = format!("the group `{}` mixes `{own}` and `{other}`", group.escape_debug());
        Some(finding("group", cause, "give its images one `update-strategy`"))
    };
    let findings: Vec<_> = images.iter().map(at_odds).collect();
    for (listed, finding) in images.iter_mut().zip(findings) {
        if let Some(finding) = finding {
            listed.rule = Err(vec![finding]);
        }
    }
}
