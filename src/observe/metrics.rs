//! The incumbent's metrics, and a few of our own. A label is an Application, a registry, or one of a closed set.

use std::collections::{HashMap, HashSet};
use std::sync::Mutex;
use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Metric, Registry};

use super::report::Report;
use crate::model::{AppId, Code, Outcome};
use crate::net::lock;

type Labels = Vec<(&'static str, String)>;

/// What is read when metrics are asked for. Each pair is the requests and the failures since the last reading.
pub struct Readings {
    pub registries: Vec<(String, (u64, u64))>,
    pub api: (u64, u64),
    /// By service.
    pub notices: Vec<(String, (u64, u64))>,
    pub leads: bool,
}

pub struct Metrics {
    registry: Registry,
    applications: Gauge,
    images: Family<Labels, Gauge>,
    updates: Family<Labels, Counter>,
    errors: Family<Labels, Counter>,
    registry_requests: Family<Labels, Counter>,
    registry_failures: Family<Labels, Counter>,
    api_requests: Counter,
    api_errors: Counter,
    notices: Family<Labels, Counter>,
    notice_failures: Family<Labels, Counter>,
    results: Family<Labels, Counter>,
    outcomes: Family<Labels, Gauge>,
    /// Only Applications that list a chart have these.
    chart_updates: Family<Labels, Counter>,
    rollbacks: Family<Labels, Counter>,
    chart_errors: Family<Labels, Counter>,
    chart_outcomes: Family<Labels, Gauge>,
    cycle_time: Histogram,
    last_cycle: Gauge,
    last_good_cycle: Gauge,
    leader: Gauge,
    /// Those that have series, so that a deleted one loses them.
    known: Mutex<HashSet<AppId>>,
    /// Likewise for registries.
    known_registries: Mutex<HashSet<String>>,
}

fn of(application: &AppId) -> Labels {
    vec![("application", application.to_string())]
}

/// A counter's name gets `_total` when it is encoded.
fn add<M: Metric + Clone + Default>(registry: &mut Registry, name: &str, help: &str) -> M {
    let metric = M::default();
    registry.register(name, help, metric.clone());
    metric
}

impl Metrics {
    pub fn new() -> Self {
        let mut registry = Registry::with_prefix("argocd_image_updater");
        let cycle_time = Histogram::new(exponential_buckets(0.1, 2.5, 11));
        registry.register("cycle_duration_seconds", "How long whole cycles take", cycle_time.clone());
        let r = &mut registry;
        Self {
            applications: add(r, "applications_watched_total", "Applications with an image list"),
            images: add(r, "images_watched_total", "Images in an Application's list"),
            updates: add(r, "images_updated", "Images written"),
            errors: add(r, "images_errors", "Images that failed, in each cycle that they did"),
            registry_requests: add(r, "registry_requests", "Requests to a registry"),
            registry_failures: add(
                r,
                "registry_requests_failed",
                "Requests to a registry with no answer, a 429 or a 5xx",
            ),
            api_requests: add(r, "k8s_api_requests", "Requests to the Kubernetes API"),
            api_errors: add(
                r,
                "k8s_api_errors",
                "Requests to the Kubernetes API that failed, other than with 404 or 409",
            ),
            notices: add(r, "notices", "Notices that were sent or given up, by service"),
            notice_failures: add(r, "notices_failed", "Notices that were given up, by service"),
            results: add(r, "results", "Results of all cycles, by outcome and code"),
            outcomes: add(r, "images", "Images in the last whole cycle, by outcome and code"),
            chart_updates: add(r, "charts_updated", "Chart versions written"),
            rollbacks: add(r, "rollbacks", "Images and charts that were rolled back"),
            chart_errors: add(r, "charts_errors", "Charts that failed, in each cycle that they did"),
            chart_outcomes: add(r, "charts", "Charts in the last whole cycle, by outcome and code"),
            last_cycle: add(r, "last_cycle_timestamp_seconds", "When the last whole cycle ended"),
            last_good_cycle: add(
                r,
                "last_successful_cycle_timestamp_seconds",
                "When the last whole cycle without an error ended",
            ),
            leader: add(r, "leader", "1 on the replica that runs cycles"),
            known: Mutex::default(),
            known_registries: Mutex::default(),
            cycle_time,
            registry,
        }
    }

    /// `took` is given for a whole cycle, which alone shows how many there are of everything.
    pub fn count(&self, report: &Report, took: Option<Duration>) {
        let (mut tally, mut images) = (HashMap::<_, u32>::new(), HashMap::<&AppId, i64>::new());
        let mut known = lock(&self.known);
        for result in report.results() {
            let (new, failed, written) = (
                known.insert(result.application.clone()),
                result.outcome == Outcome::Failed,
                result.is_write() && !report.dry_run,
            );
            let is_chart = result.is_chart();
            if written && result.code == Code::Rollback {
                self.rollbacks.get_or_create(&of(&result.application)).inc();
            }
            if is_chart {
                self.chart_updates.get_or_create(&of(&result.application)).inc_by(written.into());
                self.chart_errors.get_or_create(&of(&result.application)).inc_by(failed.into());
            }
            if new || failed || written {
                self.updates.get_or_create(&of(&result.application)).inc_by((written && !is_chart).into());
                self.errors.get_or_create(&of(&result.application)).inc_by((failed && !is_chart).into());
            }
            *tally.entry((result.outcome, result.code, is_chart)).or_default() += 1;
            *images.entry(&result.application).or_default() += i64::from(result.image.is_some());
        }
        let tally: Vec<(Labels, _, _)> = tally
            .into_iter()
            .map(|((outcome, code, is_chart), count)| {
                (vec![("outcome", outcome.to_string()), ("code", code.to_string())], is_chart, count)
            })
            .collect();
        for (labels, _, count) in &tally {
            self.results.get_or_create(labels).inc_by((*count).into());
        }
        let Some(took) = took else { return };
        self.outcomes.clear();
        self.chart_outcomes.clear();
        for (labels, is_chart, count) in &tally {
            if *is_chart { &self.chart_outcomes } else { &self.outcomes }.get_or_create(labels).set((*count).into());
        }
        self.drop_series(&mut known, |application| images.contains_key(application));
        for (application, count) in images {
            self.images.get_or_create(&of(application)).set(count);
        }
        self.applications.set(report.applications.try_into().unwrap_or(i64::MAX));
        self.cycle_time.observe(took.as_secs_f64());
        self.last_cycle.set(jiff::Timestamp::now().as_second());
        if report.counts().errors == 0 {
            self.last_good_cycle.set(self.last_cycle.get());
        }
    }

    pub fn keep_only(&self, is_there: impl Fn(&AppId) -> bool) {
        self.drop_series(&mut lock(&self.known), is_there);
    }

    fn drop_series(&self, known: &mut HashSet<AppId>, is_there: impl Fn(&AppId) -> bool) {
        for gone in known.extract_if(|application| !is_there(application)) {
            let labels = of(&gone);
            self.images.remove(&labels);
            self.updates.remove(&labels);
            self.errors.remove(&labels);
            self.chart_updates.remove(&labels);
            self.chart_errors.remove(&labels);
            self.rollbacks.remove(&labels);
        }
    }

    /// A registry that has no reading has been forgotten, and loses its series.
    fn count_requests(&self, registries: Vec<(String, (u64, u64))>) {
        let mut known = lock(&self.known_registries);
        let mut gone = std::mem::take(&mut *known);
        for (registry, (requests, failures)) in registries {
            gone.remove(&registry);
            known.insert(registry.clone());
            let labels = vec![("registry", registry)];
            self.registry_requests.get_or_create(&labels).inc_by(requests);
            self.registry_failures.get_or_create(&labels).inc_by(failures);
        }
        for registry in gone {
            let labels = vec![("registry", registry)];
            self.registry_requests.remove(&labels);
            self.registry_failures.remove(&labels);
        }
    }

    /// In the OpenMetrics text format.
    pub fn encode(&self, readings: Readings) -> String {
        self.count_requests(readings.registries);
        self.api_requests.inc_by(readings.api.0);
        self.api_errors.inc_by(readings.api.1);
        for (service, (notices, failures)) in readings.notices {
            let labels = vec![("service", service)];
            self.notices.get_or_create(&labels).inc_by(notices);
            self.notice_failures.get_or_create(&labels).inc_by(failures);
        }
        self.leader.set(readings.leads.into());
        let mut text = String::new();
        let _ = prometheus_client::encoding::text::encode(&mut text, &self.registry);
        text
    }
}

#[cfg(test)]
#[test]
fn a_registry_has_series_for_as_long_as_it_has_readings() {
    let metrics = Metrics::new();
    let series = |names: &[&str]| {
        let registries = names.iter().map(|&name| (name.to_owned(), (2, 1))).collect();
        let text = metrics.encode(Readings { registries, api: (0, 0), notices: Vec::new(), leads: true });
        text.lines()
            .filter_map(|line| line.split_once("{registry="))
            .map(|(_, rest)| rest.to_owned())
            .collect::<Vec<_>>()
    };
    assert_eq!(series(&["a", "b"]).len(), 4);
    assert_eq!(series(&["b"]), [r#""b"} 4"#, r#""b"} 2"#]);
}
