//! `demo --serve`: the daemon and its page, on the sample fleet.

use std::process::ExitCode;
use std::sync::{Arc, Once};
use std::time::Duration;

use crate::argocd::RulesFrom;
use crate::cli::{Stop, terminal};
use crate::cycle::{CycleSettings, Engine};
use crate::daemon::{self, Address, Cadence, Ended, Options, Tls, TlsVersion};
use crate::observe::Notices;

/// Long enough that what the first cycle has updated is still to be seen.
const INTERVAL: Duration = Duration::from_hours(1);

/// No flag or variable of `run` counts, so that nothing real is told of the demo. `note` is printed with the address.
pub(super) async fn serve(
    engine: Arc<Engine>,
    settings: CycleSettings,
    address: Address,
    note: String,
) -> Result<ExitCode, Stop> {
    let (stop, listener) = (terminal::interrupted()?, daemon::bind("the page", address).map_err(Stop::Usage)?);
    let (address, announced) = (listener.local_addr()?, Once::new());
    let options = Options {
        cadence: Cadence::Interval(INTERVAL),
        namespaces: vec![None],
        rules_from: RulesFrom::Annotations,
        resource_search: Vec::new(),
        scope: Arc::new(|_, _| true),
        shard: None,
        settings: Box::new(move || Ok(settings.clone())),
        // With the first result, the page has something to show.
        print: Box::new(move |_| {
            announced.call_once(|| drop(terminal::print(&format!("The page is at http://{address}/\n{note}"))))
        }),
        lease: None,
        probes: None,
        metrics: None,
        secure_metrics: false,
        webhooks: None,
        page: Some(listener),
        notices: Notices::default(),
        tls: Tls {
            folder: "".into(),
            versions: TlsVersion::Thirteen..=TlsVersion::Thirteen,
            ciphers: Vec::new(),
            http2: false,
        },
        hang_after: INTERVAL,
    };
    match daemon::run(engine, options, stop).await.map_err(Stop::Usage)? {
        Ended::Stopped => Ok(ExitCode::SUCCESS),
        Ended::Failed(why) => Err(Stop::Failed(why)),
    }
}
