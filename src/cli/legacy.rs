//! Flags of the incumbent's that mean nothing here. Each is accepted, and says so once.

use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Command};

const BY_HOST: &str = "work is bounded for each host";

/// The flag, its variable, whether it is a switch, and why it has no effect.
pub(super) const FLAGS: [(&str, Option<&str>, bool, &str); 7] = [
    ("warmup-cache", None, true, "the first cycle fills the caches"),
    ("max-concurrency", None, false, BY_HOST),
    ("max-concurrent-apps", Some("MAX_CONCURRENT_APPS"), false, BY_HOST),
    ("max-concurrent-reconciles", Some("MAX_CONCURRENT_RECONCILES"), false, BY_HOST),
    ("max-concurrent-updaters", Some("MAX_CONCURRENT_UPDATERS"), false, BY_HOST),
    ("argocd-grpc-web", Some("ARGOCD_GRPC_WEB"), true, "Argo CD's API is spoken to over REST"),
    ("exec-timeout", Some("ARGOCD_EXEC_TIMEOUT"), false, "git's waits have fixed limits"),
];

pub(super) fn add(command: Command) -> Command {
    command.args(FLAGS.map(|(name, variable, is_switch, _)| {
        let arg = Arg::new(name).long(name).hide(true).hide_env_values(true);
        let arg =
            if is_switch { arg.value_parser(clap::value_parser!(bool)) } else { arg.allow_negative_numbers(true) };
        variable.into_iter().fold(arg, Arg::env)
    }))
}

/// A line for each that was given, unless its value asks for what happens anyway.
pub(super) fn notices(matches: &ArgMatches) -> Vec<String> {
    let notice = |(name, variable, _, why): (&str, Option<&str>, bool, &str)| {
        let value = matches.try_get_raw(name).ok()??.next()?;
        let spelt = if matches.value_source(name)? == ValueSource::EnvVariable {
            variable?.to_owned()
        } else {
            format!("--{name}")
        };
        (value != "false").then(|| format!("{spelt} has no effect: {why}"))
    };
    FLAGS.into_iter().filter_map(notice).collect()
}
