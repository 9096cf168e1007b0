//! The version that all upstreams run well, and whether it has done so for long enough.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use crate::model::{AppId, Code, Problem, Version};
use crate::rules::TrackedApp;

pub struct Promoted {
    pub version: Version,
    /// As they were read.
    pub upstreams: Vec<Arc<TrackedApp>>,
    /// The last event in any of them. `None` if the status of one has no time at all.
    start: Option<SoakStart>,
    soak: Option<Duration>,
    now: Timestamp,
}

struct SoakStart {
    at: Timestamp,
    upstream: AppId,
    event: &'static str,
}

impl SoakStart {
    fn of(upstream: &TrackedApp) -> Option<Self> {
        let sync = &upstream.app.as_ref().ok()?.sync;
        let events = [(sync.health_since, "turned Healthy"), (sync.deployed_at, "was synced")];
        let (at, event) = events.into_iter().filter_map(|(at, event)| Some((at?, event))).max_by_key(|(at, _)| *at)?;
        Some(Self { at, upstream: upstream.id.clone(), event })
    }
}

impl Promoted {
    /// `running` is each upstream with its version. `None` if there is none.
    pub fn new(
        running: Vec<(Arc<TrackedApp>, Version)>,
        soak: Option<Duration>,
        now: Timestamp,
    ) -> Result<Option<Self>, Problem> {
        // One that runs the tag without a digest does not contradict one that runs it with one.
        let Some((first, version)) = running.iter().find(|(_, version)| version.digest.is_some()).or(running.first())
        else {
            return Ok(None);
        };
        let agrees =
            |other: &Version| other.tag == version.tag && (other.digest.is_none() || other.digest == version.digest);
        if let Some((second, other)) = running.iter().find(|(_, other)| !agrees(other)) {
            let cause = format!("the upstream {} runs {version}, but {} runs {other}", first.id, second.id);
            return Err(Code::UpstreamDisagrees.problem(cause, "nothing is promoted until they run the same"));
        }
        let version = version.clone();
        let upstreams: Vec<_> = running.into_iter().map(|(upstream, _)| upstream).collect();
        let starts: Option<Vec<_>> = upstreams.iter().map(|upstream| SoakStart::of(upstream)).collect();
        let start = starts.and_then(|starts| starts.into_iter().max_by_key(|start| start.at));
        Ok(Some(Self { version, upstreams, start, soak, now }))
    }

    pub(super) fn names(&self) -> String {
        self.upstreams.iter().map(|upstream| upstream.id.to_string()).collect::<Vec<_>>().join(" and ")
    }

    /// Why it must wait, and until when.
    pub(super) fn wait(&self) -> Option<(Problem, Option<Timestamp>)> {
        let soak = self.soak?;
        let Some(SoakStart { at, upstream, event }) = &self.start else {
            let cause = format!("the status of {} does not say since when {} has run", self.names(), self.version);
            let remedy = "keep a history with `revisionHistoryLimit`, or remove `soak`";
            return Some((Code::UpstreamNotReady.problem(cause, remedy), None));
        };
        let ready = at.saturating_add(soak).unwrap_or(Timestamp::MAX);
        let cause = format!(
            "{} soaks for {} since {upstream} {event} at {at:.0}",
            self.version,
            humantime::format_duration(soak)
        );
        (ready > self.now).then(|| (Code::Soaking.problem(cause, format!("it is promoted at {ready:.0}")), Some(ready)))
    }

    /// For a write. It changes with the time, so no result that repeats may hold it.
    pub(super) fn origin(&self) -> String {
        let origin = format!("promoted from {}", self.names());
        let Some(SoakStart { at, .. }) = &self.start else { return origin };
        let seconds = u64::try_from(self.now.duration_since(*at).as_secs()).unwrap_or(0);
        let rounded = Duration::from_secs(if seconds < 60 { seconds } else { seconds - seconds % 60 });
        format!("{origin}, where it has run well for {}", humantime::format_duration(rounded))
    }
}
