//! Flags into validated settings, and one file for each subcommand.

mod arguments;
mod check;
mod daemon;
mod demo;
mod explain;
mod flags;
mod going_back;
mod legacy;
mod logging;
#[cfg(test)]
mod manual;
mod migration;
mod outdated;
#[cfg(test)]
mod reference;
mod run;
mod selector;
mod serving;
mod setup;
mod small;
mod stop;
mod table;
mod terminal;
mod test;
mod values;
mod words;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use self::stop::{Stop, exit_code};
use crate::cycle::OrderKind;

/// Keeps the container images of Argo CD Applications up to date.
#[derive(Parser)]
#[command(name = "tagwright", version, max_term_width = 110, args_override_self = true)]
#[command(after_help = "Exit codes: 0 all is well, 1 some image or Application failed, 2 bad usage or configuration.")]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// List the images and charts that are behind, with or without a rule. It writes nothing
    Outdated(outdated::Args),
    /// Look for new tags and write them back
    Run(run::Args),
    /// Show how each image of one Application is decided, and what would be written
    Explain(explain::Args),
    /// Find mistakes in annotations, resources and sources, without contacting a registry or a git host
    Check(check::Args),
    /// Undo the last change to an Application's versions, and skip what it brought
    Rollback(going_back::RollbackArgs),
    /// Remove an Application's `skip` marks and holds
    Resume(going_back::ResumeArgs),
    /// Update a sample Application, with no network, cluster or set-up
    Demo(demo::Args),
    /// Run the daemon on webhooks alone
    Webhook(run::Args),
    /// Show which tag a rule would choose for one image
    Test(test::Args),
    /// Render a commit message template for a sample Application
    Template(small::TemplateArgs),
    /// Show the version
    Version(small::VersionArgs),
    /// Print a shell's completion script
    Completion(small::CompletionArgs),
}

fn command() -> clap::Command {
    let with_legacy = ["run", "webhook", "explain", "check", "outdated"]
        .into_iter()
        .fold(Cli::command(), |command, name| command.mut_subcommand(name, legacy::add));
    // They take every flag of `run`, so that one set of arguments serves all, but show only those that they use.
    let daemons = ["The daemon", "Webhooks"];
    let shown = |command: clap::Command, unused: &[&str]| {
        command.mut_args(|arg| {
            let is_of_a_run = ["once", "dry_run", "disable_kube_events", "notify"].contains(&arg.get_id().as_str());
            let is_unused =
                arg.get_help_heading().is_some_and(|heading| daemons.contains(&heading) || unused.contains(&heading));
            if is_of_a_run || is_unused { arg.hide(true) } else { arg }
        })
    };
    let command = with_legacy.mut_subcommand("explain", |explain| shown(explain, &[]));
    let command = command.mut_subcommand("outdated", |command| shown(outdated::with_formats(command), &[]));
    arguments::with_go_switches(command.mut_subcommand("check", |check| shown(check, &["Registries and git"])))
}

/// The command, and what to tell the user about its flags and variables. Bad usage ends the process here.
fn parse() -> (Command, Vec<String>) {
    let command = command();
    let words = arguments::subcommand_first(&command, std::env::args_os().collect());
    let (words, mut notices) = words::respelt(&command, &words, serving::pod_namespace().is_some());
    let (command, ignored) = arguments::without_bad_variables(command, words.get(1).and_then(|word| word.to_str()));
    let matches = command.try_get_matches_from(words).unwrap_or_else(|error| arguments::without_urls(error).exit());
    for variable in ignored {
        notices.push(format!("the value of {variable} is not understood, so the default applies"));
    }
    notices.extend(matches.subcommand().into_iter().flat_map(|(_, flags)| legacy::notices(flags)));
    (Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit()).command, notices)
}

pub fn main() -> ExitCode {
    crate::runtime::limit_arenas();
    let (command, notices) = parse();
    if let Command::Run(args)
    | Command::Webhook(args)
    | Command::Explain(explain::Args { run: args, .. })
    | Command::Check(check::Args { run: args, .. })
    | Command::Outdated(outdated::Args { run: args, .. })
    | Command::Resume(going_back::ResumeArgs { run: args, .. })
    | Command::Rollback(going_back::RollbackArgs { common: going_back::ResumeArgs { run: args, .. }, .. }) = &command
    {
        args.logs.start();
        for notice in notices {
            tracing::warn!("{notice}");
        }
    }
    let result = tokio::runtime::Runtime::new().map_err(Stop::from).and_then(|runtime| {
        let result = runtime.block_on(async {
            match command {
                Command::Run(args) => match args.cadence()? {
                    Some(cadence) => daemon::run(args, cadence, false).await,
                    None => run::run(args).await,
                },
                Command::Webhook(args) => daemon::run(args, crate::daemon::Cadence::WebhooksOnly, true).await,
                Command::Explain(args) => explain::run(args).await,
                Command::Outdated(args) => outdated::run(args).await,
                Command::Check(args) => check::run(args).await,
                Command::Rollback(args) => going_back::run(args.common, OrderKind::Rollback(args.to)).await,
                Command::Resume(args) => going_back::run(args, OrderKind::Resume).await,
                Command::Demo(args) => demo::run(args).await,
                Command::Test(args) => test::run(args).await,
                Command::Template(args) => small::template(&args),
                Command::Version(args) => small::version(&args),
                Command::Completion(args) => small::completion(&args, self::command()),
            }
        });
        // A fetch that hangs must not keep the process alive.
        runtime.shutdown_timeout(std::time::Duration::from_secs(1));
        result
    });
    result.unwrap_or_else(|stop| {
        let (message, code) = match stop {
            Stop::Usage(message) => (message, 2),
            Stop::Failed(message) => (message, 1),
        };
        logging::fatal(&message);
        ExitCode::from(code)
    })
}
