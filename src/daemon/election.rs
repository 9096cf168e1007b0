//! One replica holds a Lease and writes; the others stand by, and leave the webhooks that they get in the Lease.
//!
//! No clocks are compared. A leader trusts its term only for a time after it sent its last renewal, and a
//! standby takes over only once it has itself seen no renewal for longer than that.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use tokio::time::Instant;

use super::webhook::{Pushes, Requests};
use crate::argocd::{ApiError, Cluster};
use crate::net::lock;

const LEASE_SECONDS: u16 = 15;
const TERM: Duration = Duration::from_secs(10);
const RENEW_AFTER: Duration = Duration::from_secs(2);
const LOOK_EVERY: Duration = Duration::from_secs(1);
const CALL_TIMEOUT: Duration = Duration::from_secs(3);
/// Needs no route from pod to pod, and outlives a leader that dies.
const PUSHES_ANNOTATION: &str = "tagwright/pushed-images";

#[derive(Debug, Clone)]
pub struct LeaseName {
    pub namespace: String,
    pub name: String,
}

pub(super) struct Election {
    cluster: Arc<Cluster>,
    lease: LeaseName,
    identity: String,
    /// When the last renewal that was accepted was sent.
    renewed: Mutex<Option<Instant>>,
    /// Who held the Lease at the last look.
    holder: Mutex<Option<String>>,
}

impl Election {
    pub(super) fn new(cluster: Arc<Cluster>, lease: LeaseName) -> Self {
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "tagwright".into());
        let identity = format!("{host}_{:x}-{:x}", std::process::id(), jiff::Timestamp::now().as_nanosecond());
        Self { cluster, lease, identity, renewed: Mutex::default(), holder: Mutex::default() }
    }

    pub(super) fn leads(&self) -> bool {
        lock(&self.renewed).is_some_and(|at| at.elapsed() < TERM)
    }

    /// The holder's host name, which in a cluster is its Pod's.
    pub(super) fn holder(&self) -> Option<String> {
        let identity =
            lock(&self.holder).clone().filter(|identity| !identity.is_empty() && *identity != self.identity)?;
        Some(identity.rsplit_once('_').map_or(&*identity, |(host, _)| host).to_owned())
    }

    async fn read(&self) -> Result<Lease, ApiError> {
        self.cluster.lease(&self.lease.namespace, &self.lease.name).await
    }

    fn is_ours(&self, lease: &Lease) -> bool {
        lease.spec.as_ref().and_then(|spec| spec.holder_identity.as_ref()) == Some(&self.identity)
    }

    /// One look at the Lease. `outgoing` is left in it by a standby; a leader gets back what was left there.
    async fn step(
        &self,
        seen: &mut (Option<LeaseSpec>, Instant),
        outgoing: &Pushes,
    ) -> Result<Option<Pushes>, ApiError> {
        let began = Instant::now();
        let mut lease = self.read().await?;
        if lease.spec != seen.0 {
            *seen = (lease.spec.clone(), Instant::now());
        }
        let ours = self.is_ours(&lease);
        if !ours {
            *lock(&self.renewed) = None;
        }
        let spec = lease.spec.get_or_insert_default();
        lock(&self.holder).clone_from(&spec.holder_identity);
        let duration = Duration::from_secs(
            spec.lease_duration_seconds.and_then(|seconds| seconds.try_into().ok()).unwrap_or(LEASE_SECONDS.into()),
        );
        let free = spec.holder_identity.as_deref().is_none_or(str::is_empty) || seen.1.elapsed() > duration;
        let annotations = lease.metadata.annotations.get_or_insert_default();
        let mut pushes = annotations.remove(PUSHES_ANNOTATION).map(|text| Pushes::from_text(&text)).unwrap_or_default();
        if !ours && !free {
            pushes.merge(outgoing.clone());
            annotations.insert(PUSHES_ANNOTATION.into(), pushes.to_text());
            let delivered = outgoing.is_empty() || self.cluster.store_lease(&self.lease.namespace, &lease).await?;
            return Ok(delivered.then(Pushes::default));
        }
        if ours && pushes.is_empty() && lock(&self.renewed).is_some_and(|at| at.elapsed() < RENEW_AFTER) {
            return Ok(None);
        }
        let now = Some(MicroTime(jiff::Timestamp::now()));
        if !ours {
            spec.acquire_time.clone_from(&now);
            spec.lease_transitions = Some(spec.lease_transitions.map_or(0, |count| count.saturating_add(1)));
        }
        spec.holder_identity = Some(self.identity.clone());
        spec.renew_time = now;
        spec.lease_duration_seconds = Some(LEASE_SECONDS.into());
        if !self.cluster.store_lease(&self.lease.namespace, &lease).await? {
            return Ok(None);
        }
        *lock(&self.renewed) = Some(began);
        pushes.merge(outgoing.clone());
        Ok(Some(pushes))
    }

    /// Lets a standby take over at once.
    pub(super) async fn resign(&self) {
        *lock(&self.renewed) = None;
        let release = async {
            loop {
                let mut lease = self.read().await?;
                let ours = self.is_ours(&lease);
                lease.spec.get_or_insert_default().holder_identity = None;
                if !ours || self.cluster.store_lease(&self.lease.namespace, &lease).await? {
                    return Ok::<_, ApiError>(());
                }
            }
        };
        if !matches!(tokio::time::timeout(CALL_TIMEOUT / 2, release).await, Ok(Ok(()))) {
            tracing::warn!("the Lease could not be released; it runs out in {LEASE_SECONDS} s");
        }
    }

    /// It never ends.
    pub(super) async fn take_part(&self, requests: &Requests) -> String {
        let name = format!("{}/{}", self.lease.namespace, self.lease.name);
        let (mut seen, mut last_state) = ((None, Instant::now()), None);
        loop {
            let outgoing = if self.leads() { Pushes::default() } else { requests.take() };
            let step = tokio::time::timeout(CALL_TIMEOUT, self.step(&mut seen, &outgoing)).await;
            let state = match &step {
                Ok(Err(error)) => Err(error.problem(&format!("use the Lease {name}")).to_string()),
                Err(_) => Err(format!("the API server does not answer about the Lease {name}")),
                Ok(Ok(_)) if self.leads() => Ok(format!("this replica holds the Lease {name}")),
                Ok(Ok(_)) => Ok(format!("another replica holds the Lease {name}; this one stands by")),
            };
            if last_state.as_ref() != Some(&state) {
                match &state {
                    Ok(text) => tracing::info!("{text}"),
                    Err(text) => tracing::error!("{text}"),
                }
                last_state = Some(state);
            }
            requests.add(step.ok().and_then(Result::ok).flatten().unwrap_or(outgoing));
            tokio::time::sleep(LOOK_EVERY).await;
        }
    }
}
