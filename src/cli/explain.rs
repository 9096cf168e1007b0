//! `explain`: a dry run for one Application, told step by step.

use std::fmt::{self, Write};
use std::process::ExitCode;
use std::sync::Arc;

use anstyle::{AnsiColor, Style};
use tracing::Instrument;

use super::Stop;
use super::flags::ending;
use super::run::{self, Output};
use super::terminal::{self, printable};
use crate::cycle::{CycleSettings, Engine, Progress, cycle_span};
use crate::decide::{Explanation, Finished};
use crate::model::{ANNOTATION_PREFIX, AppId, Application, Code, Kind, Outcome, Proof, Tag, hide_logins, near_miss};
use crate::observe::Report;
use crate::rules::{Review, Rule, TrackedApp, WriteBackTarget};
use crate::select::{Range, Rejection, Strategy};

/// Tags that are spelt out for one reason.
const TAGS_PER_REASON: usize = 8;
const MAX_COLUMN: usize = 80;
const REASONS: usize = 12;
const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Args {
    /// The Application, as NAME or NAMESPACE/NAME
    #[arg(value_name = "APP")]
    application: String,
    #[command(flatten)]
    pub run: run::Args,
}

pub(super) async fn run(Args { application, run: args }: Args) -> Result<ExitCode, Stop> {
    let output = args.output()?;
    let setup = args.set_up(false).await?;
    let (engine, progress) = (Engine::new(setup.backend.clone()).map_err(Stop::Usage)?, Arc::new(Progress::default()));
    let settings = CycleSettings { dry_run: true, explain: true, ..args.settings(&setup).map_err(Stop::Usage)? };
    let everyone = setup.list().await?.everyone;
    let tracked = pick(&everyone, &application)?;
    let key = tracked.key();
    let cycle = engine.cycle(settings, everyone, Arc::new(move |other, _| other.key() == key), progress.clone());
    let report = terminal::with_progress(progress, async { Ok(cycle.instrument(cycle_span()).await) }).await?;
    match output {
        Output::Json => terminal::print_json(&report)?,
        Output::Text => terminal::print(&render(&tracked, &report).map_err(std::io::Error::other)?)?,
    }
    ending(&report)
}

pub(super) fn pick(everyone: &[Arc<TrackedApp>], wanted: &str) -> Result<Arc<TrackedApp>, Stop> {
    let matching: Vec<_> =
        everyone.iter().filter(|tracked| *tracked.id.name == *wanted || tracked.id.to_string() == wanted).collect();
    match matching[..] {
        [tracked] => Ok(tracked.clone()),
        [] => {
            let name = wanted.rsplit('/').next().unwrap_or(wanted);
            let near = everyone.iter().filter_map(|tracked| Some((near_miss(name, &tracked.id.name)?, &tracked.id)));
            let hint = match (near.min(), everyone.first()) {
                (Some((_, id)), _) => format!("did you mean {id}?"),
                (None, Some(first)) => {
                    format!("name one of those that were found ({} in all, such as {})", everyone.len(), first.id)
                }
                (None, None) => "none was found at all".to_owned(),
            };
            Err(Stop::Usage(format!("there is no Application `{wanted}`; {hint}")))
        }
        _ => {
            let name = |tracked: &&Arc<TrackedApp>| {
                tracked.origin.as_ref().map_or_else(
                    || tracked.id.to_string(),
                    |origin| format!("{} in {}", tracked.id, origin.file.display()),
                )
            };
            Err(Stop::Usage(format!(
                "`{wanted}` could be {}; name just one",
                matching.iter().map(name).collect::<Vec<_>>().join(" or ")
            )))
        }
    }
}

/// Labelled paragraphs, with the labels in one column.
#[derive(Default)]
struct Page(String);

impl Page {
    const INDENT: &str = "             ";

    fn section(&mut self, label: &str, text: impl fmt::Display) -> fmt::Result {
        writeln!(self.0, "  {BOLD}{label:<10}{BOLD:#} {}", printable(&hide_logins(&text.to_string())))
    }

    fn line(&mut self, text: impl fmt::Display) -> fmt::Result {
        self.section("", text)
    }

    /// Two columns below a section; the row that wins stands out.
    fn rows(&mut self, rows: &[(String, String, bool)]) -> fmt::Result {
        let width =
            rows.iter().map(|(left, ..)| left.chars().count()).filter(|&width| width <= MAX_COLUMN).max().unwrap_or(0);
        rows.iter().try_for_each(|(left, right, wins)| {
            let (style, mark) = if *wins { (BOLD, "  ◀ wins") } else { (Style::new(), "") };
            writeln!(
                self.0,
                "{}  {style}{:<width$}  {}{mark}{style:#}",
                Self::INDENT,
                printable(left),
                printable(right)
            )
        })
    }
}

pub(super) fn render(tracked: &TrackedApp, report: &Report) -> Result<String, fmt::Error> {
    let mut page = Page::default();
    writeln!(page.0, "{BOLD}Application {}{BOLD:#}", printable(&tracked.id.to_string()))?;
    if let Ok(app) = &tracked.app {
        sources(&mut page, app)?;
    }
    if tracked.rules.is_none() {
        writeln!(
            page.0,
            "\nIt has no rules, so nothing is updated. They come from the annotation {ANNOTATION_PREFIX}image-list or chart-list or, with `--rules-from resources`, from an ImageUpdater."
        )?;
        tracked.warnings.iter().try_for_each(|warning| page.section("Warning", &warning.problem))?;
    }
    report.finished.iter().try_for_each(|finished| image(&mut page, finished, report.dry_run))?;
    Ok(page.0)
}

fn sources(page: &mut Page, app: &Application) -> fmt::Result {
    for (index, source) in app.sources.iter().enumerate() {
        let revision = if source.revision.is_empty() { "HEAD" } else { &source.revision };
        let serves = source.ref_name.as_ref().map(|name| format!(", serving files as ${name}")).unwrap_or_default();
        page.section(&format!("Source {index}"), format!("{source} at {revision}{serves}"))?;
    }
    Ok(())
}

fn image(page: &mut Page, finished: &Finished, dry_run: bool) -> fmt::Result {
    let result = &finished.result;
    let title = [result.alias.as_deref(), result.name()].into_iter().flatten().collect::<Vec<_>>().join(" = ");
    writeln!(
        page.0,
        "\n{BOLD}{}{BOLD:#}",
        if title.is_empty() {
            "All images".to_owned()
        } else {
            format!("{} {}", if result.is_chart() { "Chart" } else { "Image" }, printable(&title))
        }
    )?;
    if let Some(wildcard) = finished.subject.listed().filter(|_| finished.subject.matched.is_some()) {
        page.section("Matched by", &wildcard.spelled)?;
    }
    result.resource.iter().try_for_each(|id| page.section("From", format!("the ImageUpdater {id}")))?;
    finished
        .subject
        .rule()
        .iter()
        .try_for_each(|rule| rules(page, &result.application, rule, finished.subject.group()))?;
    if let Some((rule, app)) =
        finished.subject.rule().and_then(Rule::for_image).zip(finished.subject.tracked.app.as_ref().ok())
    {
        let live: Vec<_> = app
            .live(rule.image)
            .iter()
            .map(|version| if version.is_empty() { "latest".into() } else { version.to_string() })
            .collect();
        let absent = if app.status.is_some() { "no Pod runs it" } else { "unknown, since there is no status" };
        page.section("Running", if live.is_empty() { absent.to_owned() } else { live.join(", ") })?;
    }
    if let Some(explanation) = &finished.explanation {
        layers(page, explanation)?;
        explanation.marks.iter().try_for_each(|mark| page.section("Mark", mark))?;
        tags(page, explanation, result.kind)?;
    }
    result.latest.iter().try_for_each(|latest| page.section("Latest", format!("{latest}, with no range or level")))?;
    let (colour, headline) = match result.outcome {
        _ if result.is_write() => (
            AnsiColor::Green,
            format!(
                "{} {} → {}",
                if dry_run { "would update" } else { "updated" },
                super::table::short(&result.from),
                result.to
            ),
        ),
        Outcome::Current => (AnsiColor::Green, format!("current at {}", result.from)),
        Outcome::Failed => (AnsiColor::Red, "failed".to_owned()),
        other => (AnsiColor::Yellow, other.to_string()),
    };
    let colour = colour.on_default().bold();
    writeln!(page.0, "  {BOLD}{:<10}{BOLD:#} {colour}{headline}{colour:#} {DIM}({}){DIM:#}", "Outcome", result.code)?;
    result.reason.split("; ").try_for_each(|part| page.line(part))?;
    let others = finished.subject.entry().and_then(|listed| listed.rule.as_ref().err()).into_iter().flatten().skip(1);
    others.into_iter().try_for_each(|finding| page.section("Also", &finding.problem))?;
    result
        .warnings
        .iter()
        .filter(|warning| warning.code != Code::NotLive)
        .try_for_each(|warning| page.section("Warning", warning))?;
    if let Some(proof) = result.proof {
        page.section(
            "Proof",
            match proof {
                Proof::Render => "render: with this edit, helm or kustomize gives the new version",
                Proof::Live => "live: the target already gives the image that runs",
                Proof::Layers => "layers: no layer that was read overrides the target",
                Proof::None => "none: what the source makes of the target cannot be known",
            },
        )?;
    }
    result.target.iter().try_for_each(|target| page.section("Target", target))?;
    result.diff.iter().try_for_each(|diff| write!(page.0, "\n{}", terminal::coloured_diff(diff, Page::INDENT)))
}

fn rules(page: &mut Page, id: &AppId, rule: &Rule, group: Option<&str>) -> fmt::Result {
    let (policy, list) = (&rule.policy, |items: Vec<String>| items.join(", "));
    let limit = |range: Option<&Range>| match (range, policy.level) {
        (Some(range), _) => format!(" in {range}"),
        (None, Some(_)) => String::new(),
        (None, None) => ", within ^current".to_owned(),
    };
    page.section(
        "Rules",
        match &policy.strategy {
            Strategy::Semver(None) => "take the highest version (semver)".to_owned(),
            Strategy::Semver(Some(range)) => format!("take the highest version in {range} (semver)"),
            Strategy::Compatible(range) => {
                format!("take the highest tag of the current one's form{} (compatible)", limit(range.as_ref()))
            }
            Strategy::Chart(range) => format!("take the highest version{}", limit(range.as_ref())),
            Strategy::NewestBuild => "take the image that was built last (newest-build)".to_owned(),
            Strategy::Alphabetical => "take the tag that sorts last (alphabetical)".to_owned(),
            Strategy::Numeric => "take the tag that sorts last, with digits read as numbers (numeric)".to_owned(),
            Strategy::Digest(tag) => format!("follow the digest of the tag {tag} (digest)"),
        },
    )?;
    let promotion = rule.promotion.as_deref();
    let lines = [
        policy.level.map(|level| format!("at most a {level} step (update-level)")),
        rule.chart_key.as_ref().map(|key| format!("the version is at `{key}` (helm.chart-version)")),
        policy.allow.as_ref().map(|pattern| format!("only tags that match `{pattern}` (allow-tags)")),
        (!policy.ignore.is_empty()).then(|| {
            format!("never {} (ignore-tags)", list(policy.ignore.iter().map(|glob| format!("`{glob}`")).collect()))
        }),
        (!policy.platforms.is_empty()).then(|| {
            format!("only images for {} (platforms)", list(policy.platforms.iter().map(ToString::to_string).collect()))
        }),
        policy.extract.as_ref().map(|part| format!("ordered by `{part}` of that match (extract)")),
        policy
            .min_age
            .map(|age| format!("only {}s older than {} (min-age)", rule.kind(), humantime::format_duration(age))),
        rule.cosign_key.as_ref().map(|source| format!("only images signed by {source} (verify.cosign-key)")),
        policy.pins().then(|| "write the digest too, and follow a new push of the tag".to_owned()),
        group.map(|name| format!("move together with the others of `{name}` (group)")),
        promotion.map(|promotion| {
            format!(
                "only what {} runs well (promote-from)",
                list(promotion.upstreams(id).map(|id| id.to_string()).collect())
            )
        }),
        promotion
            .and_then(|promotion| promotion.soak)
            .map(|soak| format!("once it has done so for {} (soak)", humantime::format_duration(soak))),
        rule.rollback.as_ref().map(|rollback| {
let [after, window] = [rollback.after, rollback.window].map(humantime::format_duration);
format!("undo an update if the Application turns bad within {window} of its sync, and stays so for {after} (rollback-after)")
}),
rule.automerge.map(|level| format!("have the host merge up to a {level} step once its checks pass (pull-request-automerge)")), rule.holds.window.as_ref().map(|window| format!("write only at `{window}` (update-window)")),
        rule.holds.paused.then(|| "write nothing (paused)".to_owned()),
        rule.force.then(|| "even if nothing uses the image (force-update)".to_owned()),
        rule.pull_secret.as_ref().map(|source| format!("log in with {source} (pull-secret)")),
        Some(match rule.target() {
            None => "write to the Application's spec (method argocd)".to_owned(),
            Some(WriteBackTarget::Inferred) => "commit to git, in the file that the source's kind calls for".to_owned(),
            Some(_) if rule.is_matched => "commit to git, where the version stands".to_owned(),
            Some(target) => format!("commit to git, with the target {target}"),
        }),
        rule.review().map(|review| match review {
            Review::SideBranch(name) => format!("push to the side branch `{}` (git-branch)", name.text()),
            Review::PullRequest { forge, .. } => format!("propose it on {forge} (pull-request)"),
        }),
    ];
    lines.into_iter().flatten().try_for_each(|line| page.line(line))
}

fn layers(page: &mut Page, explanation: &Explanation) -> fmt::Result {
    if let Some((source, why)) = &explanation.trace.source {
        page.section("Belongs to", format!("{source}: {why}"))?;
    }
    for table in &explanation.trace.tables {
        page.section("Layers", format!("{} ({}), weakest first", table.key, table.key_origin))?;
        page.rows(&table.rows.iter().map(|row| (row.layer.clone(), row.value.clone(), row.wins)).collect::<Vec<_>>())?;
    }
    Ok(())
}

fn tags(page: &mut Page, explanation: &Explanation, kind: Option<Kind>) -> fmt::Result {
    let Some(listed) = explanation.tags_listed else { return Ok(()) };
    let (label, host) = if kind == Some(Kind::Chart) { ("Versions", "repository") } else { ("Tags", "registry") };
    if explanation.rejections.is_empty() {
        return page.section(label, format!("{listed} in the {host}; none looks better"));
    }
    page.section(label, format!("{listed} in the {host}; these look better, but lost"))?;
    let mut groups: Vec<(Vec<&Tag>, String)> = Vec::new();
    for (tag, rejection) in &explanation.rejections {
        // Each earlier build has a time of its own; past the first few, that is noise.
        let reason = if matches!(rejection, Rejection::BuiltEarlier(_)) && groups.len() >= REASONS {
            "built earlier".to_owned()
        } else {
            rejection.to_string()
        };
        match groups.iter_mut().find(|(_, known)| *known == reason) {
            Some((tags, _)) => tags.push(tag),
            None => groups.push((vec![tag], reason)),
        }
    }
    let row = |(tags, reason): (Vec<&Tag>, String)| {
        let shown: Vec<_> = tags.iter().take(TAGS_PER_REASON).map(|tag| tag.as_str()).collect();
        let more =
            tags.len().checked_sub(TAGS_PER_REASON).filter(|&more| more > 0).map(|more| format!(" and {more} more"));
        (shown.join(", ") + &more.unwrap_or_default(), reason, false)
    };
    page.rows(&groups.into_iter().map(row).collect::<Vec<_>>())
}
