//! A result as a row that says how far behind an image or a chart is. `outdated` and the page both show these.

use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;

use crate::model::{
    AppId, Code, Kind, Outcome, Problem, ReportedTarget, SubjectResult, Unmanaged, Version, last_segment,
};
use crate::select::Level;

#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub result: &'a SubjectResult,
    /// It comes from a cycle that writes.
    pub is_real: bool,
}

/// To the largest unit or two, as in `12m` or `1h 5m`.
pub fn rough(length: jiff::SignedDuration) -> String {
    let seconds = length.as_secs().unsigned_abs();
    let unit = match seconds {
        0..60 => 1,
        60..86_400 => 60,
        _ => 86_400,
    };
    match (seconds + unit / 2) / unit {
        days @ 2.. if unit == 86_400 => format!("{days} days"),
        count => humantime::format_duration(Duration::from_secs(count * unit)).to_string().replace("1day", "1 day"),
    }
}

impl<'a> Row<'a> {
    /// `None` for an Application that fails as a whole.
    pub fn name(self) -> Option<&'a str> {
        let SubjectResult { image, chart, alias, own_label, .. } = self.result;
        match chart {
            Some(address) if alias.as_deref() == own_label.as_deref() => Some(last_segment(address)),
            Some(_) => own_label.as_deref(),
            None => image.as_deref(),
        }
    }

    /// With `chart` before that of a chart.
    pub fn title(self) -> String {
        match self.name() {
            None => "-".to_owned(),
            Some("*") if self.result.unmanaged.is_some() => format!("its {}s", self.result.kind.unwrap_or(Kind::Image)),
            Some(name) if self.result.is_chart() => format!("chart {name}"),
            Some(name) => name.to_owned(),
        }
    }

    /// What Argo CD is told to deploy.
    pub fn current(self) -> &'a Version {
        if self.is_real && self.result.outcome == Outcome::Updated { &self.result.to } else { &self.result.from }
    }

    /// Whether it is known what there is to update to.
    pub fn is_judged(self) -> bool {
        let SubjectResult { outcome, code, to, .. } = self.result;
        let waits_for_upstream = matches!(code, Code::UpstreamNotReady | Code::UpstreamDisagrees);
        !to.is_empty() || !(waits_for_upstream || matches!(outcome, Outcome::Failed | Outcome::Skipped))
    }

    /// The best that its rule allows.
    pub fn wanted(self) -> Option<&'a Version> {
        let SubjectResult { from, to, .. } = self.result;
        self.is_judged().then_some(if to.is_empty() { from } else { to })
    }

    /// The best with no range or level.
    pub fn latest(self) -> Option<Version> {
        match &self.result.latest {
            Some(tag) => Some(Version::new(tag.clone(), None)),
            None => self.wanted().cloned(),
        }
    }

    pub fn is_behind(self) -> bool {
        self.result.latest.is_some() || self.wanted().is_some_and(|wanted| wanted != self.current())
    }

    /// A wildcard that matches nothing stands for no image or chart.
    pub fn is_void(self) -> bool {
        self.result.code == Code::NotUsed && self.name().is_some_and(|name| name.contains('*'))
    }

    pub fn is_up_to_date(self) -> bool {
        let is_settled = matches!(self.result.outcome, Outcome::Current | Outcome::Updated);
        is_settled && !self.is_behind() && self.result.code != Code::NotLive
    }

    /// How large the step to `version` is. `None` if there is none.
    pub fn step(self, version: &Version) -> Option<Level> {
        let current = self.current();
        let is_same = current.tag == version.tag && (version.digest.is_none() || version.digest == current.digest);
        if is_same {
            None
        } else {
            [Level::Patch, Level::Minor, Level::Major].into_iter().find(|level| level.covers(current, version))
        }
    }

    /// In a few words.
    pub fn state(self, now: Timestamp) -> String {
        let (Code::Soaking, Some(upstreams)) = (self.result.code, &self.result.upstreams) else {
            return self.brief_state(now);
        };
        let own = format!("{}/", self.result.application.namespace);
        let names: Vec<_> = upstreams.split(' ').map(|word| word.strip_prefix(&own).unwrap_or(word)).collect();
        format!("soaking in {}{}", names.join(" "), self.time_left(now))
    }

    fn time_left(self, now: Timestamp) -> String {
        self.result
            .ready_at
            .filter(|at| *at > now)
            .map(|at| format!(", {} left", rough(at.duration_since(now))))
            .unwrap_or_default()
    }

    /// The same with no names in it.
    pub fn brief_state(self, now: Timestamp) -> String {
        let result = self.result;
        let words = match (result.unmanaged, result.outcome, result.code) {
            (_, _, Code::Floating) => "pinned to a range",
            (Some(_), ..) if !self.is_judged() => "not judged",
            (Some(Unmanaged::Settable), ..) => "no rule",
            (Some(Unmanaged::ChartDefault), ..) => "chart default",
            (Some(Unmanaged::LiveOnly), ..) => "only seen running",
            (None, Outcome::Updated, Code::Rollback) => {
                if self.is_real {
                    "rolled back"
                } else {
                    "rollback due"
                }
            }
            (None, Outcome::Updated, _) => {
                if self.is_real {
                    "updated"
                } else {
                    "update due"
                }
            }
            (None, Outcome::Current, Code::NotLive) => "written, but not running",
            (None, Outcome::Current, _) if self.is_behind() => "best that its rule allows",
            (None, Outcome::Current, _) => "up to date",
            (None, Outcome::Pending, _) if result.is_write() && !self.is_real => "review due",
            (None, Outcome::Pending, _) => "waits for a merge",
            (None, Outcome::Held, Code::Group) => "waits for its group",
            (None, Outcome::Held, Code::Conflict) => "waits for another Application",
            (None, Outcome::Held, Code::HoldComment) => "held by a comment",
            (None, Outcome::Held, code) => return code.as_str().replace('-', " ") + &self.time_left(now),
            (None, Outcome::Skipped, _) => "skipped",
            (None, Outcome::Failed, _) => "failed",
        };
        words.to_owned()
    }

    /// The reason, where the state alone does not tell enough.
    pub fn why(self) -> Option<&'a str> {
        (!self.is_judged() || matches!(self.result.outcome, Outcome::Failed | Outcome::Skipped))
            .then_some(&self.result.reason)
    }

    pub fn json(self, now: Timestamp) -> impl Serialize + 'a {
        let result = self.result;
        let has_outcome = result.unmanaged.is_none() || !self.is_judged();
        let reason = match result.unmanaged {
            Some(Unmanaged::ChartDefault) => format!("only a chart's defaults give its tag; {}", result.reason),
            Some(Unmanaged::LiveOnly) => {
                format!("it runs, but no values or manifest that was read sets its tag; {}", result.reason)
            }
            _ => result.reason.clone(),
        };
        Json {
            application: &result.application,
            kind: result.kind,
            name: self.name(),
            current: (!self.current().is_empty()).then(|| self.current()),
            wanted: self.wanted(),
            latest: self.latest(),
            managed: result.unmanaged.is_none() && result.kind.is_some(),
            behind: self.is_behind(),
            state: self.state(now),
            outcome: has_outcome.then_some(result.outcome),
            code: has_outcome.then_some(result.code),
            reason,
            target: result.target.as_ref(),
            ready_at: result.ready_at,
            warnings: &result.warnings,
        }
    }
}

#[derive(Serialize)]
struct Json<'a> {
    application: &'a AppId,
    kind: Option<Kind>,
    name: Option<&'a str>,
    current: Option<&'a Version>,
    wanted: Option<&'a Version>,
    latest: Option<Version>,
    managed: bool,
    behind: bool,
    state: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    outcome: Option<Outcome>,
    #[serde(skip_serializing_if = "Option::is_none")]
    code: Option<Code>,
    reason: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    target: Option<&'a ReportedTarget>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ready_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    warnings: &'a [Problem],
}

/// How many rows there are of each sort.
#[derive(Default, Clone, Copy)]
pub struct RowCounts {
    pub all: usize,
    pub behind: usize,
    /// Of those that are behind.
    pub without_rule: usize,
    pub not_judged: usize,
}

impl RowCounts {
    pub fn of<'a>(rows: impl Iterator<Item = Row<'a>>) -> Self {
        let mut counts = Self::default();
        for row in rows {
            counts.all += 1;
            counts.behind += usize::from(row.is_behind());
            counts.without_rule += usize::from(row.is_behind() && row.result.unmanaged.is_some());
            counts.not_judged += usize::from(!row.is_judged() && !row.is_behind());
        }
        counts
    }
}

impl std::fmt::Display for RowCounts {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { all, behind, without_rule, not_judged } = *self;
        if all == 0 {
            return f.write_str("No image or chart was found.");
        }
        write!(f, "{behind} of {all} images and charts {} behind", if behind == 1 { "is" } else { "are" })?;
        if without_rule > 0 {
            write!(f, ", {without_rule} with no rule")?;
        }
        if not_judged > 0 {
            write!(f, "; {not_judged} could not be judged")?;
        }
        f.write_str(".")
    }
}

#[cfg(test)]
#[test]
fn a_length_of_time_is_rounded() {
    let shown = [7, 89, 719, 3900, 90_000, 400_000].map(|seconds| rough(jiff::SignedDuration::from_secs(seconds)));
    assert_eq!(shown, ["7s", "1m", "12m", "1h 5m", "1 day", "5 days"]);
}
