//! The incumbent's habits on a command line: `--flag=false`, flags before the subcommand, and variables that may hold anything.

use std::ffi::OsString;

use clap::builder::BoolishValueParser;
use clap::error::{ContextKind, ContextValue};
use clap::{Arg, ArgAction, Command};

/// Every switch also takes `=true` or `=false`.
pub(super) fn with_go_switches(command: Command) -> Command {
    command.mut_subcommands(|subcommand| {
        subcommand.mut_args(|arg| {
            if arg.get_value_parser().type_id() != std::any::TypeId::of::<bool>() {
                return arg;
            }
            let arg = if matches!(arg.get_action(), ArgAction::SetTrue) {
                arg.default_value("false").hide_default_value(true)
            } else {
                arg
            };
            let arg = arg.action(ArgAction::Set).num_args(0..=1).require_equals(true).default_missing_value("true");
            arg.value_parser(BoolishValueParser::new()).value_name("BOOL").hide_possible_values(true)
        })
    })
}

/// A variable that is empty or unusable gives the default. The names of the unusable ones are returned.
pub(super) fn without_bad_variables(command: Command, subcommand: Option<&str>) -> (Command, Vec<String>) {
    let Some(name) = subcommand.filter(|name| command.find_subcommand(name).is_some()) else {
        return (command, Vec::new());
    };
    let mut ignored = Vec::new();
    let check = |arg: Arg| {
        let Some((variable, value)) =
            arg.get_env().and_then(|variable| Some((variable.to_owned(), std::env::var_os(variable)?)))
        else {
            return arg;
        };
        if !value.is_empty() && Command::new("").arg(arg.clone()).try_get_matches_from([""]).is_ok() {
            return arg;
        }
        ignored.extend((!value.is_empty()).then(|| variable.display().to_string()));
        arg.env(None)
    };
    (command.mut_subcommand(name, |subcommand| subcommand.mut_args(check)), ignored)
}

/// Moves the subcommand to the front. A word that is the value of a flag is not taken for it.
pub(super) fn subcommand_first(command: &Command, mut arguments: Vec<OsString>) -> Vec<OsString> {
    let flags = || command.get_subcommands().flat_map(Command::get_arguments);
    let takes_next = |word: &OsString| {
        let is_it = |arg: &&Arg| {
            arg.get_long().is_some_and(|long| *word == *format!("--{long}"))
                || arg.get_short().is_some_and(|short| *word == *format!("-{short}"))
        };
        flags().find(is_it).is_some_and(|arg| !arg.is_require_equals_set())
    };
    let is_subcommand = |&index: &usize| {
        (arguments[index] == "help" || command.find_subcommand(&arguments[index]).is_some())
            && !takes_next(&arguments[index - 1])
    };
    if let Some(index) = (1..arguments.len()).find(is_subcommand) {
        arguments[1..=index].rotate_right(1);
    }
    arguments
}

/// A URL that has strayed from its flag may be a secret, as that of `--notify` is.
pub(super) fn without_urls(mut error: clap::Error) -> clap::Error {
    if error.get(ContextKind::InvalidArg).is_some_and(|word| word.to_string().contains("://")) {
        error.insert(ContextKind::InvalidArg, ContextValue::String("[a URL]".into()));
        error.remove(ContextKind::Suggested);
    }
    error
}
