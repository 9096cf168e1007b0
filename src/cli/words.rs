//! Words of a command line that Go's flag parser takes and ours would not, put into our spelling.

use std::ffi::OsString;

use clap::{Arg, Command};

use super::flags::DEFAULT_AUTHOR;

/// A file with nothing in it.
const NO_FILE: &str = "/dev/null";

/// What an empty value means to the incumbent. With `None`, it is as if the flag were not given.
const WHEN_EMPTY: [(&str, Option<&str>); 12] = [
    ("argocd-auth-token", None),
    ("git-commit-email", Some(DEFAULT_AUTHOR[1])),
    ("git-commit-message-path", Some(NO_FILE)),
    ("git-commit-method", Some("git")),
    ("git-commit-signing-method", Some("openpgp")),
    ("git-commit-user", Some(DEFAULT_AUTHOR[0])),
    ("health-probe-bind-address", Some("0")),
    ("kubeconfig", None),
    ("metrics-bind-address", Some(":8080")),
    ("registries-conf-path", Some(NO_FILE)),
    ("tlsmaxversion", Some("1.3")),
    ("tlsminversion", Some("1.2")),
];

/// The flag that `word` names, and the value after its `=`.
fn flag_in<'a>(command: &'a Command, word: &'a OsString) -> Option<(&'a Arg, Option<&'a str>)> {
    let word = word.to_str()?;
    let (name, value) = word.split_once('=').map_or((word, None), |(name, value)| (name, Some(value)));
    let is_named = |arg: &&Arg| match name.strip_prefix("--") {
        Some(long) => arg.get_long() == Some(long) || arg.get_all_aliases().unwrap_or_default().contains(&long),
        None => arg.get_short().is_some_and(|short| word.starts_with(&format!("-{short}"))),
    };
    let arg = command.get_arguments().find(is_named)?;
    let attached = word.get(2..).filter(|rest| !word.starts_with("--") && !rest.is_empty());
    Some((arg, value.or(attached)))
}

fn boolean(word: &OsString) -> Option<bool> {
    word.to_str()?.to_ascii_lowercase().parse().ok()
}

fn is_plain(word: &OsString) -> bool {
    !word.as_encoded_bytes().starts_with(b"-")
}

/// `words` has the subcommand first. Also gives what to tell the user.
pub(super) fn respelt(command: &Command, words: &[OsString], in_pod: bool) -> (Vec<OsString>, Vec<String>) {
    let Some(command) = words.get(1).and_then(|name| command.find_subcommand(name)) else {
        return (words.to_vec(), Vec::new());
    };
    // A Deployment must start with the arguments that it has. But `run dry-run` or `run --once shop` from a person is a mistake.
    let is_of_one_run =
        |word| flag_in(command, word).is_some_and(|(arg, _)| ["once", "file"].contains(&arg.get_id().as_str()));
    let is_deployed = in_pod && ["run", "webhook"].contains(&command.get_name()) && !words.iter().any(is_of_one_run);
    // Unlike Go, we never take a flag for a value: `--argocd-namespace $UNSET --dry-run` must not write.
    let is_value = |word: &&OsString| {
        is_plain(word) || !(word.as_encoded_bytes().starts_with(b"--") || flag_in(command, word).is_some())
    };

    let (mut kept, mut notices, mut strays) = (words[..2].to_vec(), Vec::new(), 0);
    let mut rest = words[2..].iter().peekable();
    while let Some(word) = rest.next() {
        let Some((arg, given)) = flag_in(command, word) else {
            if is_deployed && is_plain(word) && !word.is_empty() {
                strays += 1;
            } else if !word.is_empty() {
                kept.push(word.clone());
            }
            continue;
        };
        let name = arg.get_long().unwrap_or_default();
        if arg.is_require_equals_set() {
            kept.push(word.clone());
            if given.is_none() && rest.next_if(|next| boolean(next).is_some()).and_then(boolean) == Some(false) {
                notices.push(format!(
                    "`--{name} false` turns it on, as in Argo CD Image Updater; to turn it off, write `--{name}=false`"
                ));
            }
            continue;
        }
        let next = if given.is_none() { rest.next_if(is_value) } else { None };
        let is_empty = given == Some("") || next.is_some_and(|next| next.is_empty());
        // To the incumbent it is all of them. A script whose variable is unset must not write the whole fleet.
        if is_empty && name == "match-application-name" {
            notices.push(format!("an empty `--{name}` matches no Application; leave it out to update all"));
        }
        match (WHEN_EMPTY.iter().find(|(flag, _)| is_empty && *flag == name), next) {
            (Some((_, meaning)), _) => kept.extend(meaning.map(|value| format!("--{name}={value}").into())),
            (None, Some(next)) if !is_plain(next) => kept.push(format!("--{name}={}", next.display()).into()),
            (None, _) => kept.extend([word].into_iter().chain(next).cloned()),
        }
    }
    if strays > 0 {
        // They are not shown: one could be a secret.
        notices.push(format!("arguments that belong to no flag have no effect; there are {strays}"));
    }
    (kept, notices)
}

#[cfg(test)]
#[test]
fn words_mean_what_they_do_to_the_incumbent() {
    let command = super::command();
    // `_` is an empty word.
    for (given, wanted, notices) in [
        ("run --kubeconfig= --once _ --kubeconfig _", "run --once", 0),
        ("run --match-application-name _ --tlsminversion=", "run --match-application-name _ --tlsminversion=1.2", 1),
        ("run --argocd-namespace _ --once", "run --argocd-namespace _ --once", 0),
        ("run --once True --dry-run false", "run --once --dry-run", 1),
        ("run --leader-elect false --enable-webhook=false", "run --leader-elect --enable-webhook=false", 1),
        ("run --git-commit-user false -o json -ojson", "run --git-commit-user false -o json -ojson", 0),
        ("run --health-port -1 --quay-webhook-secret -x", "run --health-port=-1 --quay-webhook-secret=-x", 0),
        ("run --argocd-namespace --dry-run", "run --argocd-namespace --dry-run", 0),
        ("run run --match-application-name a b", "run --match-application-name a", 1),
        ("run --once shop", "run --once shop", 0),
        ("run --interval 0 -fa b", "run --interval 0 -fa b", 0),
        ("check --file a b", "check --file a b", 0),
        ("explain --dry-run shop", "explain --dry-run shop", 0),
    ] {
        let words = |line: &str| -> Vec<OsString> {
            ["tagwright"].into_iter().chain(line.split(' ')).map(|word| word.replace('_', "").into()).collect()
        };
        let (kept, said) = respelt(&command, &words(given), true);
        assert_eq!((kept, said.len()), (words(wanted), notices), "{given}");
    }
    let mistyped = ["tagwright", "run", "dry-run"].map(OsString::from);
    assert_eq!(respelt(&command, &mistyped, false).0, mistyped);
}
