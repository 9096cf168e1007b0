//! `/promotions`: each chain of `promote-from` as a picture, with its stages from left to right.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use jiff::Timestamp;
use maud::{Markup, html};

use super::address;
use super::chains::{Chain, Edge, chains};
use super::filter::Filter;
use super::fleet::{Fleet, find};
use super::layout::Frame;
use super::parts;
use crate::model::{AppId, Kind, Name, SubjectResult, last_segment};
use crate::observe::{Row, rough};
use crate::rules::{RuleEntry, TrackedApp};

const PATH: &str = "/promotions";
const CHAINS_PER_PAGE: usize = 20;
/// What one picture shows. A search brings any other Application to the top of its stage.
const MAX_STAGES: usize = 12;
const MAX_IN_A_STAGE: usize = 12;
const MAX_VERSIONS: usize = 3;

/// In pixels.
const WIDTH: usize = 272;
const GAP: [usize; 2] = [96, 16];
const LINE: usize = 20;
const MARGIN: usize = 4;
/// That fit into a line.
const MAX_CHARACTERS: usize = 32;

/// One Application in a picture.
struct Node<'a> {
    id: &'a AppId,
    tracked: Option<&'a TrackedApp>,
    /// Each with its name.
    versions: Vec<(String, String)>,
    /// With its tone.
    state: Option<(String, &'static str)>,
    /// Its stage, and its place there.
    at: [usize; 2],
}

pub(super) fn page(fleet: &dyn Fleet, filter: &Filter, now: Timestamp) -> Markup {
    let applications = fleet.applications();
    let edges =
        applications.iter().flat_map(|tracked| tracked.upstreams().map(|upstream| (upstream, tracked.id.clone())));
    let edges: Vec<Edge> = edges.collect();
    let is_found = |id: &AppId| filter.finds(&[&id.name, &id.namespace]);
    let mut found = chains(&edges);
    found.retain(|chain| chain.iter().flatten().any(|id| is_found(id)));
    let page = filter.page_of(&found, CHAINS_PER_PAGE);
    let content = html! {
        div.heading { h1 { "Promotions" } p.facts { span { "A version moves to the right once it has run well on the left." } } }
        @if edges.is_empty() {
            (parts::empty("Nothing is promoted yet", &html! {
                "Give production the annotation " code { "argocd-image-updater.argoproj.io/promote-from: shop-staging" }
                ", and it takes only what staging runs well."
            }))
        } @else {
            (parts::filter_form(filter, PATH, &parts::search_field(filter, "Application")))
            @if found.is_empty() { (parts::nothing_matches(filter, &BTreeSet::new(), PATH)) }
            @for chain in page.items { (picture(chain, &nodes(fleet, &applications, chain, &is_found, now))) }
            (parts::pager(&page, filter, PATH))
        }
    };
    Frame { title: "Promotions", tab: PATH, reloads: false }.around(&content)
}

fn nodes<'a>(
    fleet: &dyn Fleet,
    applications: &'a [Arc<TrackedApp>],
    chain: &Chain<'a>,
    is_found: &dyn Fn(&AppId) -> bool,
    now: Timestamp,
) -> Vec<Node<'a>> {
    let mut nodes = Vec::new();
    for (stage, ids) in chain.iter().take(MAX_STAGES).enumerate() {
        let ordered = ids.iter().filter(|id| is_found(id)).chain(ids.iter().filter(|id| !is_found(id)));
        for (place, id) in ordered.take(MAX_IN_A_STAGE).enumerate() {
            nodes.push(Node {
                id,
                tracked: find(applications, id),
                versions: Vec::new(),
                state: None,
                at: [stage, place],
            });
        }
    }
    let entries = nodes.iter().filter_map(|node| node.tracked).flat_map(TrackedApp::entries);
    let promoted: Vec<_> =
        entries.filter(|entry| entry.rule.as_ref().is_ok_and(|rule| rule.promotion.is_some())).collect();
    for node in &mut nodes {
        let Some(tracked) = node.tracked else { continue };
        let latest = fleet.latest().of(tracked);
        let rows = latest.iter().map(|(_, own)| Row { result: &own.result, is_real: !fleet.latest().dry_run });
        let rows: Vec<_> = rows.filter(|row| is_promoted(*row, &promoted)).collect();
        node.versions = rows
            .iter()
            .filter(|row| !row.current().is_empty())
            .map(|row| (short_name(row.result), row.current().short()))
            .collect();
        if node.versions.is_empty() {
            node.versions = in_status(tracked, &promoted);
        }
        let most_telling = rows.iter().min_by_key(|row| {
            ["failed", "held", "pending", "updated"]
                .iter()
                .position(|tone| *tone == parts::tone(**row))
                .unwrap_or(usize::MAX)
        });
        node.state = most_telling.map(|&row| match parts::tone(row) {
            "current" => ("nothing to do".to_owned(), "current"),
            tone => (row.brief_state(now), tone),
        });
    }
    nodes
}

fn short_name(result: &SubjectResult) -> String {
    last_segment(result.label().unwrap_or_default()).to_owned()
}

fn is_covered(kind: Kind, name: &str, promoted: &[&RuleEntry]) -> bool {
    let name = if kind == Kind::Chart { Name::of_chart(name) } else { name.parse().ok().map(Name::Image) };
    name.is_some_and(|name| promoted.iter().any(|entry| entry.covers(&name)))
}

/// By its name or, since environments may use different registries, by its alias. A failure of the whole counts too.
fn is_promoted(row: Row<'_>, promoted: &[&RuleEntry]) -> bool {
    let Some((kind, name)) = row.result.kind.zip(row.name()) else { return true };
    let has_alias = row.result.alias.is_some() && promoted.iter().any(|entry| entry.alias == row.result.alias);
    has_alias || name.contains('*') || is_covered(kind, name, promoted)
}

/// For an upstream that has no rule of its own.
fn in_status(tracked: &TrackedApp, promoted: &[&RuleEntry]) -> Vec<(String, String)> {
    let Ok(app) = &tracked.app else { return Vec::new() };
    let images = app.live_images().map(|(name, version)| (Kind::Image, name, version));
    let charts = app.sources.iter().enumerate().filter_map(|(index, source)| {
        Some((Kind::Chart, source.chart.as_deref()?, app.settled_revision(index).unwrap_or(&source.revision)))
    });
    let own = images.chain(charts).filter(|&(kind, name, _)| is_covered(kind, name, promoted));
    own.map(|(_, name, version)| (last_segment(name).to_owned(), version.to_owned())).collect()
}

fn cut(text: &str, length: usize) -> String {
    if text.chars().count() <= length {
        text.to_owned()
    } else {
        text.chars().take(length.saturating_sub(1)).chain(['…']).collect()
    }
}

fn picture(chain: &Chain<'_>, nodes: &[Node<'_>]) -> Markup {
    let lines = nodes.iter().map(|node| node.versions.len()).max().unwrap_or(0).clamp(1, MAX_VERSIONS);
    let height = 84 + lines * LINE;
    let corner = |[stage, place]: [usize; 2]| [MARGIN + stage * (WIDTH + GAP[0]), MARGIN + place * (height + GAP[1])];
    let far = corner([0, 1].map(|axis| nodes.iter().map(|node| node.at[axis]).max().unwrap_or(0)));
    let size = [far[0] + WIDTH + MARGIN, far[1] + height + MARGIN];
    let places: HashMap<_, _> = nodes.iter().map(|node| (node.id, corner(node.at))).collect();
    let names: Vec<_> = chain
        .iter()
        .take(MAX_STAGES)
        .map(|stage| match &stage[..] {
            [only] => only.name.to_string(),
            several => format!("{} Applications", several.len()),
        })
        .collect();
    let (title, hidden) = (names.join(" → "), chain.iter().flatten().count() - nodes.len());
    html! {
        section.card.chain {
            h2 { (title) }
            div.picture tabindex="0" role="group" aria-label=(title) {
                svg width=(size[0]) height=(size[1]) viewBox=(format!("0 0 {} {}", size[0], size[1])) {
                    @for node in nodes { (arrows(node, corner(node.at), &places, height)) }
                    @for node in nodes { (node_box(node, corner(node.at), height, lines)) }
                }
            }
            @if hidden > 0 { p.dim { (hidden) " more are not shown. Search for one to see it." } }
        }
    }
}

/// From each upstream that stands to its left.
fn arrows(node: &Node<'_>, [x, y]: [usize; 2], places: &HashMap<&AppId, [usize; 2]>, height: usize) -> Markup {
    let upstreams: BTreeSet<_> = node.tracked.into_iter().flat_map(TrackedApp::upstreams).collect();
    let soak = node
        .tracked
        .into_iter()
        .flat_map(TrackedApp::valid_rules)
        .filter_map(|rule| rule.promotion.as_ref()?.soak)
        .max();
    let (starts, y) = (upstreams.iter().filter_map(|id| places.get(id)).filter(|start| start[0] < x), y + height / 2);
    html! {
        @for &[from_x, from_y] in starts {
            @let (from_x, from_y, bend) = (from_x + WIDTH, from_y + height / 2, x - GAP[0] + 16);
            path.arrow d=(format!("M{from_x} {from_y}H{}C{bend} {from_y} {bend} {y} {} {y}H{}m-7 -5l7 5l-7 5", x - GAP[0], bend + 16, x - 3)) {}
        }
        @if let Some(soak) = soak.and_then(|soak| soak.try_into().ok()).filter(|_| x > GAP[0]) {
            text.soak x=(x - 8) y=(y - 12) text-anchor="end" { "soak " (rough(soak)) }
        }
    }
}

fn node_box(node: &Node<'_>, [x, y]: [usize; 2], height: usize, lines: usize) -> Markup {
    let sync = node.tracked.and_then(|tracked| tracked.app.as_ref().ok()).map(|app| &app.sync);
    let words: Vec<_> = sync.into_iter().flat_map(|sync| [sync.health(), sync.sync()]).flatten().collect();
    let (health, tone) = match words[..] {
        _ if node.tracked.is_none() => ("Not found".to_owned(), "failed"),
        [] => ("No status".to_owned(), "skipped"),
        ["Healthy", "Synced"] => (words.join(", "), "updated"),
        ["Degraded", ..] => (words.join(", "), "failed"),
        _ => (words.join(", "), "held"),
    };
    let shown = if node.versions.len() > lines { lines - 1 } else { node.versions.len() };
    let content = html! {
        title { (node.id) }
        rect width=(WIDTH) height=(height) rx="8" {}
        text.title x="16" y="26" { (cut(&node.id.name, MAX_CHARACTERS - 4)) }
        circle.(tone) cx="20" cy="43" r="4" {}
        text.dim x="31" y="47" { (health) }
        @for (index, (name, version)) in node.versions.iter().take(shown).enumerate() {
            @let name = cut(name, MAX_CHARACTERS / 3);
            text x="16" y=(70 + index * LINE) { tspan.dim { (name) " " } tspan.version { (cut(version, MAX_CHARACTERS - 3 - name.chars().count())) } }
        }
        @if shown < node.versions.len() { text.dim x="16" y=(70 + shown * LINE) { "and " (node.versions.len() - shown) " more" } }
        @if let Some((state, tone)) = &node.state { text.state.(tone) x="16" y=(height - 13) { (cut(state, MAX_CHARACTERS + 2)) } }
        @else if node.tracked.is_some_and(|tracked| tracked.rules.is_none()) { text.dim x="16" y=(height - 13) { "no rule" } }
    };
    html! {
        g.node transform=(format!("translate({x} {y})")) {
            @if node.tracked.is_some() { a href=(address::of_application(node.id)) { (content) } } @else { (content) }
        }
    }
}
