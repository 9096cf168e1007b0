//! The fields that say which tag is taken, and when.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use jiff::tz::TimeZone;
use quick_cache::sync::Cache;

use super::fields::{Field, List, RuleFields, Text, Typed, is_true};
use super::finding::Findings;
use super::holds::Holds;
use super::image_list::ListedImage;
use super::wildcard::Wildcard;
use crate::model::{CredentialSource, Crontab, Invalid, Kind, Pattern, PatternBudget};
use crate::select::{Extract, Ignore, Level, Policy, Range, Strategy, expression_in};

/// Each is tried on each tag.
const MAX_IGNORED: usize = 1000;

pub(super) fn policy(
    kind: Kind,
    image: &Field<ListedImage>,
    fields: &RuleFields,
    budget: &mut PatternBudget,
    findings: &mut Findings,
) -> Option<Policy> {
    let strategy = match fields.update_strategy {
        Some(name) => strategy(name, image, findings),
        None if kind == Kind::Chart => findings.accept(image.origin, range(image), "correct it").map(Strategy::Chart),
        None if Wildcard::is_in(&image.value.name) => compatible(image, findings),
        None => semver(image, findings),
    };
    let level = fields.update_level.and_then(|text| level(text, strategy.as_ref(), findings));
    let allow = fields.allow_tags.or(fields.tag_match).and_then(|text| allow(text, budget, findings));
    let extract = fields.extract.and_then(|text| extract(text, strategy.as_ref(), allow.as_ref(), findings));
    let ignore = fields.ignore_tags.as_ref().map(|list| ignore(list, budget, findings)).unwrap_or_default();
    let platforms = fields.platforms.as_ref().map(|list| list.parse_each(findings)).unwrap_or_default();
    let pin = is_true(fields.pin_digest.as_ref(), findings);
    let min_age = fields.min_age.and_then(|text| duration(text, findings));
    let signed = fields.cosign_key.is_some();
    Some(Policy {
        strategy: strategy?,
        level,
        allow,
        extract: extract.map(Box::new),
        ignore,
        platforms,
        pin,
        min_age,
        signed,
    })
}

fn strategy(name: Text, image: &Field<ListedImage>, findings: &mut Findings) -> Option<Strategy> {
    let strategy = match name.value.to_ascii_lowercase().as_str() {
        "semver" => return semver(image, findings),
        "digest" => return digest(image, findings),
        "compatible" => return compatible(image, findings),
        "newest-build" | "latest" => Strategy::NewestBuild,
        "alphabetical" | "name" => Strategy::Alphabetical,
        "numeric" => Strategy::Numeric,
        _ => {
            let remedy = "use `semver`, `compatible`, `newest-build`, `alphabetical`, `numeric` or `digest`";
            findings.reject(name.origin, format!("`{}` is not a strategy", name.value.escape_debug()), remedy);
            return None;
        }
    };
    if !name.value.eq_ignore_ascii_case(&strategy.to_string()) {
        findings.warn(name.origin, format!("`{}` is an old name", name.value), format!("write `{strategy}`"));
    }
    if let Some(constraint) = &image.value.constraint {
        let cause = format!("`:{constraint}` after {} has no effect under `{strategy}`", image.value.name);
        findings.warn(image.origin, cause, "remove it, and narrow the tags with `allow-tags`");
    }
    Some(strategy)
}

fn range(image: &Field<ListedImage>) -> Result<Option<Range>, Invalid> {
    image.value.constraint.as_deref().map(str::parse).transpose()
}

fn compatible(image: &Field<ListedImage>, findings: &mut Findings) -> Option<Strategy> {
    findings.accept(image.origin, range(image), "correct it").map(Strategy::Compatible)
}

fn level(text: Text, strategy: Option<&Strategy>, findings: &mut Findings) -> Option<Level> {
    let level = text.one_of("`patch`, `minor` or `major`", Level::parse, findings)?;
    let strategy = strategy?;
    if strategy.has_versions() && strategy.range().is_none() {
        return Some(level);
    }
    if !text.origin.is_application_wide() {
        findings.warn(text.origin, format!("it has no effect under `{strategy}`"), "remove it");
    }
    None
}

fn semver(image: &Field<ListedImage>, findings: &mut Findings) -> Option<Strategy> {
    let remedy = "correct it or, to follow one tag, set `update-strategy: digest`";
    findings.accept(image.origin, range(image), remedy).map(Strategy::Semver)
}

fn digest(image: &Field<ListedImage>, findings: &mut Findings) -> Option<Strategy> {
    let Some(tag) = &image.value.constraint else {
        let remedy = format!("name one, as in `{}:latest`", image.value.name);
        findings.reject(image.origin, "the strategy `digest` needs a tag to follow", remedy);
        return None;
    };
    findings.accept(image.origin, tag.parse(), "correct it").map(Strategy::Digest)
}

fn allow(text: Text, budget: &mut PatternBudget, findings: &mut Findings) -> Option<Pattern> {
    if let Some(expression) = expression_in(text.value) {
        return findings.accept(text.origin, budget.expression_for_tags(expression), "correct it");
    }
    if !text.value.eq_ignore_ascii_case("any") {
        let cause = format!("`{}` lacks the prefix `regexp:`", text.value.escape_debug());
        findings.reject(text.origin, cause, "use `regexp:<expression>` or `any`");
    }
    None
}

fn ignore(list: &List, budget: &mut PatternBudget, findings: &mut Findings) -> Vec<Ignore> {
    if list.value.len() > MAX_IGNORED {
        findings.reject(list.origin, format!("it has more than {MAX_IGNORED} items"), "join them with `regexp:a|b`");
        return Vec::new();
    }
    let parse = |text: &&str| findings.accept(list.origin, Ignore::new(text, budget), "correct it");
    let items: Vec<Ignore> = list.value.iter().filter_map(parse).collect();
    for item in &items {
        if let Some(character) = item.impossible_character() {
            let cause = format!("`{item}` ignores nothing: it is a glob, and no tag holds {character:?}");
            findings.warn(list.origin, cause, "correct it or, for an expression, put `regexp:` before it");
        }
    }
    items
}

fn extract(
    template: Text,
    strategy: Option<&Strategy>,
    allow: Option<&Pattern>,
    findings: &mut Findings,
) -> Option<Extract> {
    if let Some(strategy) = strategy
        && !strategy.goes_by_text()
    {
        findings.warn(template.origin, format!("it has no effect under the strategy `{strategy}`"), "remove it");
        return None;
    }
    let remedy = "put the part to order by in parentheses in `allow-tags: regexp:…`, and name it as `${1}`";
    let pattern = findings.accept(template.origin, allow.ok_or("there is no expression to extract from"), remedy)?;
    findings.accept(template.origin, Extract::new(pattern, template.value), remedy)
}

/// `None` also for no time at all.
pub(super) fn duration(text: Text, findings: &mut Findings) -> Option<Duration> {
    // To the library `M` is a month, and to people as often a minute.
    let parse = |text: &str| if text.contains('M') { None } else { humantime::parse_duration(text).ok() };
    let age = text.one_of("a duration with its unit, such as `90m`, `24h` or `7d`", parse, findings)?;
    (age > Duration::ZERO).then_some(age)
}

pub(super) fn cosign_key(key: &Typed<CredentialSource>, findings: &mut Findings) -> Option<CredentialSource> {
    key.accept("use `secret:<namespace>/<name>#<key>` or `env:<VARIABLE>`", findings)
}

pub(super) fn holds(fields: &RuleFields, findings: &mut Findings) -> Holds {
    /// A fleet repeats a few windows thousands of times.
    static WINDOWS: LazyLock<Cache<[String; 2], Arc<Crontab>>> = LazyLock::new(|| Cache::new(256));
    let paused = is_true(fields.paused.as_ref(), findings);
    let zone_name = fields.update_window_timezone;
    let zone = zone_name
        .and_then(|name| name.one_of("a name such as `Europe/Berlin`", |name| TimeZone::get(name).ok(), findings));
    let Some(expression) = fields.update_window else { return Holds { paused, ..Holds::default() } };
    let key = [expression.value, zone_name.map_or("", |name| name.value)].map(str::to_owned);
    let window = WINDOWS
        .get_or_insert_with(&key, || Crontab::new(expression.value, zone.unwrap_or(TimeZone::UTC)).map(Arc::new));
    let remedy = "name the minutes in which writes may happen, as in `* 9-16 * * 1-5`";
    Holds { paused, window: findings.accept(expression.origin, window, remedy), freeze: None }
}
