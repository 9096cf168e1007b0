//! `test`: which tag a rule would choose for one image, with no Application.

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use super::Stop;
use super::logging::{self, Format, Verbosity};
use crate::argocd::Cluster;
use crate::credentials::{Keyring, LoginCache, Store};
use crate::cycle::{Question, choose};
use crate::model::{CredentialSource, Version, split_reference};
use crate::registry::{Config, Registries, Session};
use crate::rules::{ImageRule, RuleFlags};
use crate::select::{self, Decision};

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Args {
    /// The image; a tag on it is taken as the current one
    image: String,
    /// The version range or, for the strategy digest, the tag to follow
    #[arg(long, value_name = "RANGE")]
    semver_constraint: Option<String>,
    /// semver, compatible, newest-build, alphabetical, numeric or digest
    #[arg(long, value_name = "NAME", default_value = "semver")]
    update_strategy: String,
    /// `regexp:` and the expression that tags must match
    #[arg(long, value_name = "FILTER")]
    allow_tags: Option<String>,
    /// The part of --allow-tags to order by, such as `$1`
    #[arg(long, value_name = "TEMPLATE")]
    extract: Option<String>,
    /// Only images of this age, such as 24h
    #[arg(long, value_name = "DURATION")]
    min_age: Option<String>,
    /// Tags to pass over: a glob, or `regexp:` and an expression
    #[arg(long, value_name = "FILTER")]
    ignore_tags: Vec<String>,
    /// Platforms, as os/arch[/variant]
    #[arg(long, value_name = "PLATFORM")]
    platforms: Vec<String>,
    /// A source of credentials, as in the annotation pull-secret
    #[arg(long, value_name = "SOURCE")]
    credentials: Option<String>,
    /// Requests a second
    #[arg(long, value_name = "COUNT")]
    rate_limit: Option<i64>,
    /// The registries' settings; the file may be missing
    #[arg(long, value_name = "PATH", default_value = "/app/config/registries.conf")]
    registries_conf_path: PathBuf,
    /// The cluster that holds the Secrets, if credentials name one
    #[arg(long, value_name = "PATH")]
    kubeconfig: Option<PathBuf>,
    /// Read no Secrets; Docker's config.json stands in
    #[arg(long)]
    disable_kubernetes: bool,
    #[arg(long, hide = true)]
    disable_kubernetes_events: bool,
    /// The least important messages to show; debug tells why each tag lost
    #[arg(long, value_name = "LEVEL", default_value = "debug", ignore_case = true)]
    loglevel: Verbosity,
}

pub(super) async fn run(args: Args) -> Result<ExitCode, Stop> {
    logging::start(args.loglevel, Format::Text);
    let (name, version) = split_reference(&args.image);
    let current: Version =
        version.parse().map_err(|error| Stop::Failed(format!("{error}; give a range with --semver-constraint")))?;
    let flags = RuleFlags {
        image: name,
        constraint: args.semver_constraint.as_deref(),
        update_strategy: Some(&args.update_strategy),
        allow_tags: args.allow_tags.as_deref(),
        extract: args.extract.as_deref(),
        min_age: args.min_age.as_deref(),
        ignore_tags: &args.ignore_tags,
        platforms: &args.platforms,
        credentials: args.credentials.as_deref(),
    };
    let rule = flags.rule().map_err(|problem| Stop::Failed(problem.to_string()))?;
    let Some(ImageRule { image, .. }) = rule.for_image() else {
        return Err(Stop::Usage("`test` takes one image, and no wildcard".into()));
    };
    let config = super::flags::configuration(&args.registries_conf_path, Config::parse)
        .map_err(Stop::Usage)?
        .with_limit(args.rate_limit);
    let source = rule.pull_secret.as_deref().cloned().or_else(|| config.credentials(image));
    let store = match source {
        Some(CredentialSource::Secret(..) | CredentialSource::PullSecret(_)) if !args.disable_kubernetes => {
            Some(Arc::new(Cluster::connect(args.kubeconfig.as_deref(), None).await.map_err(Stop::Failed)?)
                as Arc<dyn Store>)
        }
        _ => None,
    };
    let http = Arc::<crate::net::Http>::default();
    let keyring = Keyring::new(store, Arc::new(LoginCache::new(http.clone())));
    let session = Session::new(Arc::new(Registries::new(http)), Arc::new(config), Arc::new(keyring));
    let (mut questions, now) = ([Question::of_image(&rule, image, &current)], jiff::Timestamp::now());
    let Some(choice) = choose(&session, &mut questions, now).await.pop().transpose()? else {
        return Ok(ExitCode::FAILURE);
    };
    let kept = if let Decision::Move(to) = &choice.decision { to } else { &current };
    for (tag, rejection) in select::rejections(&questions[0].query(now), &choice) {
        tracing::debug!("{tag}: {rejection}");
    }
    match choice.decision {
        Decision::Unknowable => return Err(Stop::Failed(choice.reason)),
        Decision::Move(_) | Decision::Stay => {
            tracing::info!("latest image according to constraint is {} ({})", kept.after(name), choice.reason)
        }
        _ => tracing::info!("no newer version of image found ({})", choice.reason),
    }
    Ok(ExitCode::SUCCESS)
}
