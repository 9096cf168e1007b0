//! `docs/flags.md` is made from the flags themselves. `UPDATE_DOCS=1 cargo test` rewrites it.

use clap::{Arg, Command};

const NONE: &str = "none";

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
        .unwrap_or_else(|| if arg.is_required_set() { "required" } else { NONE }.into());
    let choices = if is_switch { Vec::new() } else { arg.get_possible_values() };
    let choices: Vec<_> = choices.iter().map(|value| format!("`{}`", value.get_name())).collect();
    let choices = if choices.is_empty() { String::new() } else { format!(": {}", choices.join(", ")) };
    let variable = arg.get_env().map_or(NONE.into(), |name| format!("`{}`", name.display()));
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
    head + if shares_flags { "It takes the flags of [`run`](#run).\n" } else { "" } + &tables.collect::<String>()
}

const INTRODUCTION: &str = "# Flags

<!-- Generated; `UPDATE_DOCS=1 cargo test` rewrites it. -->

```sh
tagwright run --interval 5m --match-application-label team=shop
IMAGE_UPDATER_INTERVAL=5m tagwright run
```

Some flags also have an environment variable. If both are set, the flag wins. A variable that is empty or unusable gives
the default. Defaults marked v1 apply when `--metrics-bind-address` is given, as in
[the Deployment of Argo CD Image Updater v1](migrating.md#defaults-follow-your-version).
";

const SYNTAX: &str = "
## How arguments are read

Arguments are read as Argo CD Image Updater reads them, except in the last two rows.

| You write | It means |
|---|---|
| `--loglevel debug run` | A flag may come before the subcommand |
| `--dry-run=false` | Off. Every switch takes `=true` or `=false` |
| `--dry-run false` | On, with a warning, because the `=` is missing |
| An empty value | The default, except in the next four rows |
| An empty path of a configuration file | No file is read |
| `--health-probe-bind-address=` | No probes |
| `--metrics-bind-address=` | `:8080` |
| `--tlsminversion=` | 1.2 |
| A negative port or limit | 0 |
| `--match-application-name=` | No Application matches, with a warning. In Argo CD Image Updater, all match |
| A word that belongs to no flag | An error. The daemon in a Pod only warns, and starts |
";

#[test]
fn the_flag_reference_is_current() {
    let idle = super::legacy::FLAGS.map(|(name, variable, _, why)| {
        format!("| `--{name}` | {} | {why} |\n", variable.map_or(NONE.into(), |name| format!("`{name}`")))
    });
    let command = super::command();
    let mut commands: Vec<_> = command.get_subcommands().collect();
    commands.sort_by_key(|command| (command.get_name() != "run", command.get_display_order()));
    let text = format!(
        "{INTRODUCTION}{}{SYNTAX}\n## Accepted without effect\n\n\
         tagwright accepts these flags of Argo CD Image Updater, so that its Deployment starts unchanged.\n\n\
         | Flag | Variable | Why it has no effect |\n|---|---|---|\n{}",
        commands.into_iter().map(section).collect::<String>(),
        idle.concat(),
    );
    crate::assert_generated("docs/flags.md", &text);
}
