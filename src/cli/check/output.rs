//! Mistakes as text, and as workflow commands of GitHub Actions.

use anstyle::{AnsiColor, Style};

use super::mistakes::{Level, Mistake};
use crate::cli::terminal::printable;

fn word(level: Level) -> &'static str {
    match level {
        Level::Warning => "warning",
        Level::Error => "error",
    }
}

fn message(mistake: &Mistake) -> String {
    let subject = mistake.application.as_ref().map(|name| format!("{name}: ")).unwrap_or_default();
    format!("{}\n  hint: {}", printable(&(subject + &mistake.cause)), printable(&mistake.remedy))
}

/// `file:line:` first, which editors and CI systems turn into links.
pub(super) fn text(mistake: &Mistake) -> String {
    let bold = Style::new().bold();
    let colour = if mistake.level == Level::Error { AnsiColor::Red } else { AnsiColor::Yellow }.on_default().bold();
    let place = match (mistake.file.as_deref().map(printable), mistake.line) {
        (Some(file), Some(line)) => format!("{bold}{file}:{line}:{bold:#} "),
        (Some(file), None) => format!("{bold}{file}:{bold:#} "),
        (None, _) => String::new(),
    };
    let help = mistake.code.help().map(|link| format!("  help: {link}\n")).unwrap_or_default();
    format!("{place}{colour}{}{colour:#}: {}\n{help}", word(mistake.level), message(mistake))
}

/// GitHub shows it at that line of a pull request, if the path counts from the top of the repository.
pub(super) fn github(mistake: &Mistake) -> String {
    let mut properties = Vec::new();
    if let Some(file) = mistake.file.as_deref().filter(|file| *file != "-") {
        properties.push(format!("file={}", escape_property(&printable(file.trim_start_matches("./")))));
        properties.extend(mistake.line.map(|line| format!("line={line}")));
    }
    properties.push(format!("title=tagwright {}", mistake.code));
    format!("::{} {}::{}\n", word(mistake.level), properties.join(","), escape_data(&message(mistake)))
}

fn escape_data(text: &str) -> String {
    text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A")
}

fn escape_property(text: &str) -> String {
    escape_data(text).replace(':', "%3A").replace(',', "%2C")
}

pub(super) fn summary(mistakes: &[Mistake], applications: usize, resources: usize) -> String {
    let counted = |count: usize, noun: &str| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
    let resources = if resources > 0 { format!(" and {}", counted(resources, "ImageUpdater")) } else { String::new() };
    let [errors, warnings] = [Level::Error, Level::Warning]
        .map(|level| counted(mistakes.iter().filter(|mistake| mistake.level == level).count(), word(level)));
    let levels = if mistakes.is_empty() { String::new() } else { format!(": {errors}, {warnings}") };
    format!(
        "{} in {}{resources}{levels}\n",
        counted(mistakes.len(), "problem"),
        counted(applications, "annotated Application")
    )
}

#[cfg(test)]
#[test]
fn a_workflow_command_is_one_line_whatever_it_quotes() {
    let mistake = |file: &str| Mistake {
        file: Some(file.to_owned()),
        line: Some(7),
        application: Some("argocd/shop".to_owned()),
        code: crate::model::Code::InvalidAnnotation,
        cause: "`100%0A`, a:b\nc".to_owned(),
        remedy: "correct it".to_owned(),
        level: Level::Warning,
    };
    let rest = "title=tagwright invalid-annotation::argocd/shop: `100%250A`, a:b c%0A  hint: correct it\n";
    assert_eq!(github(&mistake("./a,b:c%.yaml")), format!("::warning file=a%2Cb%3Ac%25.yaml,line=7,{rest}"));
    assert_eq!(github(&mistake("-")), format!("::warning {rest}"));
}
