//! The daemon's flags. Their defaults are the incumbent's v0.18, or its v1 once `--metrics-bind-address` is given.

use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use jiff::tz::TimeZone;

use super::Stop;
use crate::daemon::{Address, Cadence, LeaseName, Tls, TlsVersion, WebhookKind, Webhooks};
use crate::model::Crontab;

const POD_NAMESPACE_FILE: &str = "/var/run/secrets/kubernetes.io/serviceaccount/namespace";

#[derive(Debug, Clone, Copy)]
enum Interval {
    Never,
    After(Duration),
}

/// Go also takes a sign, and a point with digits on one side only.
fn interval(text: &str) -> Result<Interval, humantime::DurationError> {
    let mut spelt = String::new();
    let mut characters = text.trim().trim_start_matches(['-', '+']).chars().peekable();
    while let Some(character) = characters.next() {
        let follows_digit = spelt.ends_with(|last: char| last.is_ascii_digit());
        match (character, follows_digit, characters.peek().is_some_and(char::is_ascii_digit)) {
            ('.', false, true) => spelt.push_str("0."),
            ('.', true, false) => {}
            _ => spelt.push(character),
        }
    }
    let length = humantime::parse_duration(&spelt)?;
    Ok(if text.trim().starts_with('-') { Interval::Never } else { Interval::After(length) })
}

/// For a port or a limit that 0 turns off. A negative number does so too.
fn zero_or_more<T: TryFrom<i64>>(text: &str) -> Result<T, &'static str> {
    let number: i64 = text.parse().map_err(|_| "use a whole number")?;
    number.max(0).try_into().map_err(|_| "it is too large")
}

/// `[host]:port`, or `0` for none.
pub(super) fn bind_address(text: &str) -> Result<Address, &'static str> {
    let (host, port) = text.rsplit_once(':').unwrap_or(("", text));
    let host = host.trim_matches(['[', ']']).replace("localhost", "127.0.0.1");
    let host = (!host.is_empty()).then(|| host.parse()).transpose().ok();
    host.zip(port.parse().ok())
        .map(|(host, port)| Address { host, port })
        .ok_or("use `:PORT`, `IP:PORT`, or `0` for none")
}

#[derive(Args)]
#[command(next_help_heading = "The daemon")]
pub(super) struct Serving {
    /// The wait after each cycle. With 0 there is one cycle, and with a negative one only webhooks
    #[arg(long, env = "IMAGE_UPDATER_INTERVAL", value_name = "DURATION", default_value = "2m", value_parser = interval, allow_hyphen_values = true)]
    interval: Interval,
    /// Run cycles by this crontab expression instead; changes to Applications then wait for it too
    #[arg(long, env = "IMAGE_UPDATER_SCHEDULE", value_name = "CRONTAB")]
    schedule: Option<String>,
    /// The time zone of --schedule, such as Europe/Berlin
    #[arg(
        long,
        visible_alias = "timezone",
        env = "IMAGE_UPDATER_SCHEDULE_TIMEZONE",
        value_name = "ZONE",
        default_value = "UTC"
    )]
    schedule_timezone: String,
    /// Write only while holding a Lease, so that other replicas can stand by [default: false; v1: true]
    #[arg(long, alias = "leader-elect")]
    leader_election: Option<bool>,
    /// The Lease's name
    #[arg(long, value_name = "NAME", default_value = "c21b75f2.argoproj.io")]
    leader_election_id: String,
    /// The Lease's namespace [default: the pod's, or else Argo CD's]
    #[arg(long, value_name = "NAME")]
    leader_election_namespace: Option<String>,
    /// Listen only on this address [default: all]
    #[arg(long, value_name = "IP")]
    listen_address: Option<IpAddr>,
    /// The port of /healthz, /readyz and /status; 0 for none [default: 8080; v1: 8081]
    #[arg(long, value_name = "PORT", value_parser = zero_or_more::<u16>)]
    health_port: Option<u16>,
    /// The same as an address, such as `:8081`
    #[arg(long, value_name = "ADDRESS", value_parser = bind_address)]
    health_probe_bind_address: Option<Address>,
    /// The port of /metrics and /status; 0 for none
    #[arg(long, value_name = "PORT", default_value_t = 8081, value_parser = zero_or_more::<u16>)]
    metrics_port: u16,
    /// The same as an address, such as `:8443`. Giving it selects the defaults marked v1
    #[arg(long, value_name = "ADDRESS", value_parser = bind_address)]
    metrics_bind_address: Option<Address>,
    /// Serve metrics over TLS, to tokens that may get /metrics [default: false; v1: true]
    #[arg(long)]
    metrics_secure: Option<bool>,
    /// Serve the read-only page here, such as `127.0.0.1:8090`. It has no login of its own
    #[arg(long, env = "TAGWRIGHT_UI_ADDRESS", value_name = "HOST:PORT", value_parser = bind_address)]
    ui_address: Option<Address>,
    /// Fail /healthz when a cycle has run for this long
    #[arg(long, value_name = "DURATION", default_value = "45m", value_parser = humantime::parse_duration)]
    hang_after: Duration,
    /// Forget what no cycle has used for this long, if that is sooner than usual. Keep it above the time between cycles
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    pub(super) max_cache_lifetime: Option<Duration>,
    #[command(flatten)]
    webhooks: WebhookFlags,
}

#[derive(Args)]
#[command(next_help_heading = "Webhooks")]
struct WebhookFlags {
    /// Take registries' webhooks on /webhook
    #[arg(long, env = "ENABLE_WEBHOOK")]
    enable_webhook: bool,
    /// Their port [default: 8082; 8080 for the subcommand `webhook`]
    #[arg(long, env = "WEBHOOK_PORT", value_name = "PORT", value_parser = zero_or_more::<u16>)]
    webhook_port: Option<u16>,
    /// Cycles an hour that webhooks may start; 0 for no limit
    #[arg(long, env = "WEBHOOK_RATELIMIT_ALLOWED", value_name = "COUNT", default_value_t = 0, value_parser = zero_or_more::<u32>)]
    webhook_ratelimit_allowed: u32,
    /// Refuse the types that have no secret [default: once any secret is set; v1: true]
    #[arg(long, env = "WEBHOOK_REQUIRE_SECRET")]
    webhook_require_secret: Option<bool>,
    /// The secret for the type docker.io
    #[arg(long, env = "DOCKER_WEBHOOK_SECRET", value_name = "SECRET", hide_env_values = true)]
    docker_webhook_secret: Option<String>,
    /// The secret for the type ghcr.io
    #[arg(long, env = "GHCR_WEBHOOK_SECRET", value_name = "SECRET", hide_env_values = true)]
    ghcr_webhook_secret: Option<String>,
    /// The secret for the type quay.io
    #[arg(long, env = "QUAY_WEBHOOK_SECRET", value_name = "SECRET", hide_env_values = true)]
    quay_webhook_secret: Option<String>,
    /// The secret for the type harbor
    #[arg(long, env = "HARBOR_WEBHOOK_SECRET", value_name = "SECRET", hide_env_values = true)]
    harbor_webhook_secret: Option<String>,
    /// The secret for the type acr
    #[arg(long, env = "ACR_WEBHOOK_SECRET", value_name = "SECRET", hide_env_values = true)]
    acr_webhook_secret: Option<String>,
    /// The secret for the type aliyun-acr
    #[arg(long, env = "ALIYUN_ACR_WEBHOOK_SECRET", value_name = "SECRET", hide_env_values = true)]
    aliyun_acr_webhook_secret: Option<String>,
    /// The secret for the type cloudevents
    #[arg(long, env = "CLOUDEVENTS_WEBHOOK_SECRET", value_name = "SECRET", hide_env_values = true)]
    cloudevents_webhook_secret: Option<String>,
    /// The secret for the type distribution
    #[arg(long, env = "DISTRIBUTION_WEBHOOK_SECRET", value_name = "SECRET", hide_env_values = true)]
    distribution_webhook_secret: Option<String>,
    /// Take webhooks over plain HTTP [default: true; v1: false]
    #[arg(long, env = "DISABLE_TLS")]
    disable_tls: Option<bool>,
    /// The folder with tls.crt and tls.key; without them, a self-signed certificate is made
    #[arg(long, value_name = "PATH", default_value = "/app/config/tls")]
    tls_dir: PathBuf,
    /// The oldest TLS version to serve
    #[arg(long, env = "TLS_MIN_VERSION", value_name = "VERSION", default_value = "1.3", ignore_case = true)]
    tlsminversion: TlsVersion,
    /// The newest TLS version to serve
    #[arg(long, env = "TLS_MAX_VERSION", value_name = "VERSION", default_value = "1.3", ignore_case = true)]
    tlsmaxversion: TlsVersion,
    /// The cipher suites for TLS 1.2, separated by colons
    #[arg(long, env = "TLS_CIPHERS", value_name = "NAMES", value_delimiter = ':')]
    tlsciphers: Vec<String>,
    /// Offer HTTP/2 over TLS
    #[arg(long)]
    enable_http2: bool,
}

/// The namespace of the pod that this runs in, if it does.
pub(super) fn pod_namespace() -> Option<String> {
    let name = std::env::var("POD_NAMESPACE")
        .ok()
        .filter(|name| !name.is_empty())
        .or_else(|| std::fs::read_to_string(POD_NAMESPACE_FILE).ok())?;
    Some(name.trim().to_owned())
}

impl Serving {
    pub(super) fn is_v1(&self) -> bool {
        self.metrics_bind_address.is_some()
    }

    /// `None` means one cycle and an exit, which is what `--interval 0` meant in v0.18.
    pub(super) fn cadence(&self) -> Result<Option<Cadence>, Stop> {
        let Some(schedule) = &self.schedule else {
            return Ok(match self.interval {
                Interval::Never => Some(Cadence::WebhooksOnly),
                Interval::After(Duration::ZERO) => self.is_v1().then_some(Cadence::AtStart),
                Interval::After(interval) => Some(Cadence::Interval(interval)),
            });
        };
        let prefixed = schedule
            .trim()
            .strip_prefix("CRON_TZ=")
            .or_else(|| schedule.trim().strip_prefix("TZ="))
            .and_then(|rest| rest.split_once(' '));
        let (zone, expression) = prefixed.unwrap_or((&self.schedule_timezone, schedule));
        let zone = TimeZone::get(zone)
            .map_err(|_| Stop::Usage(format!("`{zone}` is not a time zone; use a name such as Europe/Berlin")))?;
        let crontab = Crontab::new(expression, zone).map_err(|why| Stop::Usage(format!("--schedule: {why}")))?;
        Ok(Some(Cadence::Schedule(Box::new(crontab))))
    }

    pub(super) fn lease(&self, argocd_namespace: &str) -> Option<LeaseName> {
        let namespace = self.leader_election_namespace.clone().filter(|name| !name.is_empty()).or_else(pod_namespace);
        let lease = LeaseName {
            namespace: namespace.unwrap_or_else(|| argocd_namespace.to_owned()),
            name: self.leader_election_id.clone(),
        };
        self.leader_election.unwrap_or(self.is_v1()).then_some(lease)
    }

    fn address(&self, given: Option<Address>, port: u16) -> Option<Address> {
        let Address { host, port } = given.unwrap_or(Address { host: None, port });
        (port != 0).then_some(Address { host: host.or(self.listen_address), port })
    }

    /// The subcommand `webhook` has its probe on the webhooks' own port, unless it is given another.
    pub(super) fn probes(&self, webhooks_only: bool) -> Option<Address> {
        let usual = if webhooks_only {
            0
        } else if self.is_v1() {
            8081
        } else {
            8080
        };
        self.address(self.health_probe_bind_address, self.health_port.unwrap_or(usual))
    }

    /// The address, and whether it is guarded.
    pub(super) fn metrics(&self) -> (Option<Address>, bool) {
        let address = self.address(self.metrics_bind_address, self.metrics_port);
        (address, address.is_some() && self.metrics_secure.unwrap_or(self.is_v1()))
    }

    pub(super) fn page(&self) -> Option<Address> {
        self.address(self.ui_address, 0)
    }

    pub(super) fn hang_after(&self) -> Duration {
        self.hang_after
    }

    pub(super) fn tls(&self) -> Tls {
        let flags = &self.webhooks;
        let ciphers = flags.tlsciphers.iter().map(|name| name.trim().to_owned());
        Tls {
            folder: flags.tls_dir.clone(),
            versions: flags.tlsminversion..=flags.tlsmaxversion,
            ciphers: ciphers.filter(|name| !name.is_empty()).collect(),
            http2: flags.enable_http2,
        }
    }

    /// Whether webhooks get a self-signed certificate that nobody has asked for.
    pub(super) fn has_unasked_tls(&self) -> bool {
        let flags = &self.webhooks;
        self.is_v1() && flags.disable_tls.is_none() && !flags.tls_dir.join("tls.crt").exists()
    }

    pub(super) fn webhooks(&self, webhooks_only: bool) -> Option<Webhooks> {
        let flags = &self.webhooks;
        if !flags.enable_webhook && !webhooks_only {
            return None;
        }
        let address = self.address(None, flags.webhook_port.unwrap_or(if webhooks_only { 8080 } else { 8082 }))?;
        let secrets = [
            (WebhookKind::Docker, &flags.docker_webhook_secret),
            (WebhookKind::Ghcr, &flags.ghcr_webhook_secret),
            (WebhookKind::Quay, &flags.quay_webhook_secret),
            (WebhookKind::Harbor, &flags.harbor_webhook_secret),
            (WebhookKind::Acr, &flags.acr_webhook_secret),
            (WebhookKind::AliyunAcr, &flags.aliyun_acr_webhook_secret),
            (WebhookKind::Cloudevents, &flags.cloudevents_webhook_secret),
            (WebhookKind::Distribution, &flags.distribution_webhook_secret),
        ];
        let given = |(kind, secret): (WebhookKind, &Option<String>)| {
            Some((kind, secret.as_deref().map(str::trim).filter(|secret| !secret.is_empty())?.into()))
        };
        let secrets: std::collections::HashMap<_, _> = secrets.into_iter().filter_map(given).collect();
        Some(Webhooks {
            address,
            tls: !flags.disable_tls.unwrap_or(!self.is_v1()),
            require_secret: flags.webhook_require_secret.unwrap_or(self.is_v1() || !secrets.is_empty()),
            require_kind: self.is_v1(),
            per_hour: flags.webhook_ratelimit_allowed,
            secrets,
        })
    }
}

#[cfg(test)]
#[test]
fn an_interval_is_read_as_go_reads_it() {
    for (text, seconds) in [("0", 0), ("+2m", 120), ("1.5h", 5400), (".5m", 30), ("1h.5m", 3630), ("1.m30s", 90)] {
        assert!(matches!(interval(text), Ok(Interval::After(length)) if length.as_secs() == seconds), "{text}");
    }
    assert!(matches!(interval("-1s"), Ok(Interval::Never)) && interval("2").is_err() && interval(".m").is_err());
}
