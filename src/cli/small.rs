//! `template`, `version` and `completion`.

use std::path::PathBuf;
use std::process::ExitCode;

use super::{Stop, terminal};
use crate::deliver::CommitTemplate;

/// Set by the release build.
const COMMIT: Option<&str> = option_env!("TAGWRIGHT_COMMIT");

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct TemplateArgs {
    /// The template's file [default: the built-in one]
    path: Option<PathBuf>,
}

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct VersionArgs {
    /// Print only the version
    #[arg(long)]
    short: bool,
}

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct CompletionArgs {
    /// The shell to complete for
    shell: clap_complete::Shell,
    #[arg(long, hide = true)]
    no_descriptions: bool,
}

fn print(text: &str) -> Result<ExitCode, Stop> {
    Ok(terminal::print_exactly(text).map(|()| ExitCode::SUCCESS)?)
}

pub(super) fn template(args: &TemplateArgs) -> Result<ExitCode, Stop> {
    let read = |path: &PathBuf| std::fs::read_to_string(path).map_err(|error| format!("{}: {error}", path.display()));
    let text = args.path.as_ref().map(read).transpose();
    let sample = text.and_then(|text| CommitTemplate::parse(&text.unwrap_or_default())?.sample());
    print(&(sample.map_err(|why| Stop::Usage(format!("the template cannot be used: {why}")))? + "\n"))
}

pub(super) fn version(args: &VersionArgs) -> Result<ExitCode, Stop> {
    let commit = COMMIT.filter(|commit| commit.len() >= 7).unwrap_or("0000000");
    let version = format!("v{}+{commit:.7}", env!("CARGO_PKG_VERSION"));
    let platform = format!("{}/{}", std::env::consts::OS, crate::model::Platform::own().architecture);
    print(&if args.short {
        format!("{version}\n")
    } else {
        format!("tagwright: {version}\n  GitCommit: {commit}\n  Platform: {platform}\n")
    })
}

pub(super) fn completion(args: &CompletionArgs, mut command: clap::Command) -> Result<ExitCode, Stop> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, "tagwright", &mut script);
    print(&String::from_utf8_lossy(&script))
}
