//! `docs/flags.md` is made from the flags themselves. `UPDATE_DOCS=1 cargo test` rewrites it.

use clap::{Arg, Command};

fn row(arg: &Arg) -> String {
    let is_switch = arg.is_require_equals_set();
    let value = if is_switch { None } else { arg.get_value_names().and_then(|names| names.first()) };
    let name = match (arg.get_long(), value) {
        (Some(long), Some(value)) => format!("--{long} {value}"),
        (Some(long), None) => format!("--{long}"),
        (None, _) => value.map_or_else(|| arg.get_id().as_str().to_uppercase(), ToString::to_string),
    };
    let help = arg.get_help().unwrap().to_string();
    let (help, told) = help
        .split_once(" [default: ")
        .map_or((&*help, None), |(help, default)| (help, Some(default.trim_end_matches(']').to_owned())));
    let default = told
        .or_else(|| arg.get_default_values().first().map(|value| format!("`{}`", value.display())))
        .unwrap_or_default();
    let choices = if is_switch { Vec::new() } else { arg.get_possible_values() };
    let choices: Vec<_> = choices.iter().map(|value| format!("`{}`", value.get_name())).collect();
    let choices = if choices.is_empty() { String::new() } else { format!(": {}", choices.join(", ")) };
    let variable = arg.get_env().map(|name| format!("`{}`", name.display())).unwrap_or_default();
    format!("| `{name}` | {variable} | {default} | {help}{choices} |\n")
}

fn section(command: &Command) -> String {
    let head = format!("\n## `{}`\n\n{}.\n", command.get_name(), command.get_about().unwrap());
    let shares_flags =
        matches!(command.get_name(), "explain" | "check" | "webhook" | "outdated" | "rollback" | "resume");
    let args: Vec<_> = command
        .get_arguments()
        .filter(|arg| {
            !arg.is_hide_set()
                && (!shares_flags
                    || arg.is_positional()
                    || matches!(
                        arg.get_id().as_str(),
                        "migration" | "fail_on" | "all" | "suggest" | "exit_code" | "alias" | "to"
                    )
                    || (command.get_name(), arg.get_id().as_str()) == ("outdated", "format"))
        })
        .collect();
    let tables = args.chunk_by(|a, b| a.get_help_heading() == b.get_help_heading()).map(|group| {
        let heading = group[0].get_help_heading().map(|heading| format!("\n### {heading}\n")).unwrap_or_default();
        format!(
            "{heading}\n| Flag | Variable | Default | Meaning |\n|---|---|---|---|\n{}",
            group.iter().map(|arg| row(arg)).collect::<String>()
        )
    });
    head + if shares_flags { "It takes the flags of `run`.\n" } else { "" } + &tables.collect::<String>()
}

#[test]
fn the_flag_reference_is_current() {
    let idle = super::legacy::FLAGS.map(|(name, variable, _, why)| {
        format!("| `--{name}` | {} | {why} |\n", variable.map(|name| format!("`{name}`")).unwrap_or_default())
    });
    let text = format!(
        "# Flags\n\n<!-- Generated; `UPDATE_DOCS=1 cargo test` rewrites it. -->\n\n\
         A flag beats its variable, and a variable that is empty or unusable gives the default. Flags may stand before the\n\
         subcommand. Defaults marked v1 apply once `--metrics-bind-address` is given.\n\n\
         Arguments mean what they do to Argo CD Image Updater:\n\n\
         - Every switch also takes `=true` or `=false`. Without the `=` it is on, so `--dry-run false` is a dry run, with a warning.\n\
         - An empty value means the default. But an empty path of a configuration file means no file, `--health-probe-bind-address=`\n  \
         no probes, `--metrics-bind-address=` `:8080`, and `--tlsminversion=` 1.2. A negative port or limit means 0.\n\
         - An empty `--match-application-name` matches no Application, with a warning. There it matches all.\n\
         - A word that belongs to no flag is an error. But the daemon in a pod warns of it, and starts.\n\
         {}\n## Accepted without effect\n\n| Flag | Variable | Why |\n|---|---|---|\n{}",
        super::command().get_subcommands().map(section).collect::<String>(),
        idle.concat(),
    );
    crate::assert_generated("docs/flags.md", &text);
}
